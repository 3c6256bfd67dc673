"""DETR and its descendants: a fixed set of queries, each with a box and logits. None needs NMS."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.inference.preprocessing import IMAGENET
from vxpipe.ops.tasks.families import decoding
from vxpipe.ops.tasks.families.family import Candidates, Family, family
from vxpipe.ops.tensor.taps import count


class _Queries(Family):
    """By default each class of each query has a sigmoid of its own, so a box can appear twice."""

    threshold = 0.5
    iou = None
    takes_symbols = True

    _logits: ClassVar[str] = "logits"
    _boxes: ClassVar[str] = "pred_boxes"
    _model_types: ClassVar[tuple[str, ...]] = ()
    """Hugging Face's names for the architectures, in lower case and without punctuation."""

    def is_named(self) -> bool:
        model = self.model
        said = model.metadata.get("model_type") or model.config.get("model_type")
        said = said or model.preprocessor_config.get("image_processor_type")
        plain = "".join(filter(str.isalnum, str(said).partition("ImageProcessor")[0].lower()))
        # A config file may be some other model's.
        return plain in self._model_types and self.fits()

    def fits(self) -> bool:
        boxes = self._shape(self._boxes, rank=3)
        return bool(self._shape(self._logits, rank=3) and boxes and boxes[2] in (4, None))

    def class_count(self) -> int | None:
        return self._last_axis(self._logits, rank=3)

    def decode(
        self, outputs: Mapping[str, Array], size: tuple[int, int], threshold: float
    ) -> Candidates:
        boxes, scores, class_ids = self._rows(
            outputs[self._boxes], outputs[self._logits], threshold
        )
        boxes = decoding.fractions_to_corners(boxes, size)
        return Candidates(boxes=boxes, scores=scores, class_ids=class_ids)

    def _rows(self, boxes: Array, logits: Array, threshold: float) -> tuple[Array, Array, Array]:
        scores, classes = (
            decoding.reshaped(decoding.sigmoid(logits), -1),
            decoding.columns_in(logits),
        )
        rows = decoding.reaching(scores, threshold)
        places = count(decoding.columns_in(scores)) if decoding.is_symbol(scores) else rows
        queries = (places + 0.5) // classes  # the half is for GPUs, which divide loosely
        boxes = boxes.take(queries.astype(np.int32), axis=-2)
        return boxes, scores[rows], places - queries * classes


@family
class Detr(_Queries):
    name = "detr"
    layout = "'logits' [batch, queries, classes + 1] and 'pred_boxes' [batch, queries, 4]"
    preprocessing: ClassVar[Mapping[str, Any]] = {
        "shortest_edge": 800,
        "longest_edge": 1333,
        "antialias": True,
        **IMAGENET,
    }
    _model_types = ("detr", "yolos", "tabletransformer")

    def class_count(self) -> int | None:
        columns = super().class_count()
        return columns and columns - 1

    def _rows(self, boxes: Array, logits: Array, threshold: float) -> tuple[Array, Array, Array]:
        shares = decoding.softmax(logits)[..., :-1]  # less "no object"
        rows, scores, class_ids = decoding.best_class(shares, threshold)
        return boxes[rows], scores, class_ids


@family
class RtDetr(_Queries):
    name = "rt-detr"
    layout = (
        "'logits' [batch, queries, classes] and 'pred_boxes', or 'labels', 'boxes' and 'scores' "
        "with an input 'orig_target_sizes'"
    )
    preprocessing: ClassVar[Mapping[str, Any]] = {
        "size": (640, 640),
        "antialias": True,
        "scale": 1 / 255,
    }
    _model_types = ("rtdetr", "rtdetrv2", "dfine")

    def fits(self) -> bool:
        return self._is_decoded() or super().fits()

    def decode(
        self, outputs: Mapping[str, Array], size: tuple[int, int], threshold: float
    ) -> Candidates:
        if not self._is_decoded():
            return super().decode(outputs, size, threshold)
        rows = decoding.reaching(outputs["scores"], threshold)
        boxes, scores, class_ids = (outputs[name][rows] for name in ("boxes", "scores", "labels"))
        return Candidates(boxes=boxes, scores=scores, class_ids=class_ids)

    def _is_decoded(self) -> bool:
        """The authors' own export, and D-FINE's, end in their post-processing."""
        names = {port.name for port in (*self.model.inputs, *self.model.outputs)}
        return names >= {"orig_target_sizes", "labels", "boxes", "scores"}


@family
class RfDetr(_Queries):
    name = "rf-detr"
    layout = "'dets' [batch, queries, 4] and 'labels' [batch, queries, classes]"
    preprocessing: ClassVar[Mapping[str, Any]] = {"antialias": True, **IMAGENET}
    _logits = "labels"
    _boxes = "dets"
