"""Arithmetic on `(N, 4)` arrays of x1, y1, x2, y2."""

from __future__ import annotations

import numpy as np

from vxpipe.data.arrays import Array


def has_area(boxes: Array) -> Array:
    """Which boxes are finite, and neither empty nor inside out."""
    return np.asarray((boxes[:, 2:] > boxes[:, :2]).all(axis=1) & np.isfinite(boxes).all(axis=1))


def areas(boxes: Array) -> Array:
    return np.asarray((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))


def grown(boxes: Array, margin: float) -> Array:
    """Boxes with `margin` times their width and height added on each side."""
    spare = (boxes[:, 2:] - boxes[:, :2]) * margin
    return np.concatenate([boxes[:, :2] - spare, boxes[:, 2:] + spare], axis=1)


def shared_areas(rows: Array, columns: Array) -> Array:
    widths, heights = (
        np.minimum(rows[:, None, axis + 2], columns[:, axis + 2])
        - np.maximum(rows[:, None, axis], columns[:, axis])
        for axis in (0, 1)
    )
    return np.asarray(np.maximum(widths, 0) * np.maximum(heights, 0))


def pairwise_iou(rows: Array, columns: Array) -> Array:
    shared = shared_areas(rows, columns)
    return np.asarray(shared / np.maximum(areas(rows)[:, None] + areas(columns) - shared, 1e-12))
