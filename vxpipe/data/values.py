"""What can be done with a value of any kind. Its own methods come before the defaults here."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from vxpipe.data.arrays import Array, read_only
from vxpipe.data.image import Image
from vxpipe.data.kinds import kind_of
from vxpipe.data.pixel_formats import FORMATS


def shared(value: Any) -> Any:
    """`value` as ops receive it: the same memory, read-only."""
    if method := kind_of(type(value)).shared:
        return method(value)
    if isinstance(value, np.ndarray):
        return read_only(value)
    return _with_parts(value, shared) if _has_parts(value) else value


def owned(value: Any) -> Any:
    """`value` as a caller receives it: copied if its memory is a decoder's or another value's."""
    kind = kind_of(type(value))
    if kind.owned:
        return kind.owned(value)
    if kind.shared or (isinstance(value, np.ndarray) and not value.flags.writeable):
        return snapshot(value)
    return _with_parts(value, owned) if _has_parts(value) else value


def snapshot(value: Any) -> Any:
    """A copy of a value whose maker may go on to change it."""
    if method := kind_of(type(value)).copy:
        return method(value)
    return _with_parts(value, snapshot) if _has_parts(value) else copy.deepcopy(value)


def carried(value: Any) -> Any:
    """What stands for `value` on a later frame that brings nothing new."""
    kind = kind_of(type(value))
    return kind.empty() if kind.empty and not kind.is_held else value


def is_holdable(value: Any) -> bool:
    """Whether it may be carried over, as events may not."""
    return kind_of(type(value)).is_held


def inheriting(value: Any, inputs: Sequence[Any]) -> Any:
    """`value`, with what it does not know of its source frame taken from what it was made of."""
    method = kind_of(type(value)).inheriting
    return method(value, inputs) if method else value


def as_array(value: Any) -> Array:
    """The numbers of a tensor or scalar, or the pixels of an image: RGB unless it is grey."""
    if isinstance(value, Image) and FORMATS[value.format].model != "gray":
        return value.numpy("rgb")
    return np.asarray(value)


def _has_parts(value: Any) -> bool:
    """Whether it is a list of values of declared kinds, or a declared dataclass."""
    if type(value) is list:
        return any(kind_of(cls).is_declared for cls in set(map(type, value)))
    return kind_of(type(value)).is_declared and dataclasses.is_dataclass(value)


def _with_parts(value: Any, change: Callable[[Any], Any]) -> Any:
    if type(value) is list:
        return list(map(change, value))
    twin = copy.copy(value)
    for name in getattr(value, "__dict__", None) or [f.name for f in dataclasses.fields(value)]:
        object.__setattr__(twin, name, change(getattr(value, name)))  # it may be frozen
    return twin
