"""A recording in pieces that are named by the time, of which only the newest are kept."""

from __future__ import annotations

import re
import time
from pathlib import Path

from vxpipe.media.sinks.protected import ProtectedFiles
from vxpipe.media.sinks.writer import Stamp

_NAME_TIME = "%Y%m%dT%H%M%SZ"
_NAME_PATTERN = r"-\d{8}T\d{6}Z"


class Segments:
    def __init__(
        self, path: Path, seconds: float, keep: int | None, protected: ProtectedFiles
    ) -> None:
        self._path = path
        self._seconds = seconds
        self._keep = keep
        self._protected = protected
        self._starts: dict[int, float] = {}
        """For each stream in this piece, the time of its first frame."""
        self._named = 0

    def is_due(self, stamp: Stamp) -> bool:
        return (
            stamp.time - self._starts.setdefault(stamp.stream, stamp.time) >= self._seconds - 1e-6
        )

    def begin(self, stamp: Stamp) -> Path:
        """The next piece's name, which no file has. Room is made before it is written."""
        self._starts = {stamp.stream: stamp.time}
        # Files are read faster than time passes, and their pieces must still sort in order.
        self._named = int(stamp.clock or max(time.time(), self._named + 1))
        while (path := self._name()).exists():
            self._named += 1
        if self._keep:
            self._delete_all_but(self._keep - 1)
        return path

    def _name(self) -> Path:
        moment = time.strftime(_NAME_TIME, time.gmtime(self._named))
        return self._path.with_stem(f"{self._path.stem}-{moment}")

    def _delete_all_but(self, count: int) -> None:
        """Those of earlier runs count too, or every restart would leave some behind."""
        pattern = re.compile(
            re.escape(self._path.stem) + _NAME_PATTERN + re.escape(self._path.suffix)
        )
        pieces = [path for path in self._path.parent.iterdir() if pattern.fullmatch(path.name)]
        for path in sorted(pieces, reverse=True)[count:]:
            if path not in self._protected:
                path.unlink(missing_ok=True)
