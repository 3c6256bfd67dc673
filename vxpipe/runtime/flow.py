"""Streams of frames flowing through a plan, several at a time."""

from __future__ import annotations

import atexit
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any, TypeAlias

from vxpipe.errors import Abandon, InputError
from vxpipe.media.sinks.writer import Stamp
from vxpipe.runtime.plan import Computed, Plan
from vxpipe.runtime.scheduler import Scheduler
from vxpipe.runtime.state import StreamState, Turn
from vxpipe.runtime.streams import Stream
from vxpipe.runtime.trace import Span

_MAX_FRAMES_PER_WORKER = 4


@dataclass(frozen=True)
class _Ended:
    state: StreamState
    error: InputError | None


_Task: TypeAlias = Callable[[], Computed | _Ended | None]


class Flow:
    """Streams run one after another, but their frames overlap, so a folder keeps all cores busy."""

    def __init__(
        self,
        current_plan: Callable[[], Plan],
        streams: Sequence[Stream],
        workers: int,
        max_frames: int | None = None,
        stopping: threading.Event | None = None,
    ) -> None:
        self._current_plan = current_plan
        self.abandoned = 0
        self._streams = streams
        self._max_frames = max_frames
        self._stopping = stopping or threading.Event()
        self._states: set[StreamState] = set()
        self._workers = threading.Semaphore(workers)
        # A frame that `every` skips waits for the result that it holds. Spare threads do that
        # waiting, so that the workers can go on to the next frames that have real work.
        threads = workers * min(current_plan().stride, _MAX_FRAMES_PER_WORKER)
        self._scheduler = Scheduler(self._tasks(), threads, self._stopping)

    def __iter__(self) -> Iterator[Computed | InputError]:
        """Every frame in order, and after a stream's last frame its error, if it had one."""
        atexit.register(self.close)  # for an iterator that is still held when the program ends
        for event in self._scheduler.results():
            if event is None:
                self.abandoned += 1
                continue
            if isinstance(event, Computed):
                yield event
                continue
            self._states.discard(event.state)
            event.state.close()
            if event.error is not None:
                yield event.error

    def close(self) -> None:
        atexit.unregister(self.close)
        self._scheduler.close()
        with ExitStack() as stack:
            for state in list(self._states):
                stack.callback(state.close)

    def _tasks(self) -> Generator[_Task]:
        count = 0
        for stream in self._streams:
            state, failure = StreamState(self._workers), None
            self._states.add(state)
            try:
                with closing(stream.frames()) as frames:
                    start = perf_counter()
                    for frame, values in frames:
                        reading = Span.since(start, "(read)")
                        plan = self._current_plan()
                        turn = state.next_turn(plan.stateful)
                        stamp = Stamp(stream.leader.name, turn.frame, frame.time, frame.traits)
                        yield partial(self._compute, plan, values, stamp, turn, reading)
                        start = perf_counter()
                        count += 1
                        if count == self._max_frames:
                            return
            except InputError as error:
                failure = error.with_traceback(None)  # which would keep a decoder alive
            yield partial(_Ended, state, failure)

    def _compute(
        self, plan: Plan, values: dict[str, Any], stamp: Stamp, turn: Turn, reading: Span
    ) -> Computed | None:
        with self._workers, suppress(Abandon):
            return replace(plan.run(values, stamp, turn, self._stopping), reading=reading)
        return None
