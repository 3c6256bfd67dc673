"""Accounts for the parts of a video file that could not be read."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av

_MATROSKA_OVERHEAD = 128
"""More bytes than the headers between two blocks take."""
_PARSER_DELAY = 3
"""FFmpeg flags a packet as cut up to this many packets before the gap."""


@dataclass
class Tally:
    """How often something happened, and between which times."""

    count: int = 0
    first: float = 0.0
    last: float = 0.0

    def add(self, time: float) -> None:
        self.first, self.last = self.first if self.count else time, time
        self.count += 1

    def describe(self, noun: str, fate: str) -> str:
        when = f"between {self.first:.2f} s and" if self.first != self.last else "near"
        what = f"{self.count} {noun}{'s' if self.count > 1 else ''} {fate}"
        return f"{what} {when} {self.last:.2f} s" if self.count else ""


class DamageLog:
    """As text, what was lost; empty if nothing was."""

    def __init__(
        self, container: av.container.InputContainer, stream: av.VideoStream, interval: Fraction
    ) -> None:
        self.failed = Tally()
        self.concealed = Tally()
        self.ending = ""
        self._skipped = Tally()
        self._container = container
        self._stream = stream
        self._format = container.format.name.partition(",")[0]
        self._interval = float(interval)
        self._packets = 0
        self._earliest = self._latest = 0.0
        self._video_latest = 0.0
        self._next_byte: int | None = None
        self._unread_bytes = 0
        self._cut_until = -1

    def see(self, packet: av.Packet[Any], now: float) -> None:
        """Take note of a packet of any stream: a stated length is that of the longest."""
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is None or packet.time_base is None:
            return
        start = float(stamp * packet.time_base)
        end = start + float((packet.duration or 0) * packet.time_base)
        self._earliest, self._latest = min(self._earliest, start), max(self._latest, end)
        if packet.pos is not None:
            self._unread_bytes += packet.pos - (self._next_byte or packet.pos)
            self._next_byte = packet.pos + packet.size
        if packet.stream_index != self._stream.index:
            return
        if (
            self._format == "mpegts" and packet.dts is not None
        ):  # no reordering to mistake for a gap
            start = float(packet.dts * packet.time_base)
        # Joined MPEG-TS segments are flagged as cut too, so the times must show a gap as well.
        has_gap = self._packets > 0 and start - self._video_latest > 1.5 * self._interval
        if has_gap and (self._packets <= self._cut_until or self._matroska_skipped_bytes()):
            self._skipped.add(now)
        if packet.is_corrupt:
            self._cut_until = self._packets + _PARSER_DELAY
        self._packets += 1
        self._video_latest, self._unread_bytes = max(start, self._video_latest), 0

    def see_end(self) -> None:
        """Compare what was read with the header's length, where that can be trusted."""
        if (
            self._format not in ("mov", "matroska", "avi")
            or 0 < self._stream.frames <= self._packets
        ):
            return
        stated = (self._container.duration or 0) / av.time_base
        if self._format == "avi":  # FFmpeg shortens a cut file's duration, but not its count
            stated = float(self._stream.frames * (self._stream.time_base or 0))
        # Audio starts before zero by its encoder's delay, and the stated length includes that.
        if stated - (self._latest - self._earliest) > 1.5 * self._interval:
            self.ending = f"it ends at {self._latest:.2f} s of a stated {stated:.2f} s"

    def _matroska_skipped_bytes(self) -> bool:
        """FFmpeg hunts for the next cluster, and says so only in a log that PyAV keeps shut."""
        has_alpha = "alpha_mode" in map(str.lower, self._stream.metadata)  # stored between blocks
        is_watched = self._format == "matroska" and not has_alpha
        return is_watched and self._unread_bytes > _MATROSKA_OVERHEAD

    def __str__(self) -> str:
        losses = [
            self.failed.describe("frame", "lost"),
            self._skipped.describe("run", "of frames lost"),
            self.concealed.describe("frame", "decoded with errors"),
            self.ending,
        ]
        return "; ".join(filter(None, losses))
