"""Non-maximum suppression."""

from __future__ import annotations

import numpy as np

from vxpipe.data.arrays import Array

_BLOCK = 128


def suppress(boxes: Array, groups: Array | None, iou: float, limit: int) -> Array:
    """Indices of the boxes, given best first, that no better box of their group overlaps.

    Overlap means an IoU above `iou`. It stops at `limit`, which bounds the work too.
    """
    x1, y1, x2, y2 = np.ascontiguousarray(boxes.T)
    areas = (x2 - x1) * (y2 - y1)
    is_alive = np.ones(len(boxes), bool)
    kept: list[int] = []
    # Blocks of rows: few NumPy calls for the usual handful, and bounded memory for thousands.
    for start in range(0, len(boxes), _BLOCK):
        rows = start + np.flatnonzero(is_alive[start : start + _BLOCK])
        block = rows[:, None]
        widths = np.minimum(x2[block], x2[start:]) - np.maximum(x1[block], x1[start:])
        heights = np.minimum(y2[block], y2[start:]) - np.maximum(y1[block], y1[start:])
        shared = np.maximum(widths, 0) * np.maximum(heights, 0)
        spares = shared <= iou * (areas[block] + areas[start:] - shared)
        if groups is not None:
            spares |= groups[block] != groups[start:]
        for row, spared in zip(rows.tolist(), spares, strict=True):
            if is_alive[row]:
                kept.append(row)
                if len(kept) == limit:
                    return np.array(kept, np.intp)
                is_alive[start:] &= spared
    return np.array(kept, np.intp)
