"""The pen that `draw` holds: sizes that suit the image, and labels that avoid each other."""

from __future__ import annotations

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from vxpipe.data.arrays import Array
from vxpipe.data.image import Rectangle
from vxpipe.ops.drawing.canvas import Canvas, Color

WHITE: Color = (255, 255, 255)
BLACK: Color = (0, 0, 0)
DARK: Color = (24, 24, 28)

_GOLDEN_RATIO = 0.618034


@lru_cache(1024)
def palette(index: int) -> Color:
    """Bright enough for black text, and far in hue from its neighbours."""
    red, green, blue = colorsys.hsv_to_rgb((0.13 + index * _GOLDEN_RATIO) % 1, 0.62, 255)
    return round(red), round(green), round(blue)


@dataclass
class Painter:
    """Shapes are painted at once. Text waits for `write`, so that no shape covers it."""

    canvas: Canvas
    font: Path | None
    font_size: int
    thickness: int
    _lines: list[tuple[str, Color]] = field(default_factory=list)
    _tags: list[tuple[Rectangle, str, Color, Color]] = field(default_factory=list)
    _taken: list[Rectangle] = field(default_factory=list)

    def outline(self, box: Rectangle, rgb: Color) -> None:
        x1, y1, x2, y2 = box
        width = min(self.thickness, x2 - x1, y2 - y1)
        self.canvas.fill((x1, y1, x2, y1 + width), rgb)
        self.canvas.fill((x1, y2 - width, x2, y2), rgb)
        self.canvas.fill((x1, y1, x1 + width, y2), rgb)
        self.canvas.fill((x2 - width, y1, x2, y2), rgb)

    def note(self, text: str, rgb: Color = WHITE) -> None:
        """Add a line to the panel at the top left."""
        self._lines.append((text, rgb))

    def tag(self, box: Rectangle, text: str, plate: Color, ink: Color = BLACK) -> None:
        """Label a box: above it, or else inside or below, wherever no earlier label is."""
        self._tags.append((box, text, plate, ink))

    def write(self) -> None:
        if self._lines:
            self._write_panel()
        for tag in self._tags:
            self._write_tag(*tag)

    def _write_panel(self) -> None:
        masks = [self._mask(text) for text, _ in self._lines]
        margin = self._margin
        width = max(mask.shape[1] for mask in masks) + 4 * margin
        height = even(masks[0].shape[0] + 1)
        plate = (margin, margin, margin + width, 3 * margin + height * len(masks))
        self._taken.append(plate)
        self.canvas.fill(plate, DARK)
        for row, (mask, (_, rgb)) in enumerate(zip(masks, self._lines, strict=True)):
            self.canvas.blend(mask, 3 * margin, 2 * margin + row * height, rgb)

    def _write_tag(self, box: Rectangle, text: str, rgb: Color, ink: Color) -> None:
        mask = self._mask(text)
        width, height = even(mask.shape[1] + 2 * self._margin), even(mask.shape[0] + 1)
        canvas_width, canvas_height = self.canvas.size
        left = even(max(0, min(box[0], canvas_width - width)))
        tops = [even(top) for top in (box[1] - height + 1, box[1], box[3] - height, box[3])]
        tops = [top for top in tops if 0 <= top <= canvas_height - height] or [0]
        plates = [(left, top, left + width, top + height) for top in tops]
        plate = next(filter(self._is_free, plates), plates[0])
        self._taken.append(plate)
        self.canvas.fill(plate, rgb)
        self.canvas.blend(mask, left + self._margin, plate[1], ink)

    @property
    def _margin(self) -> int:
        return max(2, even(self.font_size // 4))

    def _mask(self, text: str) -> Array:
        from vxpipe.ops.drawing.text import text_mask  # imports Pillow

        return text_mask(text, self.font_size, self.font)

    def _is_free(self, plate: Rectangle) -> bool:
        x1, y1, x2, y2 = plate
        return not any(x1 < c and a < x2 and y1 < d and b < y2 for a, b, c, d in self._taken)


def even(number: int) -> int:
    """Rounded down, so that it falls between chroma samples."""
    return number & ~1


def covering(box: Sequence[float] | Array, size: tuple[int, int]) -> Rectangle:
    """The pixels of an image of `size` that a finite box touches."""
    x1, y1, x2, y2 = (min(max(edge, 0), side) for edge, side in zip(box, size * 2, strict=True))
    return int(x1 + 0.01), int(y1 + 0.01), int(x2 + 0.99), int(y2 + 0.99)
