"""A bounded queue in front of a server, which never holds a live stream up."""

from __future__ import annotations

import threading
from collections import deque
from time import perf_counter
from typing import Generic, Protocol, TypeVar

from vxpipe.media.outage import Outage
from vxpipe.media.sinks.sink import Deliveries, Run, Sink
from vxpipe.media.sinks.writer import Stamp
from vxpipe.secrets import redact

T = TypeVar("T")
T_contra = TypeVar("T_contra", contravariant=True)

QUEUE = 10_000
TIMEOUT = 5.0
_PATIENCE_SECONDS = 20.0
"""A server that has taken nothing for so long is not waited for. It outlasts a restart."""
_BACKLOG = 64
"""Of sources that can wait. It is short, as live streams queue behind it and a signal cuts it."""
_POLL_SECONDS = 0.05


class Undelivered(Exception):
    """It may work later."""


class Refused(Undelivered):
    """The server will never take this item."""


class Courier(Protocol[T_contra]):
    def connect(self) -> None:
        """Called before the first item is there, so that a wrong address shows at once."""

    def send(self, item: T_contra) -> None: ...

    def close(self) -> None:
        """May be called while `send` waits on another thread."""


class Outbox(Generic[T]):
    """Items go out in order. When it is full, a live item pushes the oldest out."""

    def __init__(self, name: str, courier: Courier[T], size: int, *, retries: bool) -> None:
        self._courier = courier
        self._size = size
        self._retries = retries
        self._outage = Outage(name)
        self._items: deque[T] = deque()
        self._changed = threading.Condition()
        self._is_sending = self._is_closed = False
        self._sent = self._lost = 0
        self._fault = ""
        self._progress = perf_counter()
        self._thread = threading.Thread(target=self._serve, name="vxpipe-outbox", daemon=True)
        self._thread.start()

    @property
    def deliveries(self) -> Deliveries:
        with self._changed:
            waiting = len(self._items) + self._is_sending
            return Deliveries(self._sent, self._lost, waiting, self._fault)

    def wait_for_room(self, run: Run) -> None:
        with self._changed:
            while len(self._items) >= min(_BACKLOG, (self._size + 1) // 2):
                if self._is_stalled or run.stopping.is_set():
                    return
                self._changed.wait(_POLL_SECONDS)

    def put(self, item: T, *, has_waited: bool) -> None:
        """What has waited for room is let in: that is no more than the frames in flight."""
        with self._changed:
            if not (self._items or self._is_sending or (self._fault and not self._retries)):
                self._progress = perf_counter()
            while len(self._items) >= self._size and (self._is_stalled or not has_waited):
                self._items.popleft()
                self._lost += 1
            self._items.append(item)
            self._changed.notify_all()

    def close(self, run: Run) -> None:
        """Go on for as long as items get through or, in a run that was stopped, for a moment."""
        with self._changed:
            while (self._items or self._is_sending) and not self._is_stalled:
                if run.stopping.is_set() and perf_counter() > run.deadline:
                    break
                self._changed.wait(_POLL_SECONDS)
            self._lost += len(self._items) + self._is_sending
            self._items.clear()
            self._is_sending, self._is_closed = False, True
            self._changed.notify_all()
        self._courier.close()
        self._thread.join(_POLL_SECONDS)

    @property
    def _is_stalled(self) -> bool:
        return perf_counter() - self._progress > _PATIENCE_SECONDS

    def _serve(self) -> None:
        try:
            self._courier.connect()
        except Undelivered as error:
            self._fail(error)
        while (item := self._take()) is not None:
            while not self._deliver(item):
                pass
        self._courier.close()  # it may have connected since it was closed

    def _take(self) -> T | None:
        with self._changed:
            self._changed.wait_for(lambda: self._items or self._is_closed)
            self._is_sending = not self._is_closed
            return None if self._is_closed else self._items.popleft()

    def _deliver(self, item: T) -> bool:
        """False if it is to be tried again."""
        try:
            self._courier.send(item)
        except Undelivered as error:
            if self._retries and not isinstance(error, Refused):
                self._fail(error)
                return self._is_closed
            self._settle(error)
            self._fail(error)
        else:
            self._fault = ""
            self._outage.worked()
            self._settle(None)
        return True

    def _settle(self, error: Undelivered | None) -> None:
        is_sent = error is None
        with self._changed:
            if is_sent or isinstance(error, Refused):
                self._progress = perf_counter()
            if not self._is_closed:  # or it has been counted as lost
                self._sent, self._lost = self._sent + is_sent, self._lost + (not is_sent)
                self._is_sending = False
                self._changed.notify_all()

    def _fail(self, error: Undelivered) -> None:
        if self._is_closed:
            return
        self._fault = redact(str(error))
        if isinstance(error, Refused):
            self._outage.say(f"{self._fault}; what it refuses is lost, and counted")
            return
        seconds = self._outage.failed(self._fault)
        with self._changed:
            self._changed.wait_for(lambda: self._is_closed, seconds)


class QueuedSink(Sink, Generic[T]):
    """All its streams share one outbox, which tries again until the server takes an item."""

    def __init__(self, uri: str, courier: Courier[T], size: int) -> None:
        super().__init__(uri)
        self._courier, self._size = courier, size
        self._outbox: Outbox[T] | None = None

    @property
    def deliveries(self) -> Deliveries | None:
        return self._outbox.deliveries if self._outbox else None

    def start(self, run: Run) -> None:
        super().start(run)
        self._outbox = Outbox(self.label, self._courier, self._size, retries=True)

    def wait_for_room(self, stream: int) -> None:
        if self._outbox:
            self._outbox.wait_for_room(self._run)

    def close(self) -> None:
        if self._outbox:
            self._outbox.close(self._run)

    def _put(self, stamp: Stamp, item: T) -> None:
        assert self._outbox is not None
        self._outbox.put(item, has_waited=not self._run.sources[stamp.stream].may_drop)
