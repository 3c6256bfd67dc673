"""The two SSDs of the ONNX model zoo. Both end in their own suppression."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.errors import Mismatch
from vxpipe.inference.labels import built_in_labels
from vxpipe.inference.preprocessing import IMAGENET
from vxpipe.ops.tasks.families import decoding
from vxpipe.ops.tasks.families.family import Candidates, Family, family
from vxpipe.ops.tensor.taps import count

_TENSORFLOW_OUTPUTS = "detection_boxes", "detection_scores", "detection_classes", "num_detections"


@family
class Ssd(Family):
    name = "ssd"
    layout = (
        f"{', '.join(_TENSORFLOW_OUTPUTS)} (MobileNet), or boxes [1, n, 4], integer labels [1, n] "
        "and scores [1, n] (ResNet-34)"
    )
    threshold = 0.5
    iou = None
    takes_symbols = True

    @property
    def preprocessing(self) -> Mapping[str, Any]:  # type: ignore[override]
        return {"size": None} if self._is_mobilenet() else {"size": (1200, 1200), **IMAGENET}

    def fits(self) -> bool:
        if self._is_mobilenet():
            return True
        ports, boxes = self.model.outputs, self._shape(0, rank=3)
        if len(self.model.inputs) != 1 or len(ports) != 3 or not boxes or boxes[2] != 4:
            return False
        is_flat = self._shape(1, rank=2) and self._shape(2, rank=2)
        return bool(is_flat) and "int" in str(ports[1].dtype)

    def default_labels(self) -> tuple[str, ...]:
        if self._is_mobilenet():
            return built_in_labels("coco91")
        return ("background", *built_in_labels("coco80"))

    def decode(
        self, outputs: Mapping[str, Array], size: tuple[int, int], threshold: float
    ) -> Candidates:
        if self._is_mobilenet():
            named = {name.removesuffix(":0"): array for name, array in outputs.items()}
            boxes, scores, class_ids, used = (named[name] for name in _TENSORFLOW_OUTPUTS)
            boxes = boxes.take([1, 0, 3, 2], axis=-1)
            scores = np.where(count(decoding.columns_in(scores)) < used[..., None], scores, -1)
        else:
            boxes, class_ids, scores = outputs.values()
        rows = decoding.reaching(scores, threshold)
        boxes = boxes[rows]
        # Other detectors have three such outputs too, but in pixels.
        if not decoding.is_symbol(boxes) and len(boxes) and np.median(boxes[:, 2:]) > 2:
            raise Mismatch("SSD's boxes, as fractions of the input", boxes[0].tolist())
        boxes = decoding.in_pixels(boxes, size)
        return Candidates(boxes=boxes, scores=scores[rows], class_ids=class_ids[rows])

    def _is_mobilenet(self) -> bool:
        names = {port.name.removesuffix(":0") for port in self.model.outputs}
        return names >= set(_TENSORFLOW_OUTPUTS)
