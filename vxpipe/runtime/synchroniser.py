"""Finds, for a frame of a graph's first input, the frame of another input that goes with it."""

from __future__ import annotations

import threading
from collections import deque
from contextlib import closing
from time import perf_counter

from vxpipe.errors import InputError
from vxpipe.media.frame import Arrival, Frame, Link
from vxpipe.media.source import Source

MAX_SKEW = 1.0
"""Seconds. A live input whose nearest frame is further off than this is away."""

_MAX_WAIT = 0.05
_RECENT_FRAMES = 8


class TimedFollower:
    """By `time`. When its source ends it holds the last frame, so that the leader loses nothing."""

    def __init__(self, name: str, source: Source, lead: Link) -> None:
        self.error: BaseException | None = None
        self._name, self._lead = name, lead
        self._frames = source.unpaced(Link(lead.stopping))
        self._current: Frame | None = None
        self._next: Frame | None = None

    def beside(self, lead: Frame) -> Frame | None:
        self._current = current = self._current or next(self._frames, None)
        if current is None:
            if self._lead.stopping.is_set():
                return None
            raise InputError(f"the source of input '{self._name}' is empty, or was used up")
        while current.time < lead.time and (following := self._peek()):
            if following.time - lead.time > lead.time - current.time:
                break
            self._current, current, self._next = following, following, None
        return current

    def close(self) -> None:
        self._frames.close()

    def _peek(self) -> Frame | None:
        try:
            self._next = self._next or next(self._frames, None)
        except InputError as error:
            self.error = error
        return self._next


class LiveFollower:
    """By arrival, as two cameras' clocks have nothing to do with each other."""

    def __init__(self, name: str, source: Source, lead: Link) -> None:
        self.error: BaseException | None = None
        self._lead, self._link = lead, Link(may_drop=True)
        self._fault = f"input '{name}' has no frame within {MAX_SKEW:g} s"
        self._recent: deque[tuple[float, Frame]] = deque(maxlen=_RECENT_FRAMES)
        self._changed = threading.Condition()
        self._has_ended = False
        self._thread = threading.Thread(
            target=self._follow, args=[source], name="vxpipe-follower", daemon=True
        )
        self._thread.start()

    def beside(self, lead: Frame) -> Frame | None:
        wanted = (lead.arrival or Arrival.now()).counter
        with self._changed:
            behind = wanted - self._recent[-1][0] if self._recent else _MAX_WAIT
            # The next frame is the nearer one only if it comes within that time.
            self._changed.wait_for(
                lambda: self._has_ended or (self._recent and self._recent[-1][0] >= wanted),
                wanted + min(behind, _MAX_WAIT) - perf_counter(),
            )
            arrived, frame = min(self._recent, key=lambda p: abs(p[0] - wanted), default=(0, None))
        if frame is not None and abs(arrived - wanted) <= MAX_SKEW:
            if self._lead.fault == self._fault:
                self._lead.fault = ""
            return frame
        if self._has_ended:
            raise self.error or StopPairing
        self._lead.fault = self._fault  # or the stream would look well while it drops everything
        return None

    def close(self) -> None:
        self._link.stopping.set()
        self._thread.join(MAX_SKEW / 2)

    def _follow(self, source: Source) -> None:
        try:
            with closing(source.frames(self._link)) as frames:
                for frame in frames:
                    with self._changed:
                        self._recent.append(((frame.arrival or Arrival.now()).counter, frame))
                        self._changed.notify()
                    if self._link.stopping.is_set():
                        break
        except BaseException as error:
            self.error = error
        self._has_ended = True


class StopPairing(Exception):
    """A live input has ended, so no later frame can have a partner."""


def follow(name: str, source: Source, lead: Link) -> TimedFollower | LiveFollower:
    waits = source.path is not None or not source.may_drop
    return (TimedFollower if waits else LiveFollower)(name, source, lead)
