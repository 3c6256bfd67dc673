"""The median under any mask, which OpenCV has only for squares."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np

from vxpipe.data.arrays import Array

_STRIP_ROWS = 24


def masked_median(pixels: Array, mask: Array) -> Array:
    """A sorting network over shifted views of the image, with edges replicated."""
    if mask.all() and mask.shape[0] == mask.shape[1] > 1:
        return cv2.medianBlur(pixels, len(mask))
    (height, width), (y, x) = pixels.shape, np.floor_divide(mask.shape, 2).tolist()
    framed = cv2.copyMakeBorder(pixels, y, y, x, x, cv2.BORDER_REPLICATE)
    # Shifts along the flattened image are contiguous, which is several times as quick.
    stride, flat = framed.shape[1], np.append(framed, np.zeros(2 * x, framed.dtype))
    offsets, result = (np.argwhere(mask) @ (stride, 1)).tolist(), np.empty(pixels.shape, np.uint8)
    for top in range(0, height, _STRIP_ROWS):
        rows = min(_STRIP_ROWS, height - top)
        wires = [flat[top * stride + offset :][: rows * stride] for offset in offsets]
        for low, high, needs_low, needs_high in _median_network(len(wires)):
            a, b = wires[low], wires[high]
            if needs_low:
                wires[low] = np.minimum(a, b)
            if needs_high:
                wires[high] = np.maximum(a, b)
        result[top : top + rows] = wires[len(wires) // 2].reshape(rows, stride)[:, :width]
    return result


@cache
def _median_network(count: int) -> list[tuple[int, int, bool, bool]]:
    """The comparisons that the middle wire depends on, and which of their two results it needs."""
    needed, kept = {count // 2}, []
    for low, high in reversed(list(_merge_exchange(count))):
        if low in needed or high in needed:
            kept.append((low, high, low in needed, high in needed))
            needed |= {low, high}
    return kept[::-1]


def _merge_exchange(count: int) -> Iterator[tuple[int, int]]:
    """Batcher's sorting network, for any number of wires."""
    powers = [1 << bit for bit in reversed(range((count - 1).bit_length()))]
    for bit in powers:
        for distance, wanted in [
            (bit, 0),
            *((upper - bit, bit) for upper in powers if upper > bit),
        ]:
            yield from ((i, i + distance) for i in range(count - distance) if i & bit == wanted)
