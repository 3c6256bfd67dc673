"""Arithmetic that several families share."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from vxpipe.data.arrays import Array, read_only
from vxpipe.inference.model import Model, image_axes

STRIDE_SETS = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))

BEST_ROWS = 1024
"""How many of a detector's candidates come down from a device, unless more reach the threshold."""


def corners(centres: Array, sizes: Array) -> Array:
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=-1)


def fractions_to_corners(boxes: Array, size: tuple[int, int]) -> Array:
    """From centre and size, as fractions of the input."""
    return corners(boxes[:, :2] * size, boxes[:, 2:4] * size)


def sigmoid(logits: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))  # which cannot overflow


def softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def best_class(scores: Array, threshold: float) -> tuple[Array, Array, Array]:
    """The rows whose best score reaches `threshold`, with that score and its class."""
    best = scores.max(axis=1)
    rows = np.flatnonzero(best >= threshold)
    return rows, best[rows], scores[rows].argmax(axis=1)


def best_class_of_objects(
    objectness: Array, classes: Array, threshold: float
) -> tuple[Array, Array, Array]:
    """As `best_class`, where a score is objectness times a probability."""
    likely = np.flatnonzero(objectness >= threshold)  # that alone rules out most rows
    rows, scores, class_ids = best_class(objectness[likely, None] * classes[likely], threshold)
    return likely[rows], scores, class_ids


def prototype_masks(coefficients: Array, prototypes: Array) -> Callable[[int], Array]:
    return lambda row: np.tensordot(coefficients[row], prototypes, 1)


@lru_cache(32)
def cells(size: tuple[int, int], strides: tuple[int, ...]) -> Array:
    """Column, row and stride of each cell of each level, for an input of `size`."""
    levels = []
    for stride in strides:
        rows, columns = np.indices((-(-size[1] // stride), -(-size[0] // stride)))
        levels.append(np.c_[columns.ravel(), rows.ravel(), np.full(rows.size, stride)])
    return read_only(np.concatenate(levels).astype(np.float32))


def strides_for(size: tuple[int, int], count: float) -> tuple[int, ...] | None:
    """The levels that give an input of `size` so many cells."""
    for strides in STRIDE_SETS:
        if sum(-(-size[0] // stride) * -(-size[1] // stride) for stride in strides) == count:
            return strides
    return None


def may_be_cells(model: Model, count: int | None, per_cell: int = 1) -> bool:
    """Whether an axis of `count` can run over the cells of the model's input."""
    axes = image_axes(model)
    if count is None or axes.width is None or axes.height is None:
        return True
    return strides_for((axes.width, axes.height), count / per_cell) is not None
