"""RT-DETR as Ultralytics exports it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.ops.tasks.families import decoding
from vxpipe.ops.tasks.families.family import Candidates, Family, family
from vxpipe.ops.tasks.families.ultralytics import head_of

_QUERIES = 300


@family
class UltralyticsRtDetr(Family):
    name = "ultralytics-rt-detr"
    layout = "one output [batch, 300, 4 + classes] or [batch, 300, 6]"
    output_names = ("output0",)
    preprocessing: ClassVar[Mapping[str, Any]] = {"size": (640, 640), "scale": 1 / 255}
    required_preprocessing: ClassVar[Mapping[str, Any]] = {"fit": "stretch"}
    threshold = 0.25
    iou = None
    takes_symbols = True

    def is_named(self) -> bool:
        return self.model.metadata.get("task") == "detect" and head_of(self.model) != "yolo"

    def fits(self) -> bool:
        shape = self._shape(0, rank=3)
        if shape is None or len(self.model.outputs) != 1:
            return False
        _, rows, columns = shape
        return head_of(self.model) == "detr" or (rows == _QUERIES and 4 < (columns or 0) < rows)

    def class_count(self) -> int | None:
        columns = self._last_axis(0, rank=3)
        return None if columns is None or columns == 6 else columns - 4

    def decode(
        self, outputs: Mapping[str, Array], size: tuple[int, int], threshold: float
    ) -> Candidates:
        (table,) = outputs.values()
        _, columns = self._sides(table)
        decoding.require_fixed(columns)
        if columns == 6:
            # They end in a class id in new exports, and in a second class's score in old ones.
            first, last = table[..., 4], table[..., 5]
            has_ids = (np.floor(last) < last).astype(np.float32).max(axis=-1, keepdims=True) <= 0
            scores = decoding.either(has_ids, lambda: first, lambda: np.maximum(first, last))
            ids = decoding.either(has_ids, lambda: last, lambda: (last > first).astype(np.float32))
            rows = decoding.reaching(scores, threshold)
            scores, class_ids = scores[rows], ids[rows]
        else:
            rows, scores, class_ids = decoding.best_class(table[..., 4:], threshold)
        boxes = decoding.fractions_to_corners(table[rows], size)
        return Candidates(boxes=boxes, scores=scores, class_ids=class_ids)
