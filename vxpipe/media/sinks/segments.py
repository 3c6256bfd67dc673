"""A recording in pieces that are named by the time, of which only the newest are kept."""

from __future__ import annotations

import calendar
import os
import re
import time
from collections.abc import Callable
from pathlib import Path

from vxpipe.media.outage import Outage
from vxpipe.media.sinks.inputs_guard import ProtectedFiles
from vxpipe.media.sinks.layout import FileLayout
from vxpipe.media.sinks.writer import Stamp

_NAME_TIME = "%Y%m%dT%H%M%SZ"
_NAME_PATTERN = r"-([12]\d{3})(0[1-9]|1[0-2])(\d\d)T(\d\d)(\d\d)(\d\d)Z"


def unused_name(place: str, ending: str, exists: Callable[[str], bool]) -> str:
    """`place` or, if an earlier run has written that, the same with the time, as a segment has."""
    (stem, suffix), moment = _split(place, ending), time.time()
    while exists(place):
        place = f"{stem}-{time.strftime(_NAME_TIME, time.gmtime(moment))}{suffix}"
        moment += 1
    return place


class Segments:
    def __init__(self, path: Path, layout: FileLayout, protected: ProtectedFiles) -> None:
        self._path = path
        self._stem, self._suffix = _split(path.name, layout.ending)
        self._seconds, self._keep = layout.segment, layout.keep
        self._protected = protected
        self._outage = Outage(str(path.parent))
        self._starts: dict[int, float] = {}
        """For each stream in this piece, the time of its first frame."""

    def is_due(self, stamp: Stamp) -> bool:
        return (
            stamp.time - self._starts.setdefault(stamp.stream, stamp.time) >= self._seconds - 1e-6
        )

    def begin(self, stamp: Stamp) -> Path:
        """The next piece's name. Room is made before it is written."""
        self._starts = {stamp.stream: stamp.time}
        pieces = self._pieces()
        # After every piece there is, or a clock that is set back would have the newest deleted.
        newest = max(pieces.values(), default=0)
        moment = time.gmtime(max(stamp.clock or time.time(), newest + 1))
        for path in sorted(pieces, reverse=True)[self._keep - 1 :] if self._keep else ():
            if path not in self._protected:
                self._delete(path)
        name = f"{self._stem}-{time.strftime(_NAME_TIME, moment)}{self._suffix}"
        return self._path.with_name(name)

    def _delete(self, path: Path) -> None:
        """Windows refuses while a player has it open, which must not end the recording."""
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            self._outage.say(f"cannot delete {path.name} yet: {error.strerror}")

    def _pieces(self) -> dict[Path, int]:
        """With their times. Earlier runs' count too, or each restart would leave some behind."""
        pattern = re.compile(re.escape(self._stem) + _NAME_PATTERN + re.escape(self._suffix))
        matches = filter(None, map(pattern.fullmatch, os.listdir(self._path.parent)))
        return {
            self._path.with_name(match[0]): calendar.timegm(tuple(map(int, match.groups())))
            for match in matches
        }


def _split(name: str, ending: str) -> tuple[str, str]:
    """An ending may have several parts, as `.jsonl.gz` has, and be written in capitals."""
    return name[: -len(ending)], name[-len(ending) :]
