"""Memory that kernels write to again on the next frame, in place of asking the system for more."""

from __future__ import annotations

import math
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import DTypeLike

from vxpipe.data.arrays import Array

_SMALL = 1 << 16
"""Bytes. The allocator has this much at hand."""


class _Offer(threading.local):
    buffers: Buffers | None = None
    numbers: Iterator[int | None] = iter(())


_offer = _Offer()


class Buffers(threading.local):
    """Numbered blocks, a set for each thread.

    A block is lent again only when no view of it is left, so a value that an op or a caller keeps
    longer than was planned is never overwritten.
    """

    def __init__(self) -> None:
        self._blocks: dict[int, tuple[Array, weakref.ref[Array]]] = {}

    @contextmanager
    def offering(self, numbers: Sequence[int | None]) -> Iterator[None]:
        """Meanwhile `output_array` gives out these blocks, in order."""
        _offer.buffers, _offer.numbers = self, iter(numbers)
        try:
            yield
        finally:
            _offer.buffers = None

    def _lend(self, number: int, size: int) -> Array:
        block, loan = self._blocks.get(number, (None, None))
        if block is None or (loan and loan() is not None) or not size <= len(block) <= 8 * size:
            block = np.empty(size, np.uint8)
        # Through a memoryview, NumPy makes this array, not the block, the base of all its views.
        lent = np.frombuffer(block.data, np.uint8, size)
        self._blocks[number] = block, weakref.ref(lent)
        return lent


def output_array(shape: Sequence[int], dtype: DTypeLike) -> Array:
    """As `np.empty`, for a kernel's next output."""
    if _offer.buffers is not None and (number := next(_offer.numbers, None)) is not None:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size >= _SMALL:
            return _offer.buffers._lend(number, size).view(dtype).reshape(shape)
    return np.empty(shape, dtype)
