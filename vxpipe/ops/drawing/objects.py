"""Draws detections: boxes or polygons, masks, keypoints, and what cascades attached."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.data.boxes import has_area
from vxpipe.data.detections import Detections
from vxpipe.data.geometry import Geometry
from vxpipe.data.masks import Patch
from vxpipe.data.predictions import Classes, Predictions
from vxpipe.ops.drawing.canvas import Color
from vxpipe.ops.drawing.painter import WHITE, Painter, covering, even, palette
from vxpipe.ops.tensor.regridding import regrid

_MASK_OPACITY = 110
_VISIBLE = 0.5
_COCO_KEYPOINTS = 17
_COCO_LIMBS = (
    (3, 1, 0, 2, 4),  # from ear to ear
    (9, 7, 5, 6, 8, 10),  # from wrist to wrist
    (15, 13, 11, 12, 14, 16),  # from ankle to ankle
    (5, 11),
    (6, 12),
)


@dataclass(frozen=True)
class Style:
    scores: bool
    labels: bool
    by_track: bool


def captions(rows: Predictions, with_scores: bool) -> Iterator[str]:
    for label, class_id, score in zip(rows.labels, rows.class_ids, rows.scores, strict=True):
        yield (label or f"class {class_id}") + (f" {score:.2f}" if with_scores else "")


def plain_text(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def draw_objects(painter: Painter, objects: Detections, style: Style) -> None:
    canvas = painter.canvas
    objects = objects[has_area(objects.boxes)]
    boxes = [covering(box, canvas.size) for box in canvas.geometry.boxes_from_source(objects.boxes)]
    shown = [row for row, (x1, y1, x2, y2) in enumerate(boxes) if x1 < x2 and y1 < y2]
    tracks = [-1] * len(objects) if objects.track_ids is None else objects.track_ids.tolist()
    colors = [
        (WHITE if track < 0 else palette(track)) if style.by_track else palette(class_id)
        for class_id, track in zip(objects.class_ids.tolist(), tracks, strict=True)
    ]
    if objects.masks is not None:
        for row in reversed(shown):
            _draw_mask(painter, objects.masks._patches[row], colors[row])
    for row in reversed(shown):  # the best, which come first, end up on top
        if objects.polygons is None:
            painter.outline(boxes[row], colors[row])
        else:
            corners = canvas.geometry.from_source(objects.polygons[row])
            canvas.path(np.nan_to_num(corners), colors[row], painter.thickness, closed=True)
            x, y = corners[corners[:, 1].argmin()]
            boxes[row] = covering(np.nan_to_num([x, y, x, y]), canvas.size)
        if objects.keypoints is not None:
            _draw_keypoints(painter, objects.keypoints[row], colors[row])

    texts = list(captions(objects, style.scores))
    attached = {
        row: list(_flat({name: values[row] for name, values in objects.attributes.items()}))
        for row in shown
    }
    for row in shown if style.labels else ():
        name = (f"#{tracks[row]} " if tracks[row] >= 0 else "") + texts[row]
        details = filter(None, (_detail(key, value, style) for key, value in attached[row]))
        painter.tag(boxes[row], " | ".join([name, *details]), colors[row])
    for _, value in (pair for row in shown for pair in attached[row]):
        if isinstance(value, Detections):
            draw_objects(painter, value, Style(style.scores, style.labels, by_track=False))


def _flat(attributes: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in attributes.items():
        yield from _flat(value) if isinstance(value, dict) else [(name, value)]


def _detail(name: str, value: Any, style: Style) -> str:
    if isinstance(value, Classes):
        return next(captions(value, style.scores), "")
    if isinstance(value, int | float):
        return f"{name} {plain_text(value)}"
    return value if isinstance(value, str) else ""


def _draw_mask(painter: Painter, patch: Patch, rgb: Color) -> None:
    canvas = painter.canvas
    x1, y1, x2, y2 = covering(canvas.geometry.boxes_from_source(patch.box)[0], canvas.size)
    if not patch.bitmap.size or x1 >= x2 or y1 >= y2:
        return
    area = even(x1), even(y1), x2, y2
    grid = Geometry.identity(canvas.geometry.source_size).cropped(patch.box)
    target = canvas.geometry.cropped(area)
    mask = regrid(patch.bitmap.view(np.uint8), grid, target, 0, nearest=True)
    coverage = mask * np.uint8(_MASK_OPACITY)
    edges, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(coverage, edges, -1, (255,), max(1, painter.thickness // 2), cv2.LINE_AA)
    canvas.blend(coverage, area[0], area[1], rgb)


def _draw_keypoints(painter: Painter, keypoints: Array, rgb: Color) -> None:
    canvas, width = painter.canvas, painter.thickness
    points = canvas.geometry.from_source(keypoints[:, :2])
    is_visible = (keypoints[:, 2] >= _VISIBLE) & np.isfinite(points).all(axis=1)
    for limb in _COCO_LIMBS if len(points) == _COCO_KEYPOINTS else ():
        for start in range(len(limb) - 1):
            bone = list(limb[start : start + 2])
            if is_visible[bone].all():
                canvas.path(points[bone], rgb, width)
    canvas.discs(points[is_visible], width + 1.5, rgb)
    canvas.discs(points[is_visible], width / 2 + 0.5, WHITE)
