"""YuNet, OpenCV's face detector, from 2023 on."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.ops.tasks.families import decoding
from vxpipe.ops.tasks.families.family import Candidates, Family, family

_STRIDES = (8, 16, 32)
_PARTS = ("cls", "obj", "bbox", "kps")


@family
class Yunet(Family):
    """Its keypoints: the face's own right eye, left eye, nose, right and left mouth corner."""

    name = "yunet"
    layout = "cls_S, obj_S, bbox_S and kps_S for each stride S of 8, 16 and 32"
    preprocessing: ClassVar[Mapping[str, Any]] = {
        "size": None,
        "multiple": 32,
        "fit": "pad",
        "fill": 0,
        "order": "bgr",
    }
    threshold = 0.6
    iou = 0.3
    takes_symbols = True

    def fits(self) -> bool:
        return all(self._shape(f"{part}_{s}", rank=3) for part in _PARTS for s in _STRIDES)

    def class_count(self) -> int:
        return 1

    def default_labels(self) -> tuple[str, ...]:
        return ("face",)

    def decode(
        self, outputs: Mapping[str, Array], size: tuple[int, int], threshold: float
    ) -> Candidates:
        is_face, is_object, boxes, points = (
            np.concatenate([outputs[f"{part}_{stride}"] for stride in _STRIDES], axis=-2)
            for part in _PARTS
        )
        scores = np.sqrt(is_face.clip(0, 1) * is_object.clip(0, 1))[..., 0]
        rows = decoding.reaching(scores, threshold)
        cells, boxes, scores = decoding.cells(size, _STRIDES)[rows], boxes[rows], scores[rows]
        corner, stride = cells[:, :2], cells[:, 2:]
        points = (decoding.reshaped(points[rows], -1, 5, 2) + corner[:, None]) * stride[:, None]
        centres, sizes = (corner + boxes[..., :2]) * stride, np.exp(boxes[..., 2:]) * stride
        return Candidates(
            boxes=decoding.corners(centres, sizes),
            scores=scores,
            class_ids=scores * 0,
            keypoints=decoding.scored(points),
        )
