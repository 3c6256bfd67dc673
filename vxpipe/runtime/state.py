"""A stream's stateful nodes, and the turns that keep its frames in order at each of them."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from vxpipe.errors import NodeError
from vxpipe.graph.delay import recall
from vxpipe.graph.program import Step


class StreamState:
    def __init__(self, workers: threading.Semaphore | None = None) -> None:
        self.workers = workers
        """Held by each frame that is being computed, and given up while it waits its turn."""
        self.instances: dict[str, Any] = {}
        self.settings: dict[str, str] = {}
        """The parameters that each instance was made with."""
        self.waiting: set[Turn] = set()
        self.closing = ""
        """The node whose `close` was called last."""
        self._frames = 0
        self._last: dict[str, threading.Event] = {}
        self._lock = threading.Lock()

    def next_turn(self, stateful: Sequence[str]) -> Turn:
        """The next frame's place in line. It must be finished, or later frames wait for ever."""
        with self._lock:
            before, self._last = self._last, {name: threading.Event() for name in stateful}
            self._frames += 1
            return Turn(self, self._frames - 1, before, self._last)

    def close(self) -> None:
        """Call `close` on each instance that has one, even if an earlier one raises."""
        instances, self.instances, self.settings = self.instances, {}, {}
        with ExitStack() as stack:
            for name, instance in instances.items():
                stack.callback(_close, name, instance)
                stack.callback(setattr, self, "closing", name)


class Turn:
    def __init__(
        self,
        state: StreamState,
        frame: int,
        before: dict[str, threading.Event],
        done: dict[str, threading.Event],
    ) -> None:
        self.frame = frame
        self.node = ""
        """The step that the frame has got to."""
        self._state = state
        self._before = before
        self._done = done

    @contextmanager
    def at(self, step: Step, *, until_finished: bool = False) -> Iterator[Any]:
        """The stream's instance of a stateful op, once the frame before is through with it."""
        name, instances = step.feeds or step.name, self._state.instances
        self._wait(name)
        if step.feeds is None and self._state.settings.get(name) != step.bound.settings:
            _close(name, instances.pop(name, None))
            instances[name] = step.bound.new_state()
            self._state.settings[name] = step.bound.settings
        yield instances[name].feed if step.feeds else instances[name]
        if not until_finished and step.bound.op is not recall:  # whose turn lasts until it is fed
            self._done[name].set()

    def finish(self) -> None:
        """Let the next frame into the nodes that this one never passed, but not out of order."""
        for name, done in self._done.items():
            self._wait(name)
            done.set()

    def undo(self, step: Step) -> None:
        """Tell one of the framework's own ops that this frame did not get through."""
        self._state.instances[step.feeds or step.name].undo()

    def _wait(self, name: str) -> None:
        if name not in self._before or self._before[name].is_set():
            return
        workers = self._state.workers
        if workers is not None:
            workers.release()
        self._state.waiting.add(self)
        self._before[name].wait()
        self._state.waiting.remove(self)
        if workers is not None:
            workers.acquire()


def _close(name: str, instance: Any) -> None:
    try:
        if hasattr(instance, "close"):
            instance.close()
    except Exception as error:
        raise NodeError(f"node '{name}' failed to close: {error!r}") from error
