"""Arithmetic that families share, on one picture's arrays or on the symbols of a whole batch.

On the host, rows below the threshold are dropped as early as can be. No shape of a lowered model
may depend on the picture, so there every row stays.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from vxpipe.data.arrays import Array, read_only
from vxpipe.errors import Error
from vxpipe.inference.model import Model, image_axes
from vxpipe.ops.tensor.fit import Pair
from vxpipe.ops.tensor.taps import count

STRIDE_SETS = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))


@dataclass(frozen=True)
class PrototypeMasks:
    """Each row's mask is a weighted sum of the same few maps."""

    coefficients: Any
    prototypes: Any

    def __call__(self, row: int) -> Array:
        return np.tensordot(self.coefficients[row], self.prototypes, 1)


def is_symbol(value: Any) -> bool:
    return hasattr(value, "recipe")


def reaching(scores: Any, threshold: float) -> Any:
    """An index that picks the rows whose score reaches `threshold`; of symbols, all rows."""
    return slice(None) if is_symbol(scores) else (scores >= threshold).nonzero()[0]


def either(condition: Any, if_so: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """For a condition that is one for the whole picture. The host computes only what it needs."""
    if is_symbol(condition):
        return np.where(condition, if_so(), otherwise())
    return if_so() if condition else otherwise()


def reshaped(values: Any, *sizes: int) -> Any:
    return values.reshape(0, *sizes) if is_symbol(values) else values.reshape(sizes)


def transposed(values: Any, *order: int) -> Any:
    if is_symbol(values):
        return values.transpose(0, *(axis + 1 for axis in order))
    return values.transpose(order)


def columns_in(values: Any) -> Any:
    return values.side(-1).astype(np.float32) if is_symbol(values) else values.shape[-1]


def require_fixed(*sizes: Any) -> None:
    if any(size is None or is_symbol(size) for size in sizes):
        raise Error("its model's grid is not of a fixed size, as with `trim`")


def corners(centres: Any, sizes: Any) -> Any:
    halves = sizes / 2
    return np.concatenate([centres - halves, centres + halves], axis=-1)


def in_pixels(fractions: Any, size: Pair) -> Any:
    """Four numbers a row, across and down in turn."""
    sides = [*size, *size]
    return fractions * (np.stack(sides).astype(np.float32) if any(map(is_symbol, size)) else sides)


def fractions_to_corners(boxes: Any, size: Pair) -> Any:
    """From centre and size, as fractions of the input."""
    pixels = in_pixels(boxes[..., :4], size)
    return corners(pixels[..., :2], pixels[..., 2:])


def scored(points: Any) -> Any:
    """As keypoints, for a model that is sure of them all."""
    return np.concatenate([points, points[..., :1] * 0 + 1], axis=-1)


def sigmoid(logits: Any) -> Any:
    if is_symbol(logits):
        return logits.then("Sigmoid")
    return 0.5 + 0.5 * np.tanh(logits / 2)  # which cannot overflow


def softmax(logits: Any) -> Any:
    """Spelled out, as WebGPU's own gives zeros for a row of -inf, which would hide it."""
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def best_class(scores: Any, threshold: float) -> tuple[Any, Any, Any]:
    """The rows whose best score reaches `threshold`, with that score and its class."""
    best = scores.max(axis=-1, keepdims=True)[..., 0]  # as a symbol's argmax has it, to be shared
    rows = reaching(best, threshold)
    return rows, best[rows], scores[rows].argmax(axis=-1)


def best_class_of_objects(objectness: Any, classes: Any, threshold: float) -> tuple[Any, Any, Any]:
    """As `best_class`, where a score is objectness times a probability."""
    likely = reaching(objectness, threshold)  # that alone rules out most rows
    classes = classes[likely]
    scores = objectness[likely] * classes.max(axis=-1, keepdims=True)[..., 0]
    rows = reaching(scores, threshold)
    return rows if is_symbol(scores) else likely[rows], scores[rows], classes[rows].argmax(axis=-1)


def cells(size: Pair, strides: tuple[int, ...]) -> Any:
    """Column, row and stride of each cell of each level, for an input of `size`."""
    return (_cells if any(map(is_symbol, size)) else _known_cells)(size, strides)


def _cells(size: Pair, strides: tuple[int, ...]) -> Any:
    levels = []
    for stride in strides:
        columns, rows = (count(np.ceil(side / stride)).astype(np.float32) for side in size)
        zeros = rows[:, None] * columns * 0
        level = np.stack([zeros + columns, zeros + rows[:, None], zeros + stride], axis=-1)
        levels.append(level.reshape(-1, 3))
    return np.concatenate(levels)


@lru_cache(32)
def _known_cells(size: tuple[int, int], strides: tuple[int, ...]) -> Array:
    return read_only(_cells(size, strides))


@lru_cache(32)
def strides_for(size: tuple[int, int], total: float) -> tuple[int, ...] | None:
    """The levels that give an input of `size` so many cells."""
    for strides in STRIDE_SETS:
        if sum(-(-size[0] // stride) * -(-size[1] // stride) for stride in strides) == total:
            return strides
    return None


def may_be_cells(model: Model, length: int | None, per_cell: int = 1) -> bool:
    """Whether an axis of `length` can run over the cells of the model's input."""
    axes = image_axes(model)
    if length is None or axes.width is None or axes.height is None:
        return True
    return strides_for((axes.width, axes.height), length / per_cell) is not None
