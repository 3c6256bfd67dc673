"""`finish_detections` for an exported model: threshold, suppression, and source pixels."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from vxpipe.compiler.lowering.values import Fields, Frame, Rows, whole
from vxpipe.data.boxes import enclosing
from vxpipe.data.predictions import class_ids_of
from vxpipe.ops.tasks.families.family import Family
from vxpipe.ops.tasks.finishing import overlap_limit
from vxpipe.ops.tensor.fitting import Pair


def finished(
    rows: Rows, reading: Family, size: Pair, frame: Frame, params: Mapping[str, Any]
) -> Fields:
    """`size` and `frame` are those of the model's input."""
    columns = {"boxes": rows.boxes, "scores": rows.scores, "class_ids": rows.class_ids}
    found = {name: symbol[0] for name, symbol in (columns | rows.extras).items()}
    threshold = reading.threshold if params["threshold"] is None else params["threshold"]
    is_wanted = found["scores"] >= threshold
    if params["classes"] is not None:
        ids = class_ids_of(params["classes"], reading._names)
        is_wanted = is_wanted & (np.min(abs(found["class_ids"][:, None] - ids), axis=1) <= 0)
    # ONNX Runtime 1.24 slices empty tensors wrongly, so if none is wanted the first goes along.
    found["is_wanted"] = wanted = is_wanted.astype(np.float32)
    is_spare = wanted.side(0).arange() + np.sum(wanted, axis=0) <= 0
    found = _select(found, _true_places(wanted + is_spare.astype(np.float32) > 0))
    found = _select(found, found["scores"].best(found["scores"].shape[0])[1])
    if (iou := overlap_limit(reading, params["iou"], params["agnostic"])) is not None:
        groups = found["class_ids"] * (not params["agnostic"])
        if "polygons" in found:
            found = _select(found, _suppress_rotated(found["polygons"], groups, iou))
        else:
            found = _select(found, _suppress(found["boxes"], groups, iou, params["max_detections"]))
    found = {name: symbol[: params["max_detections"]] for name, symbol in found.items()}

    ends = frame.to_source(np.stack([found["boxes"][:, :2], found["boxes"][:, 2:]], axis=1))
    found["boxes"] = boxes = enclosing(np.clip(ends, frame.low, frame.high))
    is_kept = (np.min(boxes[:, 2:] - boxes[:, :2], axis=1) > 0) & (found.pop("is_wanted") > 0)
    if "keypoints" in found:
        points = np.clip(frame.to_source(found["keypoints"][..., :2]), frame.low, frame.high)
        found["keypoints"] = np.concatenate([points, found["keypoints"][..., 2:]], axis=-1)
    if "polygons" in found:
        found["polygons"] = frame.to_source(found["polygons"])
        found["boxes"] = enclosing(found["polygons"])
    coefficients = found.pop("coefficients", None)
    arrays = {name: symbol.astype(np.float32) for name, symbol in found.items()}
    if coefficients is not None:
        arrays["masks"] = _masks(coefficients, rows.prototypes[0], found["boxes"], size, frame)
    arrays["class_ids"] = found["class_ids"].astype(np.int64)
    return Fields(_select(arrays, _true_places(is_kept)))


def _select(found: Mapping[str, Any], places: Any) -> dict[str, Any]:
    return {name: np.take(symbol, places, axis=0) for name, symbol in found.items()}


def _true_places(mask: Any) -> Any:
    return mask.then("NonZero", dtype=np.int64)[0]


def _suppress(boxes: Any, groups: Any, iou: float, limit: int | None) -> Any:
    """The boxes come best first, so their ranks can be their scores, and ties stay in order."""
    count = groups.side(0).astype(np.float32)
    group_ids = (np.max(groups, axis=0) + 1).arange()
    ranks = np.where(groups == group_ids[:, None], count - count.arange(), -1)
    settings = (
        [limit] if limit else groups.shape,
        np.array([iou], np.float32),
        np.zeros(1, np.float32),
    )
    kept = boxes[None].then("NonMaxSuppression", ranks[None], *settings, dtype=np.int64)[:, 2]
    return kept.best(kept.shape[0], largest=False)[0]


def _suppress_rotated(polygons: Any, groups: Any, iou: float) -> Any:
    """As `suppress_rotated`."""
    polygons = polygons.astype(np.float64)
    centres = np.sum(polygons, axis=1) / 4
    x, y = (polygons[..., axis] - centres[:, axis : axis + 1] for axis in (0, 1))
    own = [np.sum(product, axis=1) / 12 for product in (x * x, y * y, x * y)]
    xx, yy, xy = ((spread[:, None] + spread) / 2 for spread in own)
    dx, dy = (centres[:, axis : axis + 1] - centres[:, axis] for axis in (0, 1))
    joint = np.maximum(xx * yy - xy * xy, 1e-12)
    alone = np.sqrt(np.maximum(own[0] * own[1] - own[2] * own[2], 1e-12))
    apart = yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy
    distance = apart / joint / 8 + np.log(joint / (alone[:, None] * alone)) / 2
    overlap = 1 - np.sqrt(1 - np.exp(-np.maximum(distance, 0)))
    ranks = groups.side(0).arange()
    is_under = (overlap >= iou) & (ranks < ranks[:, None]) & (groups == groups[:, None])
    return _true_places(np.sum(is_under.astype(np.float32), axis=1) <= 0)


def _masks(coefficients: Any, prototypes: Any, boxes: Any, size: Pair, frame: Frame) -> Any:
    """As `regrid` enlarges them: bilinearly, and from no further out than the picture reaches."""
    flat = coefficients @ prototypes.reshape(0, -1)
    logits = flat.reshape(0, prototypes.shape[1], prototypes.shape[2])
    weights, is_inside = [], []
    for axis in (0, 1):
        cells = prototypes.side(2 - axis)
        step = frame.scale[axis] * size[axis] / cells
        ends = (np.stack([frame.low[axis], frame.high[axis]]) - frame.offset[axis]) / step
        first = np.clip(np.floor(np.min(ends, axis=0) + 1e-6), 0, cells - 1)
        last = np.clip(np.ceil(np.max(ends, axis=0) - 1e-6), first + 1, cells) - 1
        pixels = frame.source_size[axis].arange()
        centres = np.clip((pixels + 0.5 - frame.offset[axis]) / step - 0.5, first, last)
        weights.append(np.maximum(1 - abs(centres[:, None] - cells.arange()), 0).astype(np.float32))
        start, stop = (whole(boxes[:, edge : edge + 1]) for edge in (axis, axis + 2))
        is_inside.append((pixels >= start) & (pixels < np.maximum(stop, start + 1)))
    enlarged = weights[1] @ logits @ weights[0].transpose(1, 0)
    return (enlarged > 0) & is_inside[0][:, None] & is_inside[1][..., None]
