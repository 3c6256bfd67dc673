"""Megvii's YOLOX."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.errors import Mismatch
from vxpipe.ops.tasks.families import decoding
from vxpipe.ops.tasks.families.family import Candidates, Family, family


@family
class Yolox(Family):
    name = "yolox"
    layout = "one output [batch, cells, 5 + classes], with a cell for each 8, 16 and 32 pixels"
    output_names = ("output",)
    preprocessing: ClassVar[Mapping[str, Any]] = {
        "size": (640, 640),
        "fit": "pad",
        "fill": 114,
        "order": "bgr",
    }
    threshold = 0.3
    iou = 0.45
    takes_symbols = True

    def fits(self) -> bool:
        shape = self._shape(0, rank=3)
        if shape is None or len(self.model.outputs) != 1:
            return False
        _, rows, columns = shape
        return (columns or 0) >= 6 and decoding.may_be_cells(self.model, rows)

    def class_count(self) -> int | None:
        columns = self._last_axis(0, rank=3)
        return columns and columns - 5

    def decode(
        self, outputs: Mapping[str, Array], size: tuple[int, int], threshold: float
    ) -> Candidates:
        (table,) = outputs.values()
        count, _ = self._sides(table)
        decoding.require_fixed(*size, count)
        if (strides := decoding.strides_for(size, count)) is None:
            wanted = f"{self.layout} of {size[0]}x{size[1]}"
            raise Mismatch(wanted, f"{count} cells", "if it is YOLOv5, add `family: yolov5`")
        rows, scores, class_ids = decoding.best_class_of_objects(
            table[..., 4], table[..., 5:], threshold
        )
        places, cells = table[..., :4][rows], decoding.cells(size, strides)[rows]
        centres, sizes, stride = places[..., :2], places[..., 2:], cells[:, 2:]
        boxes = decoding.either(
            _is_decoded(table, count, size),
            lambda: decoding.corners(centres, sizes),
            lambda: decoding.corners((centres + cells[:, :2]) * stride, np.exp(sizes) * stride),
        )
        return Candidates(boxes=boxes, scores=scores, class_ids=class_ids)


def _is_decoded(table: Array, count: int, size: tuple[int, int]) -> Any:
    """An export with `--decode_in_inference` has the same shape, but holds pixels.

    Its centres average half the width, where raw ones are offsets of about half a cell.
    """
    return table[..., :1].sum(axis=-2, keepdims=True) > count * size[0] / 4
