"""The `draw` op."""

from __future__ import annotations

import colorsys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Le

from vxpipe.data.arrays import Array
from vxpipe.data.image import Image
from vxpipe.data.predictions import Classes, Detections, Predictions
from vxpipe.data.types import ImageType, ValueType
from vxpipe.errors import Mismatch
from vxpipe.graph.op import op
from vxpipe.ops.drawing.canvas import Canvas, Color, Rectangle, canvas_format
from vxpipe.ops.rules import require_8_bits

_PANEL: Color = (24, 24, 28)
_WHITE: Color = (255, 255, 255)
_BLACK: Color = (0, 0, 0)
_SMALLEST_FONT = 11
_GOLDEN_RATIO = 0.618034


def _drawn_type(image: ImageType, *results: ValueType, font: Path | None) -> ImageType:
    require_8_bits(image)
    if font is not None:
        from PIL import ImageFont

        try:
            ImageFont.truetype(font)
        except OSError as error:
            raise Mismatch("a font file", f"{font} ({error})", about="font") from None
    return ImageType(image.format and canvas_format(image.format), image.size)


@op(rule=_drawn_type)
def draw(
    image: Image,
    *results: Detections | Classes | str | float,
    scores: bool = True,
    font: Path | None = None,
    font_size: Annotated[int, Ge(4), Le(512)] | None = None,
    thickness: Annotated[int, Ge(1)] | None = None,
) -> Image:
    """Draw results on a copy of an image. The copy keeps the image's format; grey becomes RGB.

    Args:
        results: Detections become labelled boxes, also on a resized or cropped image. Classes,
            text and numbers are listed at the top left.
        scores: Put the score after each label.
        font: A TrueType or OpenType file to try before the fonts that vxpipe finds.
        font_size: In pixels. By default it grows with the image.
        thickness: Of the boxes, in pixels. By default it grows with the image.
    """
    extent = (image.width * image.height) ** 0.5
    painter = _Painter(
        Canvas(image),
        font,
        font_size or min(512, max(_SMALLEST_FONT, round(8 + extent / 70))),
        thickness or max(1, round(0.6 + extent / 450)),
    )
    lines: list[str] = []
    labelled: list[tuple[Rectangle, str, Color]] = []
    for result in results:
        if isinstance(result, Detections):
            labelled += _labelled_boxes(result, image, scores)
        elif isinstance(result, Classes):
            lines += _captions(result, scores)
        else:
            lines.append(f"{result:.4g}" if isinstance(result, float) else str(result))
    for box, _, rgb in reversed(labelled):  # the best, which come first, end up on top
        painter.outline(box, rgb)
    painter.panel(lines)
    for box, caption, rgb in labelled:
        painter.tag(box, caption, rgb)
    return painter.canvas.image


def _captions(rows: Predictions, with_scores: bool) -> Iterator[str]:
    for label, class_id, score in zip(rows.labels, rows.class_ids, rows.scores, strict=True):
        yield (label or f"class {class_id}") + (f" {score:.2f}" if with_scores else "")


def _labelled_boxes(
    detections: Detections, image: Image, with_scores: bool
) -> Iterator[tuple[Rectangle, str, Color]]:
    detections = detections[np.isfinite(detections.boxes).all(axis=1)]
    boxes = image.geometry.boxes_from_source(detections.boxes).clip(0, [*image.size] * 2)
    tracks: Any = [-1] * len(boxes) if detections.track_ids is None else detections.track_ids
    for box, caption, class_id, track in zip(
        boxes, _captions(detections, with_scores), detections.class_ids, tracks, strict=True
    ):
        if (box[2:] > box[:2]).all():
            edges = (*np.floor(box[:2] + 0.01), *np.ceil(box[2:] - 0.01))
            x1, y1, x2, y2 = map(int, edges)
            yield (x1, y1, x2, y2), (f"#{track} " if track >= 0 else "") + caption, _color(class_id)


def _color(class_id: int) -> Color:
    """Bright enough for black text, and far in hue from the neighbouring classes'."""
    red, green, blue = colorsys.hsv_to_rgb((0.13 + class_id * _GOLDEN_RATIO) % 1, 0.62, 255)
    return round(red), round(green), round(blue)


@dataclass
class _Painter:
    canvas: Canvas
    font: Path | None
    font_size: int
    thickness: int
    _taken: list[Rectangle] = field(default_factory=list)

    def outline(self, box: Rectangle, rgb: Color) -> None:
        x1, y1, x2, y2 = box
        width = min(self.thickness, x2 - x1, y2 - y1)
        self.canvas.fill((x1, y1, x2, y1 + width), rgb)
        self.canvas.fill((x1, y2 - width, x2, y2), rgb)
        self.canvas.fill((x1, y1, x1 + width, y2), rgb)
        self.canvas.fill((x2 - width, y1, x2, y2), rgb)

    def panel(self, lines: list[str]) -> None:
        if not lines:
            return
        masks = [self._mask(line) for line in lines]
        margin = self._margin
        width = max(mask.shape[1] for mask in masks) + 4 * margin
        height = _even(masks[0].shape[0] + 1)
        plate = (margin, margin, margin + width, 3 * margin + height * len(masks))
        self._taken.append(plate)
        self.canvas.fill(plate, _PANEL)
        for row, mask in enumerate(masks):
            self.canvas.blend(mask, 3 * margin, 2 * margin + row * height, _WHITE)

    def tag(self, box: Rectangle, caption: str, rgb: Color) -> None:
        """Label a box: above it, or else inside or below, wherever no other label is."""
        mask = self._mask(caption)
        width, height = _even(mask.shape[1] + 2 * self._margin), _even(mask.shape[0] + 1)
        canvas_width, canvas_height = self.canvas.image.size
        left = _even(max(0, min(box[0], canvas_width - width)))
        tops = [_even(top) for top in (box[1] - height + 1, box[1], box[3] - height, box[3])]
        tops = [top for top in tops if 0 <= top <= canvas_height - height] or [0]
        plates = [(left, top, left + width, top + height) for top in tops]
        plate = next(filter(self._is_free, plates), plates[0])
        self._taken.append(plate)
        self.canvas.fill(plate, rgb)
        self.canvas.blend(mask, left + self._margin, plate[1], _BLACK)

    @property
    def _margin(self) -> int:
        return max(2, _even(self.font_size // 4))

    def _mask(self, text: str) -> Array:
        from vxpipe.ops.drawing.text import text_mask  # imports Pillow

        return text_mask(text, self.font_size, self.font)

    def _is_free(self, plate: Rectangle) -> bool:
        x1, y1, x2, y2 = plate
        return not any(x1 < c and a < x2 and y1 < d and b < y2 for a, b, c, d in self._taken)


def _even(number: int) -> int:
    """Rounded down, so that plates start on whole chroma samples."""
    return number & ~1
