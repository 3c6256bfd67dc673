"""Where a picture lands in a tensor of another size.

Each fit rounds as the framework that made it common does, and the way back is derived from the
rounded figures, so that results land on the pixel they came from.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, TypeAlias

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


@dataclass(frozen=True)
class Sizing:
    """How large the tensor is: `size`, or else the picture's own, scaled to the edges."""

    size: tuple[int, int] | None
    shortest_edge: int | None
    longest_edge: int | None
    multiple: int

    def of(self, picture: tuple[int, int]) -> tuple[int, int]:
        width, height = self.size or self.scaled(picture)
        return width + -width % self.multiple, height + -height % self.multiple

    def scaled(self, picture: tuple[int, int]) -> tuple[int, int]:
        """Rounded as Hugging Face's processors round."""
        short, long = sorted(picture)
        goal: float = self.shortest_edge or short
        if self.longest_edge and long * goal > self.longest_edge * short:
            goal = self.longest_edge * short / long
        if round(goal) != short:
            short, long = max(1, round(goal)), int(goal * long / short)
        long = min(long, self.longest_edge or long)
        return (long, short) if picture[0] > picture[1] else (short, long)


@lru_cache(256)
def place(
    picture: tuple[int, int],
    sizing: Sizing,
    fit: Fit,
    crop_fraction: float,
    crop_rounding: CropRounding,
) -> Placement:
    (width, height), size = picture, sizing.of(picture)
    # The epsilon keeps 224 / (224 / 235) from coming out as 234.
    goal_x, goal_y = (int(side / crop_fraction + 1e-6) for side in size)
    is_wider = width * goal_y >= height * goal_x
    if fit == "stretch":
        scaled = goal_x, goal_y
    elif sizing.size is None and fit != "crop" and crop_fraction == 1:
        scaled = sizing.scaled(picture)  # what `multiple` adds is padding
    elif fit == "letterbox":  # Ultralytics rounds
        ratio = goal_x / width if is_wider else goal_y / height
        scaled = round(width * ratio), round(height * ratio)
    elif is_wider == (fit == "pad"):  # YOLOX, torchvision and Hugging Face truncate
        scaled = goal_x, height * goal_x // width
    else:
        scaled = width * goal_y // height, goal_y
    scaled = max(1, scaled[0]), max(1, scaled[1])
    if fit == "pad":
        return Placement(size, scaled, (0, 0))
    left, top = (
        _centre(room - side, crop_rounding) for room, side in zip(size, scaled, strict=True)
    )
    return Placement(size, scaled, (left, top))


def _centre(spare: int, crop_rounding: CropRounding) -> int:
    if spare >= 0:
        return spare // 2
    return -(round(-spare / 2) if crop_rounding == "nearest" else -spare // 2)
