"""What `detect` needs to know about a kind of detector."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.inference.model import Model


@dataclass(frozen=True)
class Candidates:
    """Detections before suppression. Boxes are x1, y1, x2, y2 in pixels of the model's input."""

    boxes: Array
    scores: Array
    class_ids: Array


class Family(ABC):
    """One layout of outputs, with the preprocessing and thresholds that its authors use."""

    name: ClassVar[str]
    outputs: ClassVar[str]
    """The layout in words, for messages."""
    preprocessing: ClassVar[Mapping[str, Any]]
    threshold: ClassVar[float]
    iou: ClassVar[float]

    def is_named_by(self, model: Model) -> bool:
        """Whether the model's metadata says that it is of this family."""
        return False

    @abstractmethod
    def fits(self, model: Model) -> bool:
        """Whether the model's outputs can be read this way."""

    @abstractmethod
    def class_count(self, model: Model) -> int | None: ...

    @abstractmethod
    def decode(
        self, outputs: Sequence[Array], size: tuple[int, int], threshold: float
    ) -> Candidates:
        """The candidates that reach `threshold`, from one picture's outputs without batch axis."""


def corners(centres: Array, sizes: Array) -> Array:
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=1)
