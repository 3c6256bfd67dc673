"""Has a family decode a model's outputs, and refuses what rests on NaN or overflow."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from vxpipe.data.tensor import Tensor
from vxpipe.ops.tasks.families.family import Candidates, Family
from vxpipe.ops.tensor.overflow import is_finite, not_numbers


def checked_candidates(
    reading: Family, outputs: Sequence[Tensor], size: tuple[int, int], threshold: float
) -> Candidates:
    """Only the family knows where its logits are, so -inf is judged by what comes of it."""
    arrays = [output.numpy()[0].astype(np.float32, copy=False) for output in outputs]
    infinite = [
        output
        for output, array in zip(outputs, arrays, strict=True)
        if not is_finite(output, array, -np.inf)
    ]
    named = dict(zip((port.name for port in reading.model.outputs), arrays, strict=True))
    if infinite:
        if not any(np.isfinite(array).any() for array in arrays):
            raise not_numbers(infinite, "only infinities")
        try:
            with np.errstate(invalid="raise"):
                found = reading.decode(named, size, threshold)
                masks = map(found.masks, range(len(found.scores))) if found.masks else ()
                if not all(np.isfinite(mask).all() for mask in masks):
                    raise FloatingPointError
        except FloatingPointError:
            raise not_numbers(infinite, "-inf where it has no meaning") from None
    else:
        found = reading.decode(named, size, threshold)
    for name in ("boxes", "scores", "class_ids", "keypoints", "polygons"):
        if (values := getattr(found, name)) is not None and not np.isfinite(values).all():
            raise not_numbers(infinite or outputs, f"{name} that decode to NaN or infinity")
    return found
