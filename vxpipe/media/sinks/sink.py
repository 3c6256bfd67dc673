"""What every sink is."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from time import perf_counter
from typing import Any, NamedTuple

from vxpipe.data.types import ValueType, type_of
from vxpipe.errors import Error, Mismatch, OutputError
from vxpipe.graph.document import Endpoint
from vxpipe.media.options import validate_options
from vxpipe.media.sinks.formats import SINK_FORMATS, SinkFormat
from vxpipe.media.sinks.protected import ProtectedFiles
from vxpipe.media.sinks.writer import Stamp, check_record_names
from vxpipe.media.source import Source
from vxpipe.media.urls import public_name

_HURRY_SECONDS = 0.7


@dataclass
class Run:
    """What the sinks of one run share."""

    sources: Sequence[Source]
    protected: ProtectedFiles
    stopping: threading.Event

    @cached_property
    def deadline(self) -> float:
        """For all sinks together. It counts from the first look at it, after `stopping` is set."""
        return perf_counter() + _HURRY_SECONDS


class Deliveries(NamedTuple):
    sent: int
    lost: int
    waiting: int
    fault: str


class Sink(ABC):
    """One sink, with every output that is sent to it. Making one opens nothing."""

    _run: Run
    takes_several_images = False

    def __init__(self, endpoint: Endpoint, format: SinkFormat) -> None:
        self.endpoint = endpoint
        self.format = format
        self.options = validate_options(format.options, endpoint.options)
        self.outputs: list[str] = []
        self.kinds: list[type] = []
        self.number = 1
        """Among the sinks that look alike without their secrets."""

    @property
    def key(self) -> str:
        """The same for sinks that name the same place."""
        return self.endpoint.uri

    @property
    def label(self) -> str:
        name = public_name(self.endpoint.uri, is_source=False)
        return name if self.number == 1 else f"{name} (sink {self.number})"

    @property
    def deliveries(self) -> Deliveries | None:
        """Of a sink that may lose what it is given."""
        return None

    def add(self, output: str, value_type: ValueType) -> None:
        if output in self.outputs:
            return
        if value_type.kind is not object:
            self._check_holds(value_type)
        if self.format.kinds is None:
            check_record_names({output: None})
        elif self.outputs and not self.takes_several_images:
            raise Error(
                f"'{self.outputs[0]}' already goes to {self.label}",
                "give each its own; only JSON lines, CSV and messages are shared",
            )
        self.outputs.append(output)
        self.kinds.append(value_type.kind)

    def check(self, sources: Sequence[Source]) -> None:  # noqa: B027
        """Raise if it cannot serve these streams."""

    def start(self, run: Run) -> None:
        self._run = run

    def wait_for_room(self, stream: int) -> None:  # noqa: B027
        """Called on the thread of a source that can wait, before its next frame is read."""

    def write(self, stamp: Stamp, values: Mapping[str, Any]) -> None:
        if stamp.emitted is not None and set(stamp.emitted).isdisjoint(self.outputs):
            return
        mine = {name: values[name] for name in self.outputs}
        try:
            for value in mine.values():
                self._check_holds(type_of(value))
            self._write(stamp, mine)
        except OutputError:
            raise
        except Error as error:
            raise OutputError(f"cannot write {self.label}: {error.message}", error.fix) from error

    def end(self, stream: int) -> None:  # noqa: B027
        """No more frames of this stream will come."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _write(self, stamp: Stamp, values: Mapping[str, Any]) -> None: ...

    def _check_holds(self, value_type: ValueType) -> None:
        if not self.format.holds(value_type.kind):
            fitting = [
                suffix
                for known in SINK_FORMATS
                for suffix in known.suffixes[:1]
                if known.holds(value_type.kind)
            ]
            fix = (
                f"send it to {' or '.join(fitting)}"
                if fitting
                else "pick one with an array_item node"
            )
            if self.format.kinds is not None and ".jsonl" in fitting:
                fix += "; to see it, send the output of a draw node"
            raise Mismatch(f"a value that {self.format.name} can hold", value_type, fix)


def label_apart(sinks: Sequence[Sink]) -> None:
    seen: Counter[str] = Counter()
    for sink in sinks:
        seen[sink.label] += 1
        sink.number = seen[sink.label]
