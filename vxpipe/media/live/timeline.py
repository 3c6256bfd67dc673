"""Time for a live stream, which only goes forward, whatever its timestamps do."""

from __future__ import annotations

from time import perf_counter

from vxpipe.media.frame import Arrival, Link

_MIN_STEP = 0.0001
_MAX_LATENESS = 0.25


class Timeline:
    """Timestamps give the steps while they are believable. Otherwise, arrivals do."""

    def __init__(self) -> None:
        self._time: float | None = None
        self._stamp: float | None = None
        self._is_continued = False
        self._arrived = 0.0

    def restart(self) -> None:
        """The next timestamp is of another connection."""
        self._stamp, self._is_continued = None, False

    def advance(
        self, stamp: float | None, arrival: Arrival, leeway: float, interval: float | None
    ) -> float:
        """A step is believed up to `leeway` seconds longer than the wait for its frame.

        `interval` stands in for the wait where arrivals say nothing, as in a burst.
        """
        waited, self._arrived = arrival.counter - self._arrived, arrival.counter
        step = 0.0 if stamp is None or self._stamp is None else stamp - self._stamp
        if not _MIN_STEP <= step <= waited + leeway:
            step = interval if interval and self._is_continued else max(waited, _MIN_STEP)
        self._time, self._stamp = 0.0 if self._time is None else self._time + step, stamp
        self._is_continued = True
        return self._time


class Pacer:
    """Spreads out frames that come in bursts, as HLS's do, so that they are not dropped."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._origin = -float("inf")

    def release(self, time: float) -> Arrival:
        self._origin = max(self._origin, perf_counter() - time - _MAX_LATENESS)
        self._link.stopping.wait(max(0, self._origin + time - perf_counter()))
        return Arrival.now()
