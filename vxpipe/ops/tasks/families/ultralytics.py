"""Ultralytics' detectors from YOLOv8 on. Each task has a classic and an end-to-end head.

The classic head gives `[4 + classes + extras, cells]`. End-to-end heads, and exports with
`nms=True`, give finished rows of a box, a score, a class and the extras.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.data.boxes import enclosing
from vxpipe.errors import Mismatch
from vxpipe.inference.labels import model_labels
from vxpipe.inference.model import Model, image_axes
from vxpipe.ops.tasks.families import decoding
from vxpipe.ops.tasks.families.family import Candidates, Family, family

LETTERBOX = {"size": (640, 640), "multiple": 32, "fit": "letterbox", "scale": 1 / 255}
"""The preprocessing of all their YOLOs, from YOLOv5 on."""

_COCO_CLASSES, _COCO_KEYPOINTS = 80, 17
_ROWS = 300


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
    preprocessing: ClassVar[Mapping[str, Any]] = LETTERBOX
    threshold = 0.25
    takes_symbols = True

    _task: ClassVar[str] = "detect"
    _output_count: ClassVar[int] = 1

    def __init__(self, model: Model, labels: tuple[str, ...] | None) -> None:
        super().__init__(model, labels)
        _, self._height, self._width = (
            self._shape(0, rank=3) or self._shape(1, rank=3) or (None, 0, 0)
        )
        self.iou = None if self._is_finished else 0.7

    def is_named(self) -> bool:
        return self.model.metadata.get("task") == self._task and head_of(self.model) != "detr"

    def fits(self) -> bool:
        if len(self.model.outputs) != self._output_count or self._width == 0:
            return False
        if self._is_finished:
            return self._width in (None, 6 + self._extras) and not self._has_row_for_each_cell()
        if self._height is None:
            return self.is_named()
        has_cells = self.is_named() or decoding.may_be_cells(self.model, self._width)
        return has_cells and self._height > 4 + self._extras

    def is_likely(self) -> bool:
        """With no metadata, only the usual counts tell the extras from the classes."""
        if self._is_finished:
            return self._height in (None, _ROWS) or self.model.outputs[0].name == "output0"
        if self._output_count > 1 or self._height is None:
            return True
        room = self._height - 4 - len(self.labels or ())
        if self._height == 4 + _COCO_CLASSES or room == 0:
            return self._task == "detect"
        return self._task == "pose" or not (self.labels and room == 3 * _COCO_KEYPOINTS)

    def class_count(self) -> int | None:
        if self._is_finished or self._height is None:
            return len(model_labels(self.model) or ()) or None
        return self._height - 4 - self._extras

    def decode(
        self, outputs: Mapping[str, Array], size: tuple[int, int], threshold: float
    ) -> Candidates:
        table, *others = list(outputs.values())[:: 1 if self._shape(0, rank=3) else -1]
        extras = self._extras
        if not decoding.is_symbol(table):
            self._check(table, extras)
        if self._is_finished:
            # Rows that were not needed are zeros, which a threshold of 0 must not let through.
            scores = np.where(table[..., 4] > 0, table[..., 4], -1)
            rows = decoding.reaching(scores, threshold)
            table = table[rows]
            boxes, scores, class_ids = table[..., :4], scores[rows], table[..., 5]
        else:
            table = decoding.transposed(table, 1, 0)
            rows, scores, class_ids = decoding.best_class(
                table[..., 4 : -extras or None], threshold
            )
            table = table[rows]
            boxes = decoding.corners(table[..., :2], table[..., 2:4])
        found = Candidates(boxes=boxes, scores=scores, class_ids=class_ids)
        return self._with_extras(found, table, table[..., -extras:], others) if extras else found

    def _check(self, table: Array, extras: int) -> None:
        if self._is_finished:
            if table.shape[1] != 6 + extras or (np.floor(table[:, 5]) < table[:, 5]).any():
                wanted = f"rows of {6 + extras} numbers, the sixth a class id"
                raise Mismatch(wanted, f"shape {table.shape}", "is the family right?")
        elif self.labels and len(table) != 4 + len(self.labels) + extras:
            raise Mismatch(f"scores for {len(self.labels)} classes", f"shape {table.shape}")

    def _has_row_for_each_cell(self) -> bool:
        """Then it is YOLOv5, YOLOX or a transposed classic head, whatever its rows' length."""
        axes = image_axes(self.model)
        if self._says_finished or not (self._height and axes.width and axes.height):
            return not self._says_finished and (self._height or 0) > 10 * _ROWS
        return any(decoding.may_be_cells(self.model, self._height, n) for n in (1, 3))

    @property
    def _says_finished(self) -> bool:
        return self.model.metadata.get("end2end") == "True" or _has_nms(self.model)

    @property
    def _extras(self) -> int:
        """How many numbers follow the classes."""
        return 0

    def _with_extras(
        self, found: Candidates, table: Array, extras: Array, others: list[Array]
    ) -> Candidates:
        return found

    @cached_property
    def _is_finished(self) -> bool:
        metadata = self.model.metadata
        if self._says_finished:
            return True
        if metadata.get("end2end") == "False":
            return False
        if self._width is None:
            return self._height == _ROWS or "YOLOv10" in metadata.get("description", "")
        # Finished rows are many and short, and the classic head's are few and long.
        return self._height is None or self._height > self._width


@family
class UltralyticsSegment(Ultralytics):
    name = "ultralytics-segment"
    layout = "[batch, 4 + classes + 32, cells] or [batch, rows, 38], and [batch, 32, height, width]"
    _task = "segment"
    _output_count = 2

    def fits(self) -> bool:
        return self._prototypes is not None and super().fits()

    @property
    def _extras(self) -> int:
        return (self._prototypes or (None, None))[1] or 32

    @property
    def _prototypes(self) -> tuple[int | None, ...] | None:
        return self._shape(1, rank=4) or self._shape(0, rank=4)

    def _with_extras(
        self, found: Candidates, table: Array, extras: Array, others: list[Array]
    ) -> Candidates:
        return replace(found, masks=decoding.PrototypeMasks(extras, others[0]))


@family
class UltralyticsPose(Ultralytics):
    name = "ultralytics-pose"
    layout = (
        "[batch, 4 + classes + 3 * keypoints, cells] or [batch, rows, 6 + 3 * keypoints], "
        "and `labels` if it has several classes and no metadata"
    )
    _task = "pose"

    def fits(self) -> bool:
        return self._extras > 0 and super().fits()

    @cached_property
    def _keypoint_shape(self) -> tuple[int, int]:
        if stated := re.fullmatch(r"\W(\d+), *([23])\W", self.model.metadata.get("kpt_shape", "")):
            return int(stated[1]), int(stated[2])
        classes = len(self.labels) if self.labels else 1
        room = (self._width or 0) - 6 if self._is_finished else (self._height or 0) - 4 - classes
        return room // 3 if room % 3 == 0 else 0, 3

    @property
    def _extras(self) -> int:
        return self._keypoint_shape[0] * self._keypoint_shape[1]

    def _with_extras(
        self, found: Candidates, table: Array, extras: Array, others: list[Array]
    ) -> Candidates:
        points = decoding.reshaped(extras, -1, *self._keypoint_shape)
        has_scores = self._keypoint_shape[1] == 3
        return replace(found, keypoints=points if has_scores else decoding.scored(points))


@family
class UltralyticsObb(Ultralytics):
    name = "ultralytics-obb"
    layout = "[batch, 4 + classes + 1, cells] or [batch, rows, 7]"
    is_rotated = True
    _task = "obb"

    @property
    def _extras(self) -> int:
        return 1

    def _with_extras(
        self, found: Candidates, table: Array, extras: Array, others: list[Array]
    ) -> Candidates:
        cos, sin = np.cos(extras), np.sin(extras)
        along = table[..., 2:3] / 2 * np.concatenate([cos, sin], axis=-1)
        across = table[..., 3:4] / 2 * np.concatenate([-sin, cos], axis=-1)
        offsets = np.stack([along + across, along - across, -along - across, across - along], -2)
        polygons = table[..., None, :2] + offsets
        return replace(found, boxes=enclosing(polygons), polygons=polygons)
