"""Each built-in family's `decode`, for all rows at once so that no shape depends on the picture."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from vxpipe.compiler.lowering.recipe import NotLowerable
from vxpipe.compiler.lowering.values import Numbers, Rows, total
from vxpipe.data.boxes import enclosing
from vxpipe.ops.tasks.families import decoding, yolov2, yunet
from vxpipe.ops.tasks.families.decoding import corners
from vxpipe.ops.tasks.families.family import Family
from vxpipe.ops.tensor.fitting import Pair
from vxpipe.ops.tensor.taps import count

_Outputs: TypeAlias = Mapping[str, Any]


def all_rows(reading: Family, outputs: Sequence[Numbers]) -> Rows:
    decode = _DECODERS.get(reading.name)
    if decode is None:
        raise NotLowerable(f"only Python reads the family {reading.name}")
    if outputs[0].size is None:
        raise NotLowerable("the size of the model's picture is not known")
    pairs = zip(reading.model.outputs, outputs, strict=True)
    named = {port.name: given.symbol.astype(np.float32) for port, given in pairs}
    return decode(reading, named, outputs[0].size)


def totals(rows: Rows, outputs: Sequence[Numbers]) -> list[Any]:
    """Logits and scores may be -inf. Places and masks may not, so their sums lose their sign."""
    places = [rows.boxes, *rows.extras.values(), *[rows.prototypes] * (rows.prototypes is not None)]
    scores = [rows.scores, *(given.symbol for given in outputs)]
    return [*map(total, scores), *(abs(total(one)) for one in places)]


def _best_class(scores: Any) -> tuple[Any, Any]:
    """In floats alone: WebGPU would leave the device for ArgMax's int64, or to transpose a mask."""
    best = np.max(scores, axis=-1, keepdims=True)
    class_ids = scores.side(-1).astype(np.float32).arange()
    return best[..., 0], np.min(np.ceil(best - scores) * (1 << 24) + class_ids, axis=-1)


def _pair(like: Any, size: Pair) -> Any:
    return np.stack([like.like(side).astype(np.float32) for side in size])


def _from_fractions(boxes: Any, size: Pair) -> Any:
    return corners(boxes[..., :2] * _pair(boxes, size), boxes[..., 2:4] * _pair(boxes, size))


def _sigmoid(logits: Any) -> Any:
    return logits.then("Sigmoid")


def _softmax(logits: Any) -> Any:
    """WebGPU's own gives zeros for a row of -inf, which would hide it."""
    powers = np.exp(logits - np.max(logits, axis=-1, keepdims=True))
    return powers / np.sum(powers, axis=-1, keepdims=True)


def _fixed(size: Pair, *others: Any) -> tuple[int, int]:
    if not all(isinstance(number, int) for number in (*size, *others)):
        raise NotLowerable("its model's grid is not of a fixed size, as with `trim`")
    return size


def _yolox(reading: Any, outputs: _Outputs, size: Pair) -> Rows:
    (table,), rows = outputs.values(), reading._shape(0, rank=3)[1]
    strides = decoding.strides_for(_fixed(size, rows), rows)
    if strides is None:
        raise NotLowerable("its rows are not the cells of its input")
    cells, centres, sizes = decoding.cells(size, strides), table[..., :2], table[..., 2:4]
    raw = corners((centres + cells[:, :2]) * cells[:, 2:], np.exp(sizes) * cells[:, 2:])
    is_decoded = np.sum(table[..., :1], axis=1, keepdims=True) > rows * size[0] / 4
    scores, class_ids = _best_class(table[..., 5:])
    return Rows(
        np.where(is_decoded, corners(centres, sizes), raw), scores * table[..., 4], class_ids
    )


def _yolov5(reading: Any, outputs: _Outputs, size: Pair) -> Rows:
    (table, *others), masks = outputs.values(), reading._prototypes()
    scores, class_ids = _best_class(table[..., 5 : -masks or None])
    rows = Rows(corners(table[..., :2], table[..., 2:4]), scores * table[..., 4], class_ids)
    if not masks:
        return rows
    return replace(rows, extras={"coefficients": table[..., -masks:]}, prototypes=others[0])


def _tiny_yolov2(reading: Any, outputs: _Outputs, size: Pair) -> Rows:
    (grid,), (_, channels, height, width) = outputs.values(), reading._shape(0, rank=4)
    stride, anchors = np.divide(_fixed(size, width, height), (width, height)), len(yolov2.ANCHORS)
    table = grid.reshape(0, anchors, channels // anchors, -1).transpose(0, 1, 3, 2)
    table = table.reshape(0, -1, channels // anchors)
    anchor, down, across = np.indices((anchors, height, width)).reshape(3, -1)
    centres = (np.c_[across, down] + _sigmoid(table[..., :2])) * stride
    boxes = corners(centres, np.exp(table[..., 2:4]) * (yolov2.ANCHORS[anchor] * stride))
    scores, class_ids = _best_class(_softmax(table[..., 5:]))
    return Rows(boxes, scores * _sigmoid(table[..., 4]), class_ids)


def _ultralytics(reading: Any, outputs: _Outputs, size: Pair) -> Rows:
    table, *others = list(outputs.values())[:: 1 if reading._shape(0, rank=3) else -1]
    extra = reading._extras
    if reading._is_finished:
        scores = np.where(table[..., 4] > 0, table[..., 4], -1)  # rows that were not needed
        rows = Rows(table[..., :4], scores, table[..., 5])
    else:
        table = table.transpose(0, 2, 1)
        boxes = corners(table[..., :2], table[..., 2:4])
        rows = Rows(boxes, *_best_class(table[..., 4 : -extra or None]))
    extras = table[..., -extra:]
    if reading._task == "segment":
        return replace(rows, extras={"coefficients": extras}, prototypes=others[0])
    if reading._task == "pose":
        points = extras.reshape(0, 0, *reading._keypoint_shape)
        return replace(
            rows,
            extras={"keypoints": _scored(points) if reading._keypoint_shape[1] == 2 else points},
        )
    if reading._task == "obb":
        cos, sin = np.cos(extras), np.sin(extras)
        along = table[..., 2:3] / 2 * np.concatenate([cos, sin], axis=-1)
        across = table[..., 3:4] / 2 * np.concatenate([-sin, cos], axis=-1)
        offsets = np.stack([along + across, along - across, -along - across, across - along], 2)
        polygons = table[:, :, None, :2] + offsets
        return replace(rows, boxes=enclosing(polygons), extras={"polygons": polygons})
    return rows


def _scored(points: Any) -> Any:
    return np.concatenate([points, points[..., :1] * 0 + 1], axis=-1)


def _ultralytics_rt_detr(reading: Any, outputs: _Outputs, size: Pair) -> Rows:
    (table,), columns = outputs.values(), reading._shape(0, rank=3)[2]
    _fixed((0, 0), columns)
    scores, class_ids = _best_class(table[..., 4:])
    if columns == 6:
        last = table[..., 5]
        has_ids = np.max(last - np.floor(last), axis=1, keepdims=True) <= 0
        scores, class_ids = (
            np.where(has_ids, table[..., 4], scores),
            np.where(has_ids, last, class_ids),
        )
    return Rows(_from_fractions(table, size), scores, class_ids)


def _detr(reading: Any, outputs: _Outputs, size: Pair) -> Rows:
    scores = _softmax(outputs[reading._logits])[..., :-1]
    return Rows(_from_fractions(outputs[reading._boxes], size), *_best_class(scores))


def _queries(reading: Any, outputs: _Outputs, size: Pair) -> Rows:
    """A row for each class of each query."""
    if reading.name == "rt-detr" and reading._is_decoded():
        return Rows(outputs["boxes"], outputs["scores"], outputs["labels"])
    scores = _sigmoid(outputs[reading._logits])
    boxes = _from_fractions(outputs[reading._boxes], size)[:, :, None] + scores[..., None] * 0
    class_ids = scores * 0 + scores.side(-1).astype(np.float32).arange()
    return Rows(boxes.reshape(0, -1, 4), scores.reshape(0, -1), class_ids.reshape(0, -1))


def _ssd(reading: Any, outputs: _Outputs, size: Pair) -> Rows:
    if reading._is_mobilenet():
        named = {name.removesuffix(":0"): symbol for name, symbol in outputs.items()}
        boxes = np.take(named["detection_boxes"], [1, 0, 3, 2], axis=2)
        scores, class_ids = named["detection_scores"], named["detection_classes"]
        is_used = scores.side(1).astype(np.float32).arange() < named["num_detections"][:, None]
        scores = np.where(is_used, scores, -1)
    else:
        boxes, class_ids, scores = outputs.values()
    return Rows(boxes * np.concatenate([_pair(boxes, size)] * 2), scores, class_ids)


def _yunet(reading: Any, outputs: _Outputs, size: Pair) -> Rows:
    boxes: Any
    is_face, is_object, boxes, points = (
        np.concatenate([outputs[f"{part}_{stride}"] for stride in yunet.STRIDES], axis=1)
        for part in yunet.PARTS
    )
    levels = []
    for stride in yunet.STRIDES:
        columns, rows = (
            boxes.like(count(np.ceil(side / stride))).astype(np.float32) for side in size
        )
        nothing = rows[:, None] * columns * 0
        level = np.stack([nothing + columns, nothing + rows[:, None], nothing + stride], axis=-1)
        levels.append(level.reshape(-1, 3))
    cells = np.concatenate(levels)
    corner, side = cells[:, :2], cells[:, 2:]
    scores = np.sqrt(np.clip(is_face, 0, 1) * np.clip(is_object, 0, 1))[..., 0]
    keypoints = _scored((points.reshape(0, 0, 5, 2) + corner[:, None]) * side[:, None])
    boxes = corners((corner + boxes[..., :2]) * side, np.exp(boxes[..., 2:]) * side)
    return Rows(boxes, scores, scores * 0, {"keypoints": keypoints})


_DECODERS: dict[str, Callable[[Any, _Outputs, Pair], Rows]] = {
    "yolox": _yolox,
    "yolov5": _yolov5,
    "tiny-yolov2": _tiny_yolov2,
    **{f"ultralytics{task}": _ultralytics for task in ("", "-segment", "-pose", "-obb")},
    "ultralytics-rt-detr": _ultralytics_rt_detr,
    "detr": _detr,
    "rt-detr": _queries,
    "rf-detr": _queries,
    "ssd": _ssd,
    "yunet": _yunet,
}
