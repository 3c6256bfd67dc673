"""The `draw` op."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

from annotated_types import Ge, Le

from vxpipe.data.counts import Totals
from vxpipe.data.detections import Detections
from vxpipe.data.features import Distribution, Keypoints, Points
from vxpipe.data.image import Image
from vxpipe.data.predictions import Classes
from vxpipe.data.tensor import Tensor
from vxpipe.data.types import ImageType, TensorType, ValueType
from vxpipe.errors import Mismatch
from vxpipe.graph.op import op
from vxpipe.ops.drawing.canvas import Canvas, canvas_format
from vxpipe.ops.drawing.features import draw_features
from vxpipe.ops.drawing.objects import Style, captions, draw_objects, plain_text
from vxpipe.ops.drawing.overlays import draw_map, draw_totals
from vxpipe.ops.drawing.painter import Painter
from vxpipe.ops.rules import require_8_bits

_SMALLEST_FONT = 11
_THICKEST = 4096


def _drawn_type(image: ImageType, *results: ValueType, font: Path | None) -> ImageType:
    require_8_bits(image)
    for result in results:
        shape = result.shape if isinstance(result, TensorType) and result.kind is Tensor else None
        if shape is not None and (len(shape) != 2 or shape[0] == 1 or 0 in shape):
            fix = "decode it first, as top_k does"
            raise Mismatch("a (height, width) map, as segment gives", result, fix, about="in")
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
    *results: Detections | Classes | Totals | Tensor | str | float,
    scores: bool = True,
    labels: bool = True,
    color_by: Literal["class", "track"] = "class",
    font: Path | None = None,
    font_size: Annotated[int, Ge(4), Le(512)] | None = None,
    thickness: Annotated[int, Ge(1)] | None = None,
) -> Image:
    """Draw results on a copy of an image. The copy keeps the image's format; grey becomes RGB.

    Results land in the right place on a resized, cropped or flipped image too.

    Args:
        results: Detections become labelled boxes, with their masks, keypoints and attributes. The
            totals of a count show their line or zone. The maps of `segment` and `depth` are laid
            over the image. Keypoints and lines are marked, and a histogram is set into a corner.
            Classes, text and numbers are listed at the top left.
        scores: Put the score after each label.
        labels: Label the detections at all.
        color_by: With `track`, what has no track yet is white.
        font: A TrueType or OpenType file to try before the fonts that vxpipe finds.
        font_size: In pixels. By default it grows with the image.
        thickness: Of lines, in pixels. By default it grows with the image.
    """
    extent = (image.width * image.height) ** 0.5
    painter = Painter(
        Canvas(image),
        font,
        font_size or min(512, max(_SMALLEST_FONT, round(8 + extent / 70))),
        min(_THICKEST, thickness or max(1, round(0.6 + extent / 450))),
    )
    for result in sorted(results, key=_height_in_the_pile):
        if isinstance(result, Keypoints | Points | Distribution):
            draw_features(painter, result)
        elif isinstance(result, Tensor):
            draw_map(painter, result)
        elif isinstance(result, Totals):
            draw_totals(painter, result)
        elif isinstance(result, Detections):
            draw_objects(painter, result, Style(scores, labels, color_by == "track"))
        else:
            for line in captions(result, scores) if isinstance(result, Classes) else [result]:
                painter.note(plain_text(line))
    painter.write()
    return painter.canvas.finish()


def _height_in_the_pile(result: object) -> int:
    return 0 if type(result) is Tensor else 1 if isinstance(result, Totals) else 2
