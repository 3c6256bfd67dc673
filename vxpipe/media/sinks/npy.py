"""NumPy's `.npy` files."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vxpipe.data.values import as_array
from vxpipe.errors import Mismatch
from vxpipe.media.sinks.writer import Stamp


class ArrayWriter:
    """One frame's array as it is or, if `stacked`, all frames' along a new first axis."""

    def __init__(self, path: Path, stacked: bool) -> None:
        self._file = path.open("wb")
        self._stacked = stacked
        self._count = 0
        self._first: tuple[np.dtype[Any], tuple[int, ...]] | None = None

    def write(self, stamp: Stamp, values: Mapping[str, Any]) -> None:
        array = as_array(next(iter(values.values())))
        if not self._stacked:
            np.save(self._file, array, allow_pickle=False)
            return
        if self._first is None:
            self._first = array.dtype, array.shape
            self._write_header(*self._first)
        dtype, shape = self._first
        if array.shape != shape or not np.can_cast(array.dtype, dtype):
            raise Mismatch(
                f"{dtype} {list(shape)} in every frame",
                f"{array.dtype} {list(array.shape)}",
                "put {frame} in the file name, for a file each",
            )
        self._file.write(array.astype(dtype, copy=False).tobytes())
        self._count += 1
        self._write_header(dtype, shape)

    def close(self) -> None:
        self._file.close()

    def _write_header(self, dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
        # NumPy pads the header so that the first axis can grow in place.
        header = {"descr": dtype.str, "fortran_order": False, "shape": (self._count, *shape)}
        self._file.seek(0)
        np.lib.format.write_array_header_1_0(self._file, header)
        self._file.seek(0, 2)
