"""What stands for images, tensors and results while their ops are lowered.

Each has a batch axis in front. Pixels are whole numbers held as float32, which every provider has.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from vxpipe.data.types import TensorType
from vxpipe.ops.emitters.recipe import NotLowerable
from vxpipe.ops.emitters.symbols import Symbol
from vxpipe.ops.pointwise.formulas import Pixel
from vxpipe.ops.tensor.fit import Pair


@dataclass(frozen=True)
class Frame:
    """An export's `Geometry`, as float64 vectors: point p is `p * scale + offset` in the source."""

    scale: Any
    offset: Any
    low: Any
    high: Any
    """With `low`, the corners of the box that results can lie in."""
    source_size: Pair
    is_moved: bool = False
    """False for the source's own grid."""

    def to_source(self, points: Any) -> Any:
        return points * self.scale + self.offset

    def then(self, scale: Any, offset: Any) -> Frame:
        """Of a picture in which point p of this one is `p * scale + offset`."""
        offset = self.to_source(-offset / scale)
        return replace(self, scale=self.scale / scale, offset=offset, is_moved=True)


@dataclass(frozen=True)
class Picture:
    """An image: the pixels of a known format, or the planes of any, as `planes_of` gives them.

    Attributes:
        table: Gives the `reading_tables` of the image that it came from.
        size: Needed only in an export, as is `frame`.
    """

    known: Pixel | None
    table: Callable[[str], Any]
    planes: tuple[Any, ...] = ()
    size: Pair = (None, None)
    frame: Frame | None = None

    @property
    def pixel(self) -> Pixel:
        if self.known is None:
            raise NotLowerable("its input's format is not known; convert it first")
        return self.known

    def holding(self, pixel: Pixel) -> Picture:
        return replace(self, known=pixel, planes=())


@dataclass(frozen=True)
class Numbers:
    """A tensor, and the size and frame of the picture that it, or its model's input, holds."""

    symbol: Symbol
    size: Pair | None = None
    frame: Frame | None = None
    is_row: bool = False
    """On the host it has no batch axis."""

    @property
    def as_on_host(self) -> Any:
        return self.symbol[0] if self.is_row else self.symbol


@dataclass(frozen=True)
class Fields:
    """Classes or detections, as arrays by name. One of them is `scores`.

    Attributes:
        whole: On a device, what is to come down in place of those arrays that prove too short.
        names: In an export, the names of the classes.
    """

    arrays: dict[str, Any]
    whole: dict[str, Any] = field(default_factory=dict)
    names: tuple[str, ...] | None = None


def picture_size(described: TensorType, symbol: Symbol | None = None) -> Pair:
    """Of the pictures in a tensor. A side that is open is None, or is read from `symbol`."""
    layout = described.layout or ""
    sizes = dict(zip(layout, described.shape or (), strict=False))
    width, height = (
        sizes.get(axis) or (None if symbol is None else symbol.side(layout.index(axis)))
        for axis in "wh"
    )
    return width, height


def total(values: Any) -> Any:
    """Each picture's sum, as `[batch, 1]`. A sum keeps NaN on any device; Max and IsNaN may not.

    Rows are summed first, which a GPU can do side by side.
    """
    rows = np.sum(values.astype(np.float32), axis=-1, keepdims=True)
    return np.sum(rows.then("Flatten"), axis=1, keepdims=True)


def whole(values: Any) -> Any:
    """Rounded half up. Some providers have no Round."""
    return np.floor(values + 0.5)


def saturated(values: Any, low: float = 0, high: float = 255) -> Any:
    return whole(values).then("Clip", values.like(low), values.like(high))
