"""What counting gives: things that happened on one frame, and running totals."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from vxpipe.data.arrays import Array


class Events(list[dict[str, Any]]):
    """What happened on this frame. Unlike other values, events are never carried over."""


class Totals(dict[str, Any]):
    """Counts since the stream began, which also know where they were taken, for `draw`."""

    def __init__(
        self, counts: Mapping[str, Any], outline: Array | None, shown: tuple[str, ...]
    ) -> None:
        super().__init__(counts)
        self._outline = outline
        """A line's two points or a zone's corners, in source pixels."""
        self._shown = shown
        """The keys to put in the picture."""
