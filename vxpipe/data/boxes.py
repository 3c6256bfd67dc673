"""Arithmetic on `(N, 4)` arrays of x1, y1, x2, y2."""

from __future__ import annotations

from typing import Any

import numpy as np

from vxpipe.data.arrays import Array

_BLOCK = 128


def has_area(boxes: Array) -> Array:
    """Which boxes are finite, and neither empty nor inside out."""
    return np.asarray((boxes[:, 2:] > boxes[:, :2]).all(axis=1) & np.isfinite(boxes).all(axis=1))


def areas(boxes: Array) -> Array:
    return np.asarray((boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1]))


def grown(boxes: Array, margin: float) -> Array:
    """Boxes with `margin` times their width and height added on each side."""
    spare = (boxes[:, 2:] - boxes[:, :2]) * margin
    return np.concatenate([boxes[:, :2] - spare, boxes[:, 2:] + spare], axis=1)


def corner_points(boxes: Array) -> Array:
    """`(..., 4, 2)`, clockwise from the top left."""
    return boxes[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]


def enclosing(polygons: Any) -> Array:
    """The box around each of `(..., corners, 2)`, which may be symbols."""
    return np.concatenate([np.min(polygons, axis=-2), np.max(polygons, axis=-2)], axis=-1)


def shared_areas(these: Array, those: Array) -> Array:
    """Box by box, with NumPy's broadcasting."""
    widths, heights = (
        np.minimum(these[..., axis + 2], those[..., axis + 2])
        - np.maximum(these[..., axis], those[..., axis])
        for axis in (0, 1)
    )
    return np.asarray(np.maximum(widths, 0) * np.maximum(heights, 0))


def iou(these: Array, those: Array) -> Array:
    shared = shared_areas(these, those)
    return np.asarray(shared / np.maximum(areas(these) + areas(those) - shared, 1e-12))


def pairwise_iou(rows: Array, columns: Array) -> Array:
    return iou(rows[:, None], columns)


def touching_pairs(these: Array, those: Array) -> tuple[Array, Array]:
    """The row in each of every two boxes that touch, without a table of all against all."""
    pairs = [np.empty((2, 0), np.intp)]
    from_the_left = np.argsort(these[:, 0])
    for start in range(0, len(these), _BLOCK):
        rows = from_the_left[start : start + _BLOCK]
        x1, y1, x2, y2 = these[rows].T[..., None]
        near = np.flatnonzero((those[:, 0] <= x2.max()) & (those[:, 2] >= x1.min()))
        left, top, right, bottom = those[near].T
        i, j = np.nonzero((left <= x2) & (right >= x1) & (top <= y2) & (bottom >= y1))
        pairs.append(np.stack([rows[i], near[j]]))
    ours, theirs = np.concatenate(pairs, axis=1)
    return ours, theirs
