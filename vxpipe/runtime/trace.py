"""A run's timeline, in the JSON form that Perfetto and chrome://tracing read."""

from __future__ import annotations

import json
import os
from pathlib import Path
from time import perf_counter

from vxpipe.errors import OutputError
from vxpipe.graph.step import Span
from vxpipe.media.sinks.writer import Stamp


class Trace:
    """Written as the run goes, so its length costs no memory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._start = perf_counter()
        self._named: set[int | None] = set()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("w", encoding="utf-8")
        except OSError as error:
            raise self._failure(error) from None
        self._write('{"traceEvents": [\n' + _event("process_name", "M", 0, args={"name": "vxpipe"}))

    def add(self, stamp: Stamp, spans: list[Span]) -> None:
        events, frame = [], {"source": stamp.source, "frame": stamp.frame}
        for name, start, seconds, thread in spans:
            if thread.native_id not in self._named:
                self._named.add(thread.native_id)
                events.append(
                    _event("thread_name", "M", thread.native_id, args={"name": thread.name})
                )
            times = {"ts": round((start - self._start) * 1e6, 1), "dur": round(seconds * 1e6, 1)}
            events.append(_event(name, "X", thread.native_id, **times, args=frame))
        self._write("".join(f",\n{event}" for event in events))

    def close(self) -> None:
        try:
            with self._file:
                self._file.write("\n]}\n")
        except OSError as error:
            raise self._failure(error) from None

    def _write(self, text: str) -> None:
        try:
            self._file.write(text)
        except OSError as error:
            raise self._failure(error) from None

    def _failure(self, error: OSError) -> OutputError:
        return OutputError(f"cannot write {self._path}: {error.strerror}")


def _event(name: str, phase: str, thread: int | None, **fields: object) -> str:
    return json.dumps({"name": name, "ph": phase, "pid": os.getpid(), "tid": thread, **fields})
