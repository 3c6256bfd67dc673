"""A bounded queue in front of a server, so that a slow or dead one never holds the graph up."""

from __future__ import annotations

import threading
from collections import deque
from time import perf_counter
from typing import Generic, Protocol, TypeVar

from vxpipe.errors import redact
from vxpipe.media.outage import Outage
from vxpipe.media.sinks.sink import Deliveries, Run

T = TypeVar("T")
T_contra = TypeVar("T_contra", contravariant=True)

TIMEOUT = 5.0
_PATIENCE_SECONDS = 3.0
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
    """Items go out in order. When it is full, the oldest is lost."""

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
        self._thread = threading.Thread(target=self._serve, name="vxpipe-outbox", daemon=True)
        self._thread.start()

    @property
    def deliveries(self) -> Deliveries:
        with self._changed:
            waiting = len(self._items) + self._is_sending
            return Deliveries(self._sent, self._lost, waiting, self._fault)

    def put(self, item: T) -> None:
        with self._changed:
            if len(self._items) >= self._size:
                self._items.popleft()
                self._lost += 1
            self._items.append(item)
            self._changed.notify_all()

    def close(self, run: Run) -> None:
        """Go on for as long as items get through or, in a run that was stopped, for a moment."""
        with self._changed:
            sent, progress = self._sent, perf_counter()
            while self._items or self._is_sending:
                if self._sent != sent:
                    sent, progress = self._sent, perf_counter()
                limit = run.deadline if run.stopping.is_set() else progress + _PATIENCE_SECONDS
                if perf_counter() > limit:
                    break
                self._changed.wait(_POLL_SECONDS)
            self._lost += len(self._items) + self._is_sending
            self._items.clear()
            self._is_sending, self._is_closed = False, True
            self._changed.notify_all()
        self._courier.close()
        self._thread.join(_POLL_SECONDS)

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
            self._settle(is_sent=False)
            self._fail(error)
        else:
            self._fault = ""
            self._outage.worked()
            self._settle(is_sent=True)
        return True

    def _settle(self, *, is_sent: bool) -> None:
        with self._changed:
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
