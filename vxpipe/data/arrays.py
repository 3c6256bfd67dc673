"""Small NumPy helpers shared by the value classes."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vxpipe.errors import Mismatch, show

Array: TypeAlias = NDArray[Any]


def read_only(array: Array) -> Array:
    """A view of `array` that refuses writes. `array` itself stays as it was."""
    view = array.view()
    view.setflags(write=False)
    return view


def column(
    name: str, values: object, dtype: DTypeLike | None, shape: tuple[int | None, ...]
) -> Array:
    try:
        array = np.asarray(values, dtype)
    except (TypeError, ValueError):
        raise Mismatch("an array of numbers", show(values), about=name) from None
    if array.shape == (0,):
        array = array.reshape(0, *(size or 0 for size in shape[1:]))
    if array.ndim != len(shape) or any(
        wanted not in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
    ):
        raise Mismatch(f"shape {str(shape).replace('None', 'N')}", array.shape, about=name)
    return array


def from_dlpack(source: Any) -> Array:
    """View the memory of any DLPack producer."""
    try:
        return np.from_dlpack(source)
    except (AttributeError, BufferError, RuntimeError, TypeError, ValueError) as error:
        raise Mismatch(
            "a DLPack producer in host memory",
            f"{type(source).__name__} ({error})",
            "move it to the CPU first, for example with .cpu()",
        ) from error


def for_kernels(array: Array) -> Array:
    """Read-only, and copied if OpenCV would misread it: a column that repeats or runs backwards."""
    is_misread = array.ndim > 1 and array.strides[0] <= 0 and array.shape[1] == 1
    view = array.copy() if is_misread else array.view()
    view.setflags(write=False)
    return view
