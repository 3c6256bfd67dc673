"""What can be done with a value of any kind: share it, hand it over, turn it into JSON."""

from __future__ import annotations

import copy
import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.data.detections import Detections
from vxpipe.data.features import Keypoints, Points
from vxpipe.data.formats import FORMATS
from vxpipe.data.geometry import Geometry
from vxpipe.data.image import Image
from vxpipe.data.predictions import Classes, Predictions
from vxpipe.data.pyramid import Pyramid
from vxpipe.data.tensor import Tensor
from vxpipe.errors import Mismatch

_Sharable = Image | Tensor | Predictions | Pyramid


def shared(value: Any) -> Any:
    """`value` as ops receive it: the same memory, read-only."""
    if type(value) is Image or isinstance(value, _Sharable):
        return value._shared()
    return list(map(shared, value)) if _is_array_of_values(value) else value


def owned(value: Any) -> Any:
    """`value` as a caller receives it: copied if its memory is a decoder's or another value's."""
    if isinstance(value, Image):
        for plane in value._planes:
            if not plane.flags.writeable:
                return value.copy()
        return value
    if isinstance(value, Tensor):
        return value if value.numpy().flags.writeable else value.copy()
    if isinstance(value, Pyramid) or _is_array_of_values(value):
        return type(value)(map(owned, value))
    return value.copy() if isinstance(value, Predictions) else value


def snapshot(value: Any) -> Any:
    """A copy of a value whose maker may go on to change it."""
    if isinstance(value, _Sharable):
        return value.copy()
    return list(map(snapshot, value)) if _is_array_of_values(value) else copy.deepcopy(value)


def _is_array_of_values(value: Any) -> bool:
    return type(value) is list and any(isinstance(item, _Sharable) for item in value)


def inheriting(value: Any, inputs: Sequence[Any]) -> Any:
    """`value`, with what it does not know of its source frame taken from what it was made of."""
    if isinstance(value, Image):
        for given in inputs:
            if isinstance(given, Image) and given._geometry is not None:
                return value._inheriting(given)
    if isinstance(value, Detections) and value.source_size is None:
        for given in inputs:
            known = given.geometry if isinstance(given, Image | Tensor) else given
            if isinstance(known, Geometry | Detections) and known.source_size is not None:
                return value._with(source_size=known.source_size)
    return value


def as_array(value: Any) -> Array:
    """The numbers of a tensor or scalar, or the pixels of an image: RGB unless it is grey."""
    if isinstance(value, Image) and FORMATS[value.format].model != "gray":
        return value.numpy("rgb")
    return np.asarray(value)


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
