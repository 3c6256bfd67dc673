"""Memory that kernels write to again on the next frame, in place of asking the system for more."""

from __future__ import annotations

import math
import threading
import weakref
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import DTypeLike

from vxpipe.data.arrays import Array

_SMALL = 1 << 15
"""Elements. The allocator has this much at hand."""


class _Offer(threading.local):
    current: tuple[Buffers, Iterator[int | None]] | None = None


class _Blocks(threading.local):
    def __init__(self) -> None:
        self.blocks: dict[int, tuple[Array, weakref.ref[Array]]] = {}


_offer = _Offer()


class Buffers:
    """Numbered blocks, a set for each thread.

    A block is lent again only when no view of it is left, so a value that an op or a caller keeps
    longer than was planned is never overwritten.
    """

    def __init__(self) -> None:
        self._own = _Blocks()

    def offer(self, numbers: Sequence[int | None]) -> None:
        """On this thread `output_array` now gives out these blocks, in order, and no others."""
        _offer.current = self, iter(numbers)

    @staticmethod
    def withdraw() -> None:
        _offer.current = None

    def lend(self, number: int, size: int) -> Array:
        block, loan = self._own.blocks.get(number, (None, None))
        if block is None or (loan and loan() is not None) or not size <= len(block) <= 8 * size:
            block = np.empty(size, np.uint8)
        # Through a memoryview, NumPy makes this array, not the block, the base of all its views.
        lent = np.frombuffer(block.data, np.uint8, size)
        self._own.blocks[number] = block, weakref.ref(lent)
        return lent


def output_array(shape: Sequence[int], dtype: DTypeLike) -> Array:
    """As `np.empty`, for a kernel's next output."""
    if (offer := _offer.current) and (number := next(offer[1], None)) is not None:
        count = math.prod(shape)
        if count >= _SMALL:
            lent = offer[0].lend(number, count * np.dtype(dtype).itemsize)
            return lent.view(dtype).reshape(shape)
    return np.empty(shape, dtype)
