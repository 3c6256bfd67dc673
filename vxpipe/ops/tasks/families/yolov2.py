"""Tiny YOLOv2 for Pascal VOC, as in the ONNX model zoo."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.inference.labels import built_in_labels
from vxpipe.inference.model import image_axes
from vxpipe.ops.tasks.families import decoding
from vxpipe.ops.tasks.families.family import Candidates, Family, family

_ANCHORS = np.array([(1.08, 1.19), (3.42, 4.41), (6.63, 11.38), (9.42, 5.11), (16.62, 10.52)])
"""Widths and heights in cells. They were fitted to VOC, so other class counts have others."""
_CLASSES = 20


@family
class TinyYolov2(Family):
    name = "tiny-yolov2"
    layout = "one output [batch, 125, rows, columns]"
    output_names = ("grid",)
    preprocessing: ClassVar[Mapping[str, Any]] = {"size": (416, 416)}
    threshold = 0.3
    iou = 0.45
    takes_symbols = True

    def fits(self) -> bool:
        shape = self._shape(0, rank=4)
        channels = len(_ANCHORS) * (5 + _CLASSES)
        return len(self.model.outputs) == 1 and shape is not None and shape[1] == channels

    def is_likely(self) -> bool:
        width, columns = image_axes(self.model).width, self._last_axis(0, rank=4)
        return not (width and columns) or width == 32 * columns

    def class_count(self) -> int:
        return _CLASSES

    def default_labels(self) -> tuple[str, ...]:
        return built_in_labels("voc")

    def decode(
        self, outputs: Mapping[str, Array], size: tuple[int, int], threshold: float
    ) -> Candidates:
        (grid,) = outputs.values()
        shape = len(_ANCHORS), *self._sides(grid)[1:]
        decoding.require_fixed(*size, *shape)
        table = decoding.reshaped(grid, len(_ANCHORS), 5 + _CLASSES, -1)
        table = decoding.reshaped(decoding.transposed(table, 0, 2, 1), -1, 5 + _CLASSES)
        rows, scores, class_ids = decoding.best_class_of_objects(
            decoding.sigmoid(table[..., 4]), decoding.softmax(table[..., 5:]), threshold
        )
        anchors, down, across = np.unravel_index(np.arange(math.prod(shape))[rows], shape)
        table, stride = table[rows], np.divide(size, shape[:0:-1])
        centres = (np.stack([across, down], axis=1) + decoding.sigmoid(table[..., :2])) * stride
        boxes = decoding.corners(centres, np.exp(table[..., 2:4]) * (_ANCHORS[anchors] * stride))
        return Candidates(boxes=boxes, scores=scores, class_ids=class_ids)
