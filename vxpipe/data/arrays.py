"""Small NumPy helpers shared by the value classes."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from vxpipe.errors import Mismatch

Array: TypeAlias = NDArray[Any]


def read_only(array: Array) -> Array:
    """A view of `array` that refuses writes. `array` itself stays as it was."""
    view = array.view()
    view.setflags(write=False)
    return view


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
