"""What can be done with a value of any kind: share it, hand it over, copy it."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.data.detections import Detections
from vxpipe.data.formats import FORMATS
from vxpipe.data.geometry import Geometry
from vxpipe.data.image import Image
from vxpipe.data.predictions import Predictions
from vxpipe.data.pyramid import Pyramid
from vxpipe.data.tensor import Tensor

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
