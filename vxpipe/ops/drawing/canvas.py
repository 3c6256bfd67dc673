"""Paints on a copy of an image in its own format, so that video frames need no trip through RGB."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from vxpipe.data import color
from vxpipe.data.arrays import Array
from vxpipe.data.formats import FORMATS, yuv_components
from vxpipe.data.image import Image

Color: TypeAlias = tuple[int, int, int]
Rectangle: TypeAlias = tuple[int, int, int, int]


def canvas_format(format: str) -> str:
    return "rgb" if FORMATS[format].model == "gray" else format


class Canvas:
    def __init__(self, image: Image) -> None:
        self.image = image.convert(canvas_format(image.format)).copy()
        layout, planes = FORMATS[self.image.format], self.image.planes
        if layout.model == "yuv":
            self._channels = yuv_components(layout.name, planes)
            self._from_rgb = color.rgb_to_yuv((image.color_space, image.color_range))[:3]
        else:
            self._channels = planes[0][..., 0], planes[0][..., 1], planes[0][..., 2]
            self._from_rgb = np.eye(4)[[2, 1, 0] if layout.name == "bgr" else [0, 1, 2]]
        self._steps = (1, 1), layout.chroma_step, layout.chroma_step

    def fill(self, rectangle: Rectangle, rgb: Color) -> None:
        """Paint x1, y1, x2, y2, as far as it lies on the canvas."""
        x1, y1, x2, y2 = (max(0, edge) for edge in rectangle)
        if x1 < x2 and y1 < y2:
            for channel, (across, down), level in self._inks(rgb):
                channel[y1 // down : -(-y2 // down), x1 // across : -(-x2 // across)] = level

    def blend(self, coverage: Array, left: int, top: int, rgb: Color) -> None:
        """Paint through an 8-bit mask whose corner lies at even, non-negative `left` and `top`."""
        for channel, (across, down), level in self._inks(rgb):
            mask = color.average_blocks(coverage, (across, down))
            target = channel[top // down :, left // across :][: mask.shape[0], : mask.shape[1]]
            alpha = mask[: target.shape[0], : target.shape[1]].astype(np.uint16)
            target[...] = (target * (255 - alpha) + level * alpha + 127) // 255

    def _inks(self, rgb: Color) -> zip[tuple[Array, tuple[int, int], int]]:
        levels = (self._from_rgb @ (*rgb, 1)).round().clip(0, 255).astype(int).tolist()
        return zip(self._channels, self._steps, levels, strict=True)
