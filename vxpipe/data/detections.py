"""Objects in a frame, as parallel arrays."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from vxpipe.data.arrays import Array
from vxpipe.data.masks import Masks
from vxpipe.data.predictions import Predictions, class_names, column
from vxpipe.errors import Mismatch, show


class Detections(Predictions):
    """Objects in a frame; zero rows when there are none. All positions are in source pixels.

    Attributes:
        boxes: `(N, 4)` as x1, y1, x2, y2.
        scores: 1 if not given.
        class_ids: 0 if not given.
        track_ids: None until something tracks them.
        keypoints: `(N, K, 3)` as x, y and score; or None.
        polygons: `(N, corners, 2)`, for rotated boxes; or None.
        masks: `(N, height, width)` booleans; or None.
        attributes: By name, a list with a value for each row.
        source_size: The frame's width and height, if they are known.
    """

    _columns = (*Predictions._columns, "boxes", "track_ids", "keypoints", "polygons", "_origins")

    _origins: Array | None = None
    """On the frame where a track is confirmed, the box where it was first seen; else NaN."""

    def __init__(
        self,
        *,
        boxes: ArrayLike = (),
        scores: ArrayLike | None = None,
        class_ids: ArrayLike | None = None,
        track_ids: ArrayLike | None = None,
        names: Sequence[str] | Mapping[int, str] | None = None,
        keypoints: ArrayLike | None = None,
        polygons: ArrayLike | None = None,
        masks: Masks | ArrayLike | None = None,
        attributes: Mapping[str, Sequence[Any]] | None = None,
        source_size: Sequence[int] | None = None,
    ) -> None:
        self.boxes = column("boxes", boxes, np.float32, (None, 4))
        rows = len(self.boxes)

        def optional(name: str, given: ArrayLike | None, dtype: type, *shape: int | None) -> Any:
            return None if given is None else column(name, given, dtype, (rows, *shape))

        self.scores = optional("scores", np.ones(rows) if scores is None else scores, np.float32)
        self.class_ids = optional(
            "class_ids", np.zeros(rows) if class_ids is None else class_ids, np.int64
        )
        self.track_ids: Array | None = optional("track_ids", track_ids, np.int64)
        self.keypoints: Array | None = optional("keypoints", keypoints, np.float32, None, 3)
        self.polygons: Array | None = optional("polygons", polygons, np.float32, None, 2)
        self.masks = None if masks is None else Masks._of(masks)
        self.attributes = {name: list(values) for name, values in (attributes or {}).items()}
        for name, values in (("masks", self.masks), *self.attributes.items()):
            if values is not None and len(values) != rows:
                raise Mismatch(f"one for each of {rows} boxes", len(values), about=name)
        self.names = None if names is None else class_names(names)
        self.source_size = None if source_size is None else _size(source_size)

    def copy(self) -> Self:
        copied = super().copy()
        copied.attributes = {name: _each(v, "copy") for name, v in self.attributes.items()}
        return copied

    def to_list(self) -> list[dict[str, Any]]:
        """The rows as they appear in JSON lines."""
        from vxpipe.data.json_form import attribute_json  # which needs this class

        columns: dict[str, Sequence[Any]] = {
            "box": _rounded(self.boxes),
            "score": [round(score, 6) for score in self.scores.tolist()],
            "class_id": self.class_ids.tolist(),
            "label": self.labels,
        }
        if self.track_ids is not None:
            columns["track_id"] = self.track_ids.tolist()
        if self.keypoints is not None:
            points = self.keypoints.astype(np.float64).round(4)
            points[..., :2] = points[..., :2].round(2)
            columns["keypoints"] = points.tolist()
        if self.polygons is not None:
            columns["polygon"] = _rounded(self.polygons)
        if self.masks is not None:
            columns["mask"] = self.masks._run_lengths()
        if self.attributes:
            columns["attributes"] = [
                attribute_json({name: values[row] for name, values in self.attributes.items()})
                for row in range(len(self))
            ]
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _select(self, rows: Array) -> Self:
        selected = super()._select(rows)
        selected.masks = None if self.masks is None else self.masks[rows]
        selected.attributes = {
            name: [v[row] for row in rows] for name, v in self.attributes.items()
        }
        return selected

    def _shared(self) -> Self:
        twin = super()._shared()
        twin.attributes = {name: _each(v, "_shared") for name, v in self.attributes.items()}
        return twin

    def _with(self, **changes: Any) -> Self:
        """The same rows with some fields replaced. The others share their memory."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def _with_attribute(self, name: str, values: Sequence[Any]) -> Self:
        return self._with(attributes=self.attributes | {name: list(values)})


def _each(value: Any, method: str) -> Any:
    """`value` with `method` applied to whatever in it has that."""
    if type(value) is list:
        return [_each(item, method) for item in value]
    if type(value) is dict:
        return {key: _each(item, method) for key, item in value.items()}
    change: Callable[[], Any] = getattr(value, method, lambda: value)
    return change()


def _rounded(positions: Array) -> list[Any]:
    return list(positions.astype(np.float64).round(2).tolist())


def _size(given: Sequence[int]) -> tuple[int, int]:
    width, height = column("source_size", given, np.int64, (2,)).tolist()
    if min(width, height) < 1:
        raise Mismatch("a width and a height", show(given), about="source_size")
    return width, height
