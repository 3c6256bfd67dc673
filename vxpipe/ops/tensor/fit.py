"""Where a picture lands in a tensor of another size.

Each fit rounds as the framework that made it common does, and the way back is derived from the
rounded figures, so that results land on the pixel they came from. Nothing branches on the picture's
size, because an exported model does the same arithmetic on sizes that it learns only as it runs.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any, Literal, TypeAlias

import numpy as np

from vxpipe.data.geometry import Geometry

Pair: TypeAlias = tuple[Any, Any]
"""Across and down: numbers, or symbols that NumPy's functions take."""

Fit: TypeAlias = Literal["stretch", "letterbox", "pad", "crop"]
CropRounding: TypeAlias = Literal["nearest", "down"]


@dataclass(frozen=True)
class Placement:
    """The picture is resized to `scaled`, and its corner put at `offset`, perhaps outside."""

    size: tuple[int, int]
    scaled: tuple[int, int]
    offset: tuple[int, int]

    @property
    def window(self) -> tuple[int, int, int, int]:
        """The part of the resized picture that shows, as x1, y1, x2, y2."""
        (width, height), (left, top) = self.size, self.offset
        right, bottom = min(self.scaled[0], width - left), min(self.scaled[1], height - top)
        return max(0, -left), max(0, -top), right, bottom

    @property
    def region(self) -> tuple[slice, slice]:
        """The rows and columns of the tensor that the window covers."""
        (x1, y1, x2, y2), (left, top) = self.window, self.offset
        return slice(y1 + top, y2 + top), slice(x1 + left, x2 + left)

    def geometry(self, picture: Geometry) -> Geometry:
        stretch = self.scaled[0] / picture.size[0], self.scaled[1] / picture.size[1]
        return picture.then(self.size, scale=stretch, offset=self.offset)


@dataclass(frozen=True)
class Sizing:
    """How large the tensor is: `size`, or else the picture's own, scaled to the edges."""

    size: tuple[int, int] | None
    shortest_edge: int | None
    longest_edge: int | None
    multiple: int

    def of(self, picture: Pair) -> Pair:
        width, height = self.size or self.scaled(picture)
        if self.multiple == 1:
            return width, height
        return rounded_up(width, self.multiple), rounded_up(height, self.multiple)

    def scaled(self, picture: Pair) -> Pair:
        """Rounded as Hugging Face's processors round."""
        if not (self.shortest_edge or self.longest_edge):
            return picture
        short, long = np.minimum(*picture), np.maximum(*picture)
        goal, most = self.shortest_edge or short, self.longest_edge
        if most:
            goal = np.where(long * goal > most * short, most * short / long, goal)
        long = np.where(np.rint(goal) == short, long, np.floor(goal * long / short))
        short, long = np.maximum(1, np.rint(goal)), np.minimum(long, most or long)
        return _either(picture[0] > picture[1], (long, short), (short, long))


@dataclass(frozen=True)
class Fitting:
    sizing: Sizing
    fit: Fit
    crop_fraction: float
    crop_rounding: CropRounding
    trim: bool = False

    @classmethod
    def of(cls, params: Mapping[str, Any]) -> Fitting:
        """From the parameters of `image_to_tensor`."""
        sizing = Sizing(*(params[field.name] for field in fields(Sizing)))
        return cls(sizing, *(params[field.name] for field in fields(cls)[1:]))

    def figures(self, picture: Pair) -> tuple[Pair, Pair, Pair]:
        """Those of a `Placement`."""
        size = self.sizing.of(picture)
        width, height = (np.maximum(1, side) for side in self._scaled(picture, size))
        if self.trim:
            needed = replace(self.sizing, size=(width, height)).of(picture)
            size = np.minimum(size[0], needed[0]), np.minimum(size[1], needed[1])
        offset = self._centre(size[0] - width), self._centre(size[1] - height)
        return size, (width, height), (0, 0) if self.fit == "pad" else offset

    def _scaled(self, picture: Pair, size: Pair) -> Pair:
        width, height = picture
        # The epsilon keeps 224 / (224 / 235) from coming out as 234.
        goal_x, goal_y = (np.floor(side / self.crop_fraction + 1e-6) for side in size)
        if self.fit == "stretch":
            return goal_x, goal_y
        if self.sizing.size is None and self.fit != "crop" and self.crop_fraction == 1:
            return self.sizing.scaled(picture)  # what `multiple` adds is padding
        is_wider = width * goal_y >= height * goal_x
        if self.fit == "letterbox":  # Ultralytics rounds
            ratio = np.where(is_wider, goal_x / width, goal_y / height)
            return np.rint(width * ratio), np.rint(height * ratio)
        # YOLOX, torchvision and Hugging Face truncate.
        by_width, by_height = (goal_x, height * goal_x // width), (width * goal_y // height, goal_y)
        choices = (by_width, by_height) if self.fit == "pad" else (by_height, by_width)
        return _either(is_wider, *choices)

    def _centre(self, spare: Any) -> Any:
        cut = np.rint(-spare / 2) if self.crop_rounding == "nearest" else -spare // 2
        return np.where(spare >= 0, spare // 2, -cut)


@lru_cache(256)
def place(picture: tuple[int, int], fitting: Fitting) -> Placement:
    return Placement(*((int(x), int(y)) for x, y in fitting.figures(picture)))


def rounded_up(side: Any, multiple: int) -> Any:
    return -(-side // multiple) * multiple


def _either(condition: Any, if_so: Pair, otherwise: Pair) -> Pair:
    return np.where(condition, if_so[0], otherwise[0]), np.where(condition, if_so[1], otherwise[1])
