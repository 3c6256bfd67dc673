"""What every file format's writer is given."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Protocol

from vxpipe.data.json_form import to_json
from vxpipe.errors import Error
from vxpipe.media.frame import VideoTraits

RECORD_KEYS = ("source", "frame", "time", "clock", "held")
"""The keys that JSON lines keep for themselves."""


@dataclass(frozen=True)
class Stamp:
    """Which frame a result belongs to."""

    source: str
    frame: int
    time: float
    traits: VideoTraits | None = None
    held: tuple[str, ...] | None = None
    """The outputs that are carried over from an earlier frame. None if the graph has no gate."""
    clock: float | None = None
    """When a live frame arrived, in seconds since 1970."""
    stream: int = 0
    """Its stream's place in the run."""
    emitted: tuple[str, ...] | None = None
    """For a result that follows the stream's last frame, the outputs that are new in it."""

    def record(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """One line of JSON, as a dict."""
        check_record_names(values)
        head = {"source": self.source, "frame": self.frame, "time": round(self.time, 6)}
        if self.clock is not None:
            written = datetime.fromtimestamp(self.clock, UTC).isoformat(timespec="milliseconds")
            head["clock"] = written.replace("+00:00", "Z")
        held = [name for name in self.held or () if name in values]
        line = head | {name: to_json(value) for name, value in values.items()}
        return line | {"held": held} if held else line


class Writer(Protocol):
    def write(self, stamp: Stamp, values: Mapping[str, Any]) -> None: ...

    def close(self, is_hurried: bool) -> None:
        """In a hurry, it only leaves the file whole."""


def check_record_names(values: Mapping[str, Any]) -> None:
    for name in values:
        if name in RECORD_KEYS:
            raise Error(
                f"JSON and CSV use the key '{name}' themselves",
                f"rename the output, as in `my_{name}: {{from: {name}, to: ...}}`",
            )
