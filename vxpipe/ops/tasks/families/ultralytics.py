"""Ultralytics' detectors from YOLOv8 on. Each task has a classic and an end-to-end head.

The classic head gives `[4 + classes + extras, cells]`. End-to-end heads, and exports with
`nms=True`, give finished rows of a box, a score, a class and the extras.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.errors import Mismatch
from vxpipe.inference.model import Model, image_axes
from vxpipe.ops.tasks.families import decoding
from vxpipe.ops.tasks.families.family import Candidates, Family, family
from vxpipe.ops.tasks.suppression import suppress_rotated

_COCO_CLASSES = 80


def head_of(model: Model) -> str | None:
    """`yolo` or `detr`, if the metadata tells. Their end-to-end outputs have the same shape."""
    said = model.metadata.get("head") or model.metadata.get("description", "").split(" model")[0]
    if "detr" in said.lower():
        return "detr"
    return "yolo" if _has_nms(model) or "head" in model.metadata or "yolo" in said.lower() else None


def _has_nms(model: Model) -> bool:
    return "'nms': True" in model.metadata.get("args", "")


@family
class Ultralytics(Family):
    name = "ultralytics"
    layout = "[batch, 4 + classes, cells] or [batch, rows, 6]"
    output_names = ("output0",)
    preprocessing: ClassVar[Mapping[str, Any]] = {
        "size": (640, 640),
        "multiple": 32,
        "fit": "letterbox",
        "scale": 1 / 255,
    }
    threshold = 0.25

    _task: ClassVar[str] = "detect"
    _output_count: ClassVar[int] = 1

    def __init__(self, model: Model, labels: tuple[str, ...] | None) -> None:
        super().__init__(model, labels)
        _, self._height, self._width = self._shape(0, rank=3) or (None, 0, 0)
        self.iou = None if self._is_finished else 0.7

    def is_named(self) -> bool:
        return self.model.metadata.get("task") == self._task and head_of(self.model) != "detr"

    def fits(self) -> bool:
        if len(self.model.outputs) != self._output_count or self._width == 0:
            return False
        if self._is_finished:
            return self._width in (None, 6 + self._extras) and (
                self.is_named() or not self._has_yolov5_rows()
            )
        if self._height is None or (self.class_count() or 0) < 1:
            return self._height is None and self.is_named()
        if self.is_named():
            return True
        # With no metadata, only the number of classes tells the extras from them.
        classes = len(self.labels) if self.labels else None
        if classes is None and self._height == 4 + _COCO_CLASSES:
            classes = _COCO_CLASSES
        is_likely = self._output_count > 1 or classes in (None, self.class_count())
        return is_likely and decoding.may_be_cells(self.model, self._width)

    def class_count(self) -> int | None:
        if self._is_finished or self._height is None:
            return None
        return self._height - 4 - self._extras

    def decode(
        self, outputs: Mapping[str, Array], size: tuple[int, int], threshold: float
    ) -> Candidates:
        table, *others = outputs.values()
        if self._is_finished:
            if table.shape[1] != 6 + self._extras:
                raise Mismatch(f"rows of {6 + self._extras} numbers", f"shape {table.shape}")
            # Rows that were not needed are zeros, which a threshold of 0 must not let through.
            table = table[(table[:, 4] >= threshold) & (table[:, 4] > 0)]
            boxes, scores, class_ids = table[:, :4], table[:, 4], table[:, 5].astype(np.int64)
        else:
            end = len(table) - self._extras
            rows, scores, class_ids = decoding.best_class(table[4:end].T, threshold)
            table = table.T[rows]
            boxes = decoding.corners(table[:, :2], table[:, 2:4])
        found = Candidates(boxes=boxes, scores=scores, class_ids=class_ids)
        return self._with_extras(
            found, table[:, :4], table[:, table.shape[1] - self._extras :], others
        )

    def _has_yolov5_rows(self) -> bool:
        axes = image_axes(self.model)
        if self._height is None or axes.width is None or axes.height is None:
            return False
        return decoding.may_be_cells(self.model, self._height, per_cell=3)

    @property
    def _extras(self) -> int:
        """How many numbers follow the classes."""
        return 0

    def _with_extras(
        self, found: Candidates, boxes: Array, extras: Array, others: list[Array]
    ) -> Candidates:
        return found

    @cached_property
    def _is_finished(self) -> bool:
        metadata = self.model.metadata
        if metadata.get("end2end") == "True" or _has_nms(self.model):
            return True
        if metadata.get("end2end") == "False" or self._width is None:
            return False
        # Finished rows are many and short, and the classic head's are few and long.
        return self._height is None or self._height > self._width


@family
class UltralyticsSegment(Ultralytics):
    name = "ultralytics-segment"
    layout = "[batch, 4 + classes + 32, cells] or [batch, rows, 38], and [batch, 32, height, width]"
    _task = "segment"
    _output_count = 2

    def fits(self) -> bool:
        return self._shape(1, rank=4) is not None and super().fits()

    @property
    def _extras(self) -> int:
        return (self._shape(1, rank=4) or (None, None))[1] or 32

    def _with_extras(
        self, found: Candidates, boxes: Array, extras: Array, others: list[Array]
    ) -> Candidates:
        return replace(found, masks=decoding.prototype_masks(extras, others[0]))


@family
class UltralyticsPose(Ultralytics):
    name = "ultralytics-pose"
    layout = "[batch, 4 + classes + 3 * keypoints, cells] or [batch, rows, 6 + 3 * keypoints]"
    _task = "pose"

    def fits(self) -> bool:
        return self._extras > 0 and super().fits()

    @cached_property
    def _keypoint_shape(self) -> tuple[int, int]:
        if "kpt_shape" in self.model.metadata:
            count, numbers = ast.literal_eval(self.model.metadata["kpt_shape"])
            return count, numbers
        classes = len(self.labels) if self.labels else 1
        room = (self._width or 0) - 6 if self._is_finished else (self._height or 0) - 4 - classes
        return room // 3 if room % 3 == 0 else 0, 3

    @property
    def _extras(self) -> int:
        return self._keypoint_shape[0] * self._keypoint_shape[1]

    def _with_extras(
        self, found: Candidates, boxes: Array, extras: Array, others: list[Array]
    ) -> Candidates:
        count, numbers = self._keypoint_shape
        keypoints = np.ones((len(extras), count, 3), np.float32)
        keypoints[..., :numbers] = extras.reshape(-1, count, numbers)
        return replace(found, keypoints=keypoints)


@family
class UltralyticsObb(Ultralytics):
    name = "ultralytics-obb"
    layout = "[batch, 4 + classes + 1, cells] or [batch, rows, 7]"
    _task = "obb"

    @property
    def _extras(self) -> int:
        return 1

    def _with_extras(
        self, found: Candidates, boxes: Array, extras: Array, others: list[Array]
    ) -> Candidates:
        cos, sin = np.cos(extras), np.sin(extras)
        along, across = boxes[:, 2:3] / 2 * np.c_[cos, sin], boxes[:, 3:] / 2 * np.c_[-sin, cos]
        offsets = np.stack([along + across, along - across, -along - across, across - along], 1)
        polygons = boxes[:, None, :2] + offsets
        enclosing = np.c_[polygons.min(axis=1), polygons.max(axis=1)]
        return replace(found, boxes=enclosing, polygons=polygons)

    def _suppress(
        self, found: Candidates, ranked: Array, groups: Array | None, iou: float, limit: int
    ) -> Array:
        assert found.polygons is not None
        return ranked[suppress_rotated(found.polygons[ranked], groups, iou, limit)]
