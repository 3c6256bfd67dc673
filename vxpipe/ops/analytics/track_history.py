"""What counting on lines and in zones have in common."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from annotated_types import Ge, Le

from vxpipe.data.arrays import Array
from vxpipe.data.boxes import has_area
from vxpipe.data.detections import Detections
from vxpipe.ops.places import Place

Anchor: TypeAlias = Literal["center", "bottom", "top"]
Margin: TypeAlias = Annotated[float, Ge(0), Le(10)]


_HEIGHT_OF_ANCHOR = {"top": 0.0, "center": 0.5, "bottom": 1.0}

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sighting:
    row: int
    track_id: int
    class_id: int
    label: str | None
    point: Array
    """The one point that stands for the object."""
    size: float
    first_point: Array
    """Where it was first seen, if its track is confirmed only now; otherwise `point`."""


def sightings(objects: Detections, anchor: Anchor) -> Iterator[Sighting]:
    labels = objects.labels
    for row in np.flatnonzero(has_area(objects.boxes)).tolist():
        x1, y1, x2, y2 = objects.boxes[row].tolist()
        point = first_point = anchor_of(objects.boxes[row], anchor)
        if objects.first_boxes is not None and np.isfinite(objects.first_boxes[row, 0]):
            first_point = anchor_of(objects.first_boxes[row], anchor)
        yield Sighting(
            row,
            -1 if objects.track_ids is None else int(objects.track_ids[row]),
            int(objects.class_ids[row]),
            labels[row],
            point,
            ((x2 - x1) * (y2 - y1)) ** 0.5,
            first_point,
        )


def anchor_of(box: Array, anchor: Anchor) -> Array:
    x1, y1, x2, y2 = box.tolist()
    return np.array([(x1 + x2) / 2, y1 + (y2 - y1) * _HEIGHT_OF_ANCHOR[anchor]])


def outline_in(objects: Detections, place: Place) -> Array | None:
    """A line or zone in pixels. None if the frame's size is unknown, and nothing is in it."""
    size = objects.source_size
    if size is None and place.is_relative and not len(objects):
        return None
    points = place.pixels(size)
    if size is not None and ((points.min(axis=0) > size) | (points.max(axis=0) < 0)).any():
        _warn_once(str(place.points.tolist()), size)
    return points


@lru_cache(64)
def _warn_once(points: str, size: tuple[int, int]) -> None:
    _log.warning("%s lies outside the %dx%d frame, so nothing is counted there", points, *size)


@dataclass
class ClassVotes:
    """A track's class is the one that it had most often, so that one odd frame cannot miscount."""

    _votes: Counter[tuple[int, str | None]] = field(default_factory=Counter)

    def add(self, seen: Sighting) -> None:
        self._votes[seen.class_id, seen.label] += 1

    def event(self, track_id: int) -> dict[str, Any]:
        """The fields that every event has."""
        class_id, label = self._votes.most_common(1)[0][0]
        return {"track_id": track_id, "class_id": class_id, "label": label}


def class_key(class_id: int, label: str | None) -> str:
    return str(class_id) if label is None else label
