"""YOLOv5 from its original repository, with or without masks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from vxpipe.data.arrays import Array
from vxpipe.errors import Mismatch
from vxpipe.ops.tasks.families import decoding
from vxpipe.ops.tasks.families.family import Candidates, Family, family
from vxpipe.ops.tasks.families.ultralytics import LETTERBOX

_ANCHORS_PER_CELL = 3


@family
class Yolov5(Family):
    name = "yolov5"
    layout = "[batch, anchors, 5 + classes], with three anchors for each 8, 16 and 32 pixels"
    output_names = ("output0",)
    preprocessing: ClassVar[Mapping[str, Any]] = LETTERBOX
    threshold = 0.25
    iou = 0.45
    takes_symbols = True

    def is_named(self) -> bool:
        metadata = self.model.metadata
        return metadata.keys() >= {"stride", "names"} and "task" not in metadata and self.fits()

    def fits(self) -> bool:
        shape = self._shape(0, rank=3)
        if shape is None or (self.class_count() or 0) < 1:
            return False
        # Old exports also give each level's raw grid, which has five axes.
        others = range(1 + bool(self._prototypes()), len(self.model.outputs))
        if not all(self._shape(index, rank=5) for index in others):
            return False
        return decoding.may_be_cells(self.model, shape[1], _ANCHORS_PER_CELL)

    def class_count(self) -> int | None:
        columns = self._last_axis(0, rank=3)
        if columns is None:
            return len(self.labels) if self.labels and "stride" in self.model.metadata else None
        return columns - 5 - self._prototypes()

    def decode(
        self, outputs: Mapping[str, Array], size: tuple[int, int], threshold: float
    ) -> Candidates:
        table, *others = outputs.values()
        if not decoding.is_symbol(table):
            self._check_rows(len(table), size)
        maps = self._prototypes()
        rows, scores, class_ids = decoding.best_class_of_objects(
            table[..., 4], table[..., 5 : -maps or None], threshold
        )
        table = table[rows]
        boxes = decoding.corners(table[..., :2], table[..., 2:4])
        masks = decoding.PrototypeMasks(table[..., -maps:], others[0]) if maps else None
        return Candidates(boxes=boxes, scores=scores, class_ids=class_ids, masks=masks)

    def _check_rows(self, count: int, size: tuple[int, int]) -> None:
        if decoding.strides_for(size, count / _ANCHORS_PER_CELL) is None:
            wanted = f"{self.layout} of {size[0]}x{size[1]}"
            raise Mismatch(wanted, f"{count} rows", "if it is YOLOX, add `family: yolox`")

    def _prototypes(self) -> int:
        shape = self._shape(1, rank=4)
        return 0 if shape is None else shape[1] or 32
