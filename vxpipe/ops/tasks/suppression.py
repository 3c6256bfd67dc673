"""Non-maximum suppression."""

from __future__ import annotations

import numpy as np

from vxpipe.data.arrays import Array


def suppress(boxes: Array, groups: Array | None, iou: float, limit: int) -> Array:
    """Indices of the boxes, given best first, that no better box of their group overlaps.

    Overlap means an IoU above `iou`. It stops at `limit`, which bounds the work too.
    """
    areas = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)
    remaining = np.arange(len(boxes))
    kept: list[int] = []
    while len(remaining) and len(kept) < limit:
        best, others = remaining[0], remaining[1:]
        kept.append(best)
        sides = np.minimum(boxes[best, 2:], boxes[others, 2:])
        sides -= np.maximum(boxes[best, :2], boxes[others, :2])
        shared = np.maximum(sides, 0).prod(axis=1)
        overlaps = shared > iou * (areas[best] + areas[others] - shared)
        if groups is not None:
            overlaps &= groups[others] == groups[best]
        remaining = others[~overlaps]
    return np.array(kept, np.intp)
