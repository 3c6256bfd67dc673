"""Megvii's YOLOX."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.errors import Mismatch
from vxpipe.inference.model import Model
from vxpipe.ops.tasks.families.family import Candidates, Family, corners
from vxpipe.ops.tasks.preprocessing import image_input

_STRIDE_SETS = ((8, 16, 32), (8, 16, 32, 64))


class Yolox(Family):
    name = "yolox"
    outputs = "one output [batch, cells, 5 + classes], with a cell for each 8, 16 and 32 pixels"
    preprocessing: ClassVar[Mapping[str, Any]] = {
        "size": (640, 640),
        "fit": "pad",
        "fill": 114,
        "order": "bgr",
    }
    threshold = 0.3
    iou = 0.45

    def fits(self, model: Model) -> bool:
        shape = model.outputs[0].shape
        if len(model.outputs) != 1 or shape is None or len(shape) != 3:
            return False
        _, rows, columns = shape
        if columns is not None and columns < 6:
            return False
        axes = image_input(model)
        if rows is None or axes.width is None or axes.height is None:
            return columns is not None
        return _cells((axes.width, axes.height), rows) is not None

    def class_count(self, model: Model) -> int | None:
        columns = (model.outputs[0].shape or (None,))[-1]
        return None if columns is None else columns - 5

    def decode(
        self, outputs: Sequence[Array], size: tuple[int, int], threshold: float
    ) -> Candidates:
        (rows,) = outputs
        cells = _cells(size, len(rows))
        if cells is None:
            raise Mismatch(f"{self.outputs} of {size[0]}x{size[1]}", f"{len(rows)} cells")
        # A score is objectness times a probability, so objectness alone rules out most rows.
        index = np.flatnonzero(rows[:, 4] >= threshold)
        class_ids = rows[index, 5:].argmax(axis=1)
        scores = rows[index, 4] * rows[index, 5 + class_ids]
        passed = scores >= threshold
        index = index[passed]
        centres, sizes = rows[index, :2], rows[index, 2:4]
        if not _is_decoded(rows, size):
            strides = cells[index, 2:]
            centres, sizes = (centres + cells[index, :2]) * strides, np.exp(sizes) * strides
        return Candidates(corners(centres, sizes), scores[passed], class_ids[passed])


@lru_cache(16)
def _cells(size: tuple[int, int], count: int) -> Array | None:
    """Column, row and stride of each cell, if an input of `size` has `count` of them."""
    for strides in _STRIDE_SETS:
        levels = []
        for stride in strides:
            rows, columns = np.indices((-(-size[1] // stride), -(-size[0] // stride)))
            levels.append(np.c_[columns.ravel(), rows.ravel(), np.full(rows.size, stride)])
        if sum(map(len, levels)) == count:
            return np.concatenate(levels).astype(np.float32)
    return None


def _is_decoded(rows: Array, size: tuple[int, int]) -> bool:
    """An export with `--decode_in_inference` has the same shape, but holds pixels.

    Its centres average half the width, where raw ones are offsets of about half a cell.
    """
    return bool(rows[:, 0].mean() > size[0] / 4)
