"""The way back from a resized, padded or cropped picture to its source frame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from vxpipe.data.arrays import Array, read_only


@dataclass(frozen=True, eq=False)
class Geometry:
    """Maps the pixel grid of a picture to that of the frame it came from.

    Coordinates are continuous: pixel (0, 0) covers the square from (0, 0) to (1, 1).
    """

    matrix: Array
    """3x3, from this grid to the source's, in homogeneous coordinates."""
    size: tuple[int, int]
    source_size: tuple[int, int]
    _crop: tuple[float, ...] | None = field(default=None, repr=False)
    """The box of the source that the picture was cut down to."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "matrix", read_only(np.asarray(self.matrix, np.float64)))

    @classmethod
    def identity(cls, size: tuple[int, int]) -> Geometry:
        """The geometry of a source frame."""
        return cls(np.eye(3), size, size)

    def then(
        self,
        size: tuple[int, int],
        *,
        scale: tuple[float, float] = (1, 1),
        offset: tuple[float, float] = (0, 0),
    ) -> Geometry:
        """The geometry of a `size` picture in which point p of this one is `p * scale + offset`."""
        (sx, sy), (dx, dy) = scale, offset
        back = np.array([[1 / sx, 0, -dx / sx], [0, 1 / sy, -dy / sy], [0, 0, 1]])
        return Geometry(self.matrix @ back, size, self.source_size, self._crop)

    def resized(self, size: tuple[int, int]) -> Geometry:
        """The geometry of this picture stretched to `size`."""
        return self.then(size, scale=(size[0] / self.size[0], size[1] / self.size[1]))

    def cropped(self, box: Sequence[int]) -> Geometry:
        """The geometry of the part x1, y1, x2, y2 of this picture. Results are clipped to it."""
        x1, y1, x2, y2 = box
        low, high = self.bounds[[0, 1, 0, 1]], self.bounds[[2, 3, 2, 3]]
        crop = tuple(self.boxes_to_source(box)[0].clip(low, high).tolist())
        return replace(self.then((x2 - x1, y2 - y1), offset=(-x1, -y1)), _crop=crop)

    @property
    def bounds(self) -> Array:
        """The source box that results can lie in: the frame, or what crops have left of it."""
        return np.array(self._crop or (0, 0, *self.source_size), np.float64)

    def to_source(self, points: ArrayLike) -> Array:
        """Map `(..., 2)` points, x first, to source pixels."""
        return _project(self.matrix, points)

    def from_source(self, points: ArrayLike) -> Array:
        """Map `(..., 2)` points from source pixels to this grid."""
        return _project(np.linalg.inv(self.matrix), points)

    def boxes_to_source(self, boxes: ArrayLike) -> Array:
        """Map `(N, 4)` boxes, as x1, y1, x2, y2, to the source boxes that enclose them."""
        return _enclose(self.to_source(_corners(boxes)))

    def boxes_from_source(self, boxes: ArrayLike) -> Array:
        """Map `(N, 4)` source boxes to the boxes that enclose them on this grid."""
        return _enclose(self.from_source(_corners(boxes)))


def _project(matrix: Array, points: ArrayLike) -> Array:
    mapped: Array = np.asarray(points, np.float64) @ matrix[:, :2].T + matrix[:, 2]
    return mapped[..., :2] / mapped[..., 2:]


def _corners(boxes: ArrayLike) -> Array:
    return np.asarray(boxes).reshape(-1, 4)[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]


def _enclose(corners: Array) -> Array:
    return np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)
