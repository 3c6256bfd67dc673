"""A verified graph, ready for frames."""

from __future__ import annotations

import logging
import math
import os
import threading
import weakref
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from numbers import Real
from time import perf_counter
from typing import Any, Self, TypeAlias

from vxpipe.data.image import Image
from vxpipe.data.types import ValueType
from vxpipe.data.values import owned, snapshot
from vxpipe.errors import Error, InputError, Mismatch, show
from vxpipe.graph.arguments import assign_ports
from vxpipe.graph.graph import Graph
from vxpipe.graph.program import Program
from vxpipe.graph.signature import Port
from vxpipe.inference.cores import usable_cores
from vxpipe.inference.provider import parse_provider
from vxpipe.media.feeding import read_value
from vxpipe.media.frame import DEFAULT_RATE, DamagedInput
from vxpipe.media.sinks.writer import Stamp
from vxpipe.runtime.changes import with_changes
from vxpipe.runtime.compilation import Compilation, Compiler, as_written
from vxpipe.runtime.flow import Flow
from vxpipe.runtime.job import Job, open_streams, plan_job, with_sinks
from vxpipe.runtime.plan import Computed, Plan, Watch
from vxpipe.runtime.result import Report, Result
from vxpipe.runtime.sessions import Sessions
from vxpipe.runtime.state import StreamState
from vxpipe.runtime.streams import Stream, given_sources
from vxpipe.runtime.trace import Span, Trace

SinkName: TypeAlias = str | os.PathLike[str]

MAX_WORKERS = 256
_MAX_DEFAULT_WORKERS = 8

_log = logging.getLogger(__name__)


class Pipeline:
    """Get one from `vx.load` or `vx.compile`. It may be called from several threads at once."""

    def __init__(
        self,
        graph: Graph,
        provider: Any = None,
        workers: int | None = None,
        compiler: Compiler = as_written,
    ) -> None:
        self._compiler = compiler
        self._compilation = Compilation(graph._copy(), compiler)
        settings = graph._runtime
        self._workers = check_count(
            "workers", settings.get("workers") if workers is None else workers, MAX_WORKERS
        ) or min(usable_cores(), _MAX_DEFAULT_WORKERS)
        self._provider = provider or settings.get("provider") or "auto"
        self._sessions = Sessions(parse_provider(self._provider))
        self._providers = self._sessions.providers(
            self._program.steps_for(self._program.outputs.values())
        )
        self._kinds = {name: declared.kind or Image for name, declared in graph.inputs.items()}
        self._plans: dict[tuple[object, ...], Plan] = {}
        self._watches: list[Watch] = []
        self._changing = threading.RLock()
        self._call_states: dict[str | None, StreamState] = {}
        self._flows: weakref.WeakSet[Flow] = weakref.WeakSet()
        self._is_closed = False

    @property
    def graph(self) -> Graph:
        """A copy of the graph, for `vx.to_yaml` or to build on."""
        return self._graph._copy()

    @property
    def types(self) -> dict[str, ValueType]:
        """What verify knows of each input's and node's value."""
        return {name: self._program.types[slot] for name, slot in self._program.values.items()}

    @property
    def providers(self) -> tuple[str, ...]:
        """The providers that its models run on, with `auto` resolved."""
        return self._providers

    def __call__(
        self, /, *inputs: Any, stream: str | None = None, time: float | None = None, **named: Any
    ) -> Result:
        """Run one frame now, with all cores inside the libraries.

        Args:
            inputs: In the graph's order, or by name. An image may be a path, encoded bytes, an RGB
                array, a Pillow image or a `vx.Image`.
            stream: Each stream has its own frame count and its own state.
            time: Seconds from the stream's start. By default frames are 1/30 s apart.
        """
        self._refuse_if_closed()
        given: dict[int | str, Any] = dict([*enumerate(inputs), *named.items()])
        try:
            pairs = assign_ports([Port(name) for name in self._kinds], given)
        except Error as error:
            message = error.message.removeprefix("in: ")
            raise InputError(
                message, f"call it with {', '.join(self._kinds) or 'nothing'}"
            ) from None
        if time is not None and not (isinstance(time, Real) and math.isfinite(time)):
            raise Mismatch("seconds", show(time), about="time")
        values = {port.name: read_value(data, self._kinds[port.name]) for port, data in pairs}
        plan = self._plan(self._program.outputs, workers=1)
        if plan.stateful:  # an op may keep this frame, and the caller refill its buffer
            values = {name: snapshot(value) for name, value in values.items()}
        state = self._call_states.get(stream) or self._call_states.setdefault(stream, StreamState())
        source = _default_name([data for _, data in pairs]) if stream is None else stream
        turn = state.next_turn(plan.stateful)
        stamp = Stamp(
            source, turn.frame, turn.frame / DEFAULT_RATE if time is None else float(time)
        )
        return _result(plan.run(values, stamp, turn))

    def set(self, changes: Mapping[str, Any] | None = None, /, **params: Any) -> None:
        """Change parameters from the next frame that starts on, in running streams too.

        Models stay loaded, and nodes keep their state unless their own parameters change. If the
        result would be wrong, it raises `vx.GraphError` and nothing changes.

        Args:
            changes: By the name of one of the file's params, or by `node.parameter`.
        """
        with self._changing:
            graph = with_changes(self._graph, {**(changes or {}), **params})
            changed = Compilation(graph, self._compiler)
            if changed.program.values != self._program.values:
                raise Error("that would change which steps a node has", "compile the graph again")
            self._compilation, self._plans = changed, {}

    def on(self, node: str, callback: Callable[[Result], object]) -> None:
        """Call `callback` whenever a node has run, with its outputs by name, read-only.

        It may raise `vx.Abandon` to give up the frame. In a stream it is called on the workers'
        threads, for frames in any order.
        """
        self._graph._require_node(node)
        if not callable(callback):
            raise Mismatch("a function", show(callback), about="callback")
        with self._changing:
            values = self._program.values.items()
            slots = {name: slot for name, slot in values if name.partition(".")[0] == node}
            self._watches, self._plans = [*self._watches, Watch(node, callback, slots)], {}

    def reset(self, stream: str | None = None) -> None:
        """Forget the state and frame count of a stream that was fed by calls."""
        if state := self._call_states.pop(stream, None):
            state.close()

    def stream(self, source: Any = None, *, max_frames: int | None = None) -> Generator[Result]:
        """Yield results in order, with several frames in flight. Sinks are not written.

        A damaged file, or an unreadable one among several, is logged as a warning.

        Args:
            source: A video, image, folder or glob, or a list of those; an iterable of frames, which
                is read on another thread; or a mapping from input to any of these. By default the
                file's own.
            max_frames: Stop after this many, over all streams.
        """
        streams = open_streams(self._graph, given_sources(source, self._kinds))
        flow = self._flow(self._program.outputs, streams, check_count("max_frames", max_frames))

        def results() -> Generator[Result]:
            with closing(flow):
                for event in flow:
                    if isinstance(event, InputError):
                        _report_failure(event, streams)
                    else:
                        yield _result(event)
            self._refuse_if_closed()

        return results()

    def run(
        self,
        source: Any = None,
        *,
        outputs: Mapping[str, SinkName | Sequence[SinkName]] | None = None,
        max_frames: int | None = None,
    ) -> Report:
        """Run the sources into the sinks.

        Args:
            source: As for `stream`.
            outputs: Sinks by output or node name, in place of the file's. Only what they need runs.
            max_frames: Stop after this many, over all streams.
        """
        graph = self._graph
        if outputs is not None:
            graph = with_sinks(graph, {name: _uris(sinks) for name, sinks in outputs.items()})
        sources = given_sources(source, self._kinds)
        return self._run(plan_job(graph, sources, max_frames=check_count("max_frames", max_frames)))

    def close(self) -> None:
        """Stop whatever is running, close stateful nodes, and free the models."""
        self._is_closed = True
        with ExitStack() as stack:
            stack.callback(self._sessions.close)
            for state in self._call_states.values():
                stack.callback(state.close)
            for flow in list(self._flows):
                stack.callback(flow.close)
            self._plans, self._call_states = {}, {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _run(
        self,
        job: Job,
        on_frame: Callable[[], None] = lambda: None,
        stopping: threading.Event | None = None,
        trace: Trace | None = None,
    ) -> Report:
        flow = self._flow(job.program.outputs, job.streams, job.max_frames, stopping)
        steps = self._program.steps_for(job.program.outputs.values())
        node_seconds = dict.fromkeys((step.name for step in steps), 0.0)
        frames, failures, start = 0, [], perf_counter()
        with ExitStack() as stack:
            # Sinks close first, so that a node that hangs cannot cost the files their endings.
            stack.callback(flow.close)
            for sink in job.sinks:
                stack.callback(sink.close)
            for event in flow:
                if isinstance(event, InputError):
                    _report_failure(event, job.streams)
                    failures.append(event)
                    continue
                writing = perf_counter()
                for sink in job.sinks:
                    sink.write(event.stamp, event.outputs, job.protected)
                for span in event.spans:
                    node_seconds[span.name] = node_seconds.get(span.name, 0) + span.seconds
                if trace is not None:
                    around = filter(None, [event.reading, Span.since(writing, "(write)")])
                    trace.add(event.stamp, [*event.spans, *around])
                frames += 1
                on_frame()
        self._refuse_if_closed()
        return Report(
            frames=frames,
            seconds=perf_counter() - start,
            providers=self._sessions.providers(steps),
            node_seconds=node_seconds,
            files={sink.label: sink.files_written for sink in job.sinks if sink.files_written},
            failures=tuple(failures),
            abandoned=flow.abandoned,
        )

    def _flow(
        self,
        outputs: Mapping[str, str],
        streams: Sequence[Stream],
        max_frames: int | None,
        stopping: threading.Event | None = None,
    ) -> Flow:
        self._refuse_if_closed()
        current_plan = partial(self._plan, outputs, self._workers)
        flow = Flow(current_plan, streams, self._workers, max_frames, stopping)
        self._flows.add(flow)
        return flow

    def _plan(self, outputs: Mapping[str, str], workers: int) -> Plan:
        key = workers, *outputs.items()
        with self._changing:
            if key not in self._plans:
                self._plans[key] = self._new_plan(outputs, workers)
            return self._plans[key]

    def _new_plan(self, outputs: Mapping[str, str], workers: int) -> Plan:
        watched = [slot for watch in self._watches for slot in watch.slots.values()]
        wanted = [*outputs.values(), *watched]
        program = self._compilation.program_for(wanted, self._provider)

        def moved(slots: Mapping[str, str]) -> dict[str, str]:
            return {name: program.outputs[slot] for name, slot in slots.items()}

        steps = program.steps_for(program.outputs[slot] for slot in wanted)
        threads = max(1, usable_cores() // workers)
        attached = self._sessions.attach(steps, program.types, threads, workers)
        watches = [replace(watch, slots=moved(watch.slots)) for watch in self._watches]
        return Plan(attached, moved(outputs), watches)

    @property
    def _graph(self) -> Graph:
        return self._compilation.graph

    @property
    def _program(self) -> Program:
        return self._compilation.program

    def _refuse_if_closed(self) -> None:
        if self._is_closed:
            raise Error("the pipeline is closed", "use it inside its `with` block")


def check_count(name: str, count: Any, most: float = math.inf) -> int | None:
    if count is not None and (type(count) is not int or not 1 <= count <= most):
        limit = "at least 1" if most == math.inf else f"from 1 to {most}"
        raise Mismatch(f"a whole number {limit}", show(count), about=name)
    return count


def _result(frame: Computed) -> Result:
    outputs, seen = {}, set()
    for name, value in frame.outputs.items():
        outputs[name] = snapshot(value) if id(value) in seen else owned(value)
        seen.add(id(value))
    return Result(frame.stamp, outputs)


def _default_name(inputs: Sequence[Any]) -> str:
    is_file = bool(inputs) and isinstance(inputs[0], str | os.PathLike)
    return os.path.basename(inputs[0]) if is_file else "default"


def _uris(sinks: SinkName | Sequence[SinkName]) -> list[str]:
    return [
        os.fspath(sink) for sink in ([sinks] if isinstance(sinks, str | os.PathLike) else sinks)
    ]


def _report_failure(error: InputError, streams: Sequence[Stream]) -> None:
    if len(streams) == 1 and not isinstance(error, DamagedInput):
        raise error
    _log.warning("%s", error.message)
