"""Non-maximum suppression."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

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


def suppress_rotated(polygons: Array, groups: Array | None, iou: float, limit: int) -> Array:
    """As `suppress`, for rectangles by their corners, in the way that Ultralytics does it.

    Overlap is ProbIoU, and a box that was dropped still drops the worse ones under it.
    """
    x, y, xx, yy, _ = figures = gaussians(polygons)
    # The Bhattacharyya distance is at least the centres' squared distance over four times the
    # traces' sum. That rules out most pairs at a small part of the cost.
    farthest = -math.log(max(iou * (2 - iou), 1e-300))
    reach = 4 * farthest * (xx + yy)
    kept: list[int] = []
    for start in range(0, len(polygons), _BLOCK):
        block = np.arange(start, min(start + _BLOCK, len(polygons)))[:, None]
        end = block[-1, 0]
        is_rival = np.arange(end) < block
        if iou > 0:
            apart = (x[block] - x[:end]) ** 2 + (y[block] - y[:end]) ** 2
            is_rival &= apart <= reach[block] + reach[:end]
        if groups is not None:
            is_rival &= groups[block] == groups[:end]
        rows, better = np.nonzero(is_rival)
        rows += start
        these, those = ([figure[side] for figure in figures] for side in (rows, better))
        under = rows[gaussian_overlap(these, those) >= iou]
        kept += np.setdiff1d(block, under).tolist()
        if len(kept) >= limit:
            break
    return np.array(kept[:limit], np.intp)


def gaussians(polygons: Any) -> list[Any]:
    """Each rectangle's centre x and y, and its covariances xx, yy and xy. It takes symbols too."""
    polygons = polygons.astype(np.float64)
    centres = [polygons[..., axis].sum(axis=1) / 4 for axis in (0, 1)]
    x, y = (polygons[..., axis] - centres[axis][:, None] for axis in (0, 1))
    # The covariance of a filled rectangle is a third of its corners'.
    return [*centres, *(product.sum(axis=1) / 12 for product in (x * x, y * y, x * y))]


def gaussian_overlap(these: Sequence[Any], those: Sequence[Any]) -> Any:
    """One less the Hellinger distance of each pair of `gaussians`."""

    def determinant(xx: Any, yy: Any, xy: Any) -> Any:
        return np.maximum(xx * yy - xy * xy, 1e-12)

    dx, dy = these[0] - those[0], these[1] - those[1]
    xx, yy, xy = ((a + b) / 2 for a, b in zip(these[2:], those[2:], strict=True))
    apart, joint = yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy, determinant(xx, yy, xy)
    alone = np.sqrt(determinant(*these[2:])) * np.sqrt(determinant(*those[2:]))
    bhattacharyya = apart / joint / 8 + np.log(joint / alone) / 2
    return 1 - np.sqrt(1 - np.exp(-np.maximum(bhattacharyya, 0)))
