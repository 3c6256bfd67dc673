"""Non-maximum suppression."""

from __future__ import annotations

import math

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
    polygons = polygons.astype(np.float64)
    centres = polygons.mean(axis=1)
    offsets = polygons - centres[:, None]
    # The covariance of a filled rectangle is a third of its corners'.
    spreads = np.einsum("nki,nkj->nij", offsets, offsets) / 12
    # The Bhattacharyya distance is at least the centres' squared distance over four times the
    # traces' sum. That rules out most pairs at a small part of the cost.
    farthest = -math.log(max(iou * (2 - iou), 1e-300))
    (x, y), reach = centres.T.copy(), 4 * farthest * np.trace(spreads, axis1=1, axis2=2)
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
        under = rows[_gaussian_overlap(centres, spreads, rows, better) >= iou]
        kept += np.setdiff1d(block, under).tolist()
        if len(kept) >= limit:
            break
    return np.array(kept[:limit], np.intp)


def _gaussian_overlap(centres: Array, spreads: Array, rows: Array, columns: Array) -> Array:
    """One less the Hellinger distance of each pair."""

    def determinant(matrices: Array) -> Array:
        exact = matrices[..., 0, 0] * matrices[..., 1, 1] - matrices[..., 0, 1] ** 2
        return np.asarray(np.maximum(exact, 1e-12))

    mean = (spreads[rows] + spreads[columns]) / 2
    dx, dy = np.moveaxis(centres[rows] - centres[columns], -1, 0)
    apart = mean[..., 1, 1] * dx**2 - 2 * mean[..., 0, 1] * dx * dy + mean[..., 0, 0] * dy**2
    joint, own = determinant(mean), np.sqrt(determinant(spreads))
    bhattacharyya = apart / joint / 8 + np.log(joint / (own[rows] * own[columns])) / 2
    return np.asarray(1 - np.sqrt(1 - np.exp(-np.maximum(bhattacharyya, 0))))
