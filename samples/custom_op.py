"""Two ops of your own: a function, and a class that keeps state for each stream."""

from __future__ import annotations

import cv2
import numpy as np

import vxpipe as vx


@vx.op
def sharpness(image: vx.Image) -> float:
    """The variance of the Laplacian: low for a blurred picture."""
    return float(cv2.Laplacian(image.numpy("u8"), cv2.CV_32F).var())


@vx.op("running_mean")
class RunningMean:
    """The mean of the last few values."""

    def __init__(self, *, window: int = 10) -> None:
        self._window = window
        self._recent: list[float] = []

    def __call__(self, value: float) -> float:
        self._recent = [*self._recent, value][-self._window :]
        return float(np.mean(self._recent))
