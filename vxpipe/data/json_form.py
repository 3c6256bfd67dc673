"""Values as JSON holds them."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from vxpipe.data.detections import Detections
from vxpipe.data.features import Keypoints, Points
from vxpipe.data.image import Image
from vxpipe.data.predictions import Classes
from vxpipe.data.tensor import Tensor
from vxpipe.errors import Mismatch


def to_json(value: Any) -> Any:
    """`value` in JSON's own types. NaN and infinity, which JSON lacks, become null."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Classes | Detections | Keypoints | Points):
        return to_json(value.to_list())
    if isinstance(value, Mapping):
        return {str(key): to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if isinstance(value, Tensor | np.ndarray | np.generic):
        array = np.asarray(value)
        is_plain = array.dtype.kind in "biuU" or (
            array.dtype.kind == "f" and np.isfinite(array).all()
        )
        return array.tolist() if is_plain else to_json(array.tolist())
    if dataclasses.is_dataclass(value):
        return {f.name: to_json(getattr(value, f.name)) for f in dataclasses.fields(value)}
    raise Mismatch("a value that JSON can hold", type(value).__name__)


def attribute_json(value: Any) -> Any:
    """As `to_json`, but the pictures that a cascade attached are left out."""
    if isinstance(value, Mapping):
        return {str(k): attribute_json(v) for k, v in value.items() if not isinstance(v, Image)}
    return to_json(value)
