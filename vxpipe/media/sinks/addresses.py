"""Runs a declared writer for a URL or a plain name: directly, or behind an outbox."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeAlias

from vxpipe.data.image import Image
from vxpipe.errors import Error
from vxpipe.media.declaration import Interruption
from vxpipe.media.sinks.open_file import explained
from vxpipe.media.sinks.outbox import QUEUE, TIMEOUT, QueuedSink, Refused, Undelivered
from vxpipe.media.sinks.sink import Deliveries, Run, Sink, declaration_of
from vxpipe.media.sinks.writer import Stamp, Writer, open_writer

_QUEUED_IMAGES = 8

_Result: TypeAlias = tuple[Stamp, Mapping[str, Any]]


class DirectSink(Sink):
    def __init__(self, uri: str, options: Mapping[str, Any]) -> None:
        super().__init__(uri)
        self._options = options
        self._writer: Writer | None = None
        self._sent = 0

    @property
    def deliveries(self) -> Deliveries | None:
        return None if self.prints else Deliveries(self._sent, 0, 0, "")

    def start(self, run: Run) -> None:
        super().start(run)
        with explained(self.label):
            self._writer = open_writer(self.declared, self.uri, self._options)

    def close(self) -> None:
        if self._writer is not None:
            with explained(self.label):
                self._writer.close()

    def _write(self, stamp: Stamp, values: Mapping[str, Any]) -> None:
        assert self._writer is not None
        with explained(self.label):
            self._writer.write(stamp, values)
        self._sent, self.files_written = self._sent + 1, int(self.prints)


class RetryingSink(QueuedSink[_Result]):
    def __init__(self, uri: str, options: Mapping[str, Any]) -> None:
        self._line = _Line(uri, options)
        usual = _QUEUED_IMAGES if declaration_of(uri).holds(Image) else QUEUE
        super().__init__(uri, self._line, options.get("queue", usual))

    def close(self) -> None:
        super().close()
        with explained(self.label):
            self._line.raise_failure()

    def _write(self, stamp: Stamp, values: Mapping[str, Any]) -> None:
        self._line.raise_failure()
        self._put(stamp, (stamp, values))


class _Line:
    """A writer as a courier. An interrupted one is replaced, and any other error ends the run."""

    def __init__(self, uri: str, options: Mapping[str, Any]) -> None:
        self._uri, self._options = uri, options
        self._writer: Writer | None = None
        self._failure: Error | None = None
        self._has_failed = False
        self._busy = threading.Lock()

    def raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def connect(self) -> None:
        with self._attempt():
            self._opened()

    def send(self, item: _Result) -> None:
        with self._attempt():
            self._opened().write(*item)

    def close(self) -> None:
        if self._busy.acquire(timeout=TIMEOUT):  # or it hangs, and is left behind
            try:
                self._close()
            except Error as error:
                self._failure = self._failure or error
            finally:
                self._busy.release()

    def _opened(self) -> Writer:
        if self._writer is None:
            self._writer = open_writer(declaration_of(self._uri), self._uri, self._options)
        return self._writer

    def _close(self) -> None:
        writer, self._writer = self._writer, None
        if writer is not None:
            writer.close()

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        with self._busy:
            if self._has_failed:
                raise Refused("it has failed")
            try:
                yield
            except Interruption as error:
                with suppress(Error):
                    self._close()
                raise Undelivered(error.message) from None
            except Error as error:
                self._failure, self._has_failed = error, True
                raise Refused("it has failed") from None
