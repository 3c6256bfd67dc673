"""Where objects are."""

from __future__ import annotations

from typing import Annotated, Unpack

import numpy as np
from annotated_types import Ge

from vxpipe.data.image import Image
from vxpipe.data.predictions import Detections
from vxpipe.data.tensor import Tensor
from vxpipe.data.types import TensorType, ValueType
from vxpipe.errors import Mismatch
from vxpipe.graph.op import op
from vxpipe.inference.labels import model_labels, read_labels
from vxpipe.inference.model import Model
from vxpipe.inference.runner import Runner
from vxpipe.ops.parameter_types import Fraction01, Labels, ModelFile
from vxpipe.ops.tasks.classification import check_label_count
from vxpipe.ops.tasks.families import find_family
from vxpipe.ops.tasks.preprocessing import Preprocessing, image_input, settle
from vxpipe.ops.tasks.suppression import suppress
from vxpipe.ops.tensor.inference import infer
from vxpipe.ops.tensor.tunnel import image_to_tensor


def _detections_type(
    *outputs: TensorType, model: Model, family: str | None, labels: tuple[str, ...] | None
) -> ValueType:
    check_label_count(labels or model_labels(model), find_family(model, family).class_count(model))
    if len(outputs) != len(model.outputs):
        raise Mismatch(
            f"the {len(model.outputs)} outputs of {model.name}", len(outputs), about="in"
        )
    for given, port in zip(outputs, model.outputs, strict=True):
        one_picture = TensorType(port.shape and (1, *port.shape[1:]))
        if not one_picture.admits(given):
            raise Mismatch(f"{one_picture} from {model.name}", given, about="in")
    return ValueType(Detections)


@op(rule=_detections_type)
def decode_detections(
    *outputs: Tensor,
    model: ModelFile,
    family: str | None = None,
    threshold: Fraction01 | None = None,
    iou: Fraction01 | None = None,
    agnostic: bool = False,
    max_detections: Annotated[int, Ge(1)] = 300,
    labels: Labels | None = None,
) -> Detections:
    """The last step of `detect`: a detector's raw outputs as boxes in source pixels, best first.

    The parameters are those of `detect`.

    Args:
        outputs: All outputs of an `infer` node that was fed by `image_to_tensor`.
    """
    geometry = outputs[0].geometry
    if geometry is None:
        raise Mismatch(
            "outputs that know their picture", "plain tensors", "feed infer from image_to_tensor"
        )
    reading = find_family(model, family)
    arrays = [output.numpy()[0].astype(np.float32, copy=False) for output in outputs]
    found = reading.decode(
        arrays, geometry.size, reading.threshold if threshold is None else threshold
    )
    ranked = np.argsort(-found.scores, kind="stable")
    groups = None if agnostic else found.class_ids[ranked]
    kept = ranked[
        suppress(found.boxes[ranked], groups, reading.iou if iou is None else iou, max_detections)
    ]
    boxes = geometry.boxes_to_source(found.boxes[kept]).clip(0, [*geometry.source_size] * 2)
    names = labels or model_labels(model)
    if names is None and reading.class_count(model) == 80:
        names = read_labels("coco80")
    detections = Detections(
        boxes=boxes, scores=found.scores[kept], class_ids=found.class_ids[kept], names=names
    )
    # A box that lay wholly in the padding has been clipped to nothing.
    return detections[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]


@op(composite=True)
def detect(
    image: Image,
    *,
    model: ModelFile,
    family: str | None = None,
    threshold: Fraction01 | None = None,
    iou: Fraction01 | None = None,
    agnostic: bool = False,
    max_detections: Annotated[int, Ge(1)] = 300,
    labels: Labels | None = None,
    **preprocessing: Unpack[Preprocessing],
) -> Detections:
    """Find objects, with the preprocessing and labels that come with the model or its family.

    The parameters from `size` on are those of `image_to_tensor`, and override the model's.

    Args:
        family: How to read the outputs: `yolox`. Needed only where the model leaves it open.
        threshold: The lowest score kept. By default the family's: 0.3 for YOLOX.
        iou: A box is dropped if it overlaps a better one by more. By default the family's: 0.45
            for YOLOX.
        agnostic: Let boxes of different classes suppress each other too.
        labels: By default the model's, or else `coco80` if it has 80 classes.
    """
    image_input(model)
    reading = find_family(model, family)
    pixels = image_to_tensor(image, **settle(model, reading.preprocessing, preprocessing))
    raw = infer(pixels, model=Runner(model))
    return decode_detections(
        *(raw if isinstance(raw, tuple) else [raw]),
        model=model,
        family=reading.name,
        threshold=threshold,
        iou=iou,
        agnostic=agnostic,
        max_detections=max_detections,
        labels=labels,
    )
