"""A verified graph, ready for frames."""

from __future__ import annotations

import math
import os
import threading
import weakref
from collections.abc import AsyncGenerator, Callable, Generator, Mapping, Sequence
from contextlib import ExitStack, aclosing, closing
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
from vxpipe.graph.outline import outline
from vxpipe.graph.program import Program
from vxpipe.graph.signature import Port
from vxpipe.inference.cores import usable_cores
from vxpipe.media.feeding import read_value
from vxpipe.media.frame import DEFAULT_RATE
from vxpipe.media.sinks.screens import PreviewSink
from vxpipe.media.sinks.writer import Stamp
from vxpipe.monitoring.meters import Meter
from vxpipe.monitoring.stats import Stats
from vxpipe.runtime.compilation import Compiler, as_written
from vxpipe.runtime.delivery import deliver, report_failure
from vxpipe.runtime.flow import Ended, Flow
from vxpipe.runtime.job import Job, open_streams, plan_job, with_sinks
from vxpipe.runtime.plan import Computed
from vxpipe.runtime.planner import Planner
from vxpipe.runtime.result import Report, Result
from vxpipe.runtime.state import StreamState
from vxpipe.runtime.streams import Stream, given_sources
from vxpipe.runtime.trace import Trace

SinkName: TypeAlias = str | os.PathLike[str]

MAX_WORKERS = 256
_MAX_DEFAULT_WORKERS = 8


class Pipeline:
    """Get one from `vx.load` or `vx.compile`. It may be called from several threads at once."""

    def __init__(
        self,
        graph: Graph,
        provider: Any = None,
        workers: int | None = None,
        compiler: Compiler = as_written,
    ) -> None:
        settings = graph._runtime
        self._workers = check_count(
            "workers", settings.get("workers") if workers is None else workers, MAX_WORKERS
        )
        provider = provider or settings.get("provider") or "auto"
        self._planner = Planner(graph._copy(), compiler, provider)
        self._providers = self._planner.sessions.providers(
            self._program.steps_for(self._program.outputs.values())
        )
        self._kinds = {name: declared.kind or Image for name, declared in graph.inputs.items()}
        self._meter = Meter()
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
        called = perf_counter()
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
        plan = self._planner.plan(self._program.outputs, workers=1)
        if plan.stateful:  # an op may keep this frame, and the caller refill its buffer
            values = {name: snapshot(value) for name, value in values.items()}
        state = self._call_states.get(stream) or self._call_states.setdefault(stream, StreamState())
        source = _default_name([data for _, data in pairs]) if stream is None else stream
        turn = state.next_turn(plan.stateful)
        stamp = Stamp(
            source, turn.frame, turn.frame / DEFAULT_RATE if time is None else float(time)
        )
        computed = plan.run(lambda: values, stamp, turn)
        self._meter.count_call(stream or "default", computed.spans, called)
        return _result(computed)

    def set(self, changes: Mapping[str, Any] | None = None, /, **params: Any) -> None:
        """Change parameters from the next frame that starts on, in running streams too.

        Models stay loaded, and nodes keep their state unless their own parameters change. If the
        result would be wrong, it raises `vx.GraphError` and nothing changes.

        Args:
            changes: By the name of one of the file's params, or by `node.parameter`.
        """
        self._planner.change({**(changes or {}), **params})

    def on(self, node: str, callback: Callable[[Result], object]) -> None:
        """Call `callback` whenever a node has run, with its outputs by name, read-only.

        It may raise `vx.Abandon` to give up the frame. In a stream it is called on the workers'
        threads, for frames in any order.
        """
        self._graph._require_node(node)
        if not callable(callback):
            raise Mismatch("a function", show(callback), about="callback")
        self._planner.watch(node, callback)

    def stats(self) -> Stats:
        """Frames, drops, rates and times so far. Any thread may ask, at any time."""
        return self._meter.stats()

    def reset(self, stream: str | None = None) -> None:
        """Forget the state and frame count of a stream that was fed by calls."""
        if state := self._call_states.pop(stream, None):
            state.close()

    def stream(self, source: Any = None, *, max_frames: int | None = None) -> Generator[Result]:
        """Yield results in order, with several frames in flight. Sinks are not written.

        A damaged file, or an unreadable one among several, is logged as a warning.

        Args:
            source: A video, image, folder, glob, URL, camera or `vx.Feed`, a mapping with `uri` and
                options, or a list of those; an iterable of frames, which is read on another
                thread; or a mapping from input to any of these. By default the file's own.
            max_frames: Stop after this many, over all streams.
        """
        return self._stream(source, max_frames, threading.Event())

    async def astream(
        self, source: Any = None, *, max_frames: int | None = None
    ) -> AsyncGenerator[Result]:
        """As `stream`, for `async for`. The event loop is never blocked."""
        from vxpipe.runtime.awaiting import in_thread

        stopping = threading.Event()
        results = in_thread(partial(self._stream, source, max_frames, stopping), stopping)
        async with aclosing(results):
            async for result in results:
                yield result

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
            stack.callback(self._planner.close)
            for state in self._call_states.values():
                stack.callback(state.close)
            for flow in list(self._flows):
                stack.callback(flow.close)
            self._call_states = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _stream(
        self, source: Any, max_frames: int | None, stopping: threading.Event
    ) -> Generator[Result]:
        streams = open_streams(self._graph, given_sources(source, self._kinds))
        limit = check_count("max_frames", max_frames)
        flow = self._flow(self._program.outputs, streams, limit, stopping)

        def results() -> Generator[Result]:
            with closing(flow):
                for event in flow:
                    if not isinstance(event, Ended):
                        yield _result(event)
                    elif event.error is not None:
                        report_failure(event.error, len(streams) == 1)
            self._refuse_if_closed()

        return results()

    def _run(
        self,
        job: Job,
        on_frame: Callable[[], None] = lambda: None,
        stopping: threading.Event | None = None,
        trace: Trace | None = None,
    ) -> Report:
        flow = self._flow(job.program.outputs, job.streams, job.max_frames, stopping)
        steps = self._program.steps_for(job.program.outputs.values())
        self._meter.watch(job.sinks)
        with ExitStack() as stack:
            if job.access is not None:
                from vxpipe.monitoring.server import Server

                preview = next((one for one in job.sinks if isinstance(one, PreviewSink)), None)
                graph = list(outline(job.graph, job.program, {}))
                stack.enter_context(closing(Server(job.access, self.stats, graph, preview)))
            providers = self._planner.sessions.providers(steps)
            report = deliver(flow, job, steps, providers, on_frame, trace)
        self._refuse_if_closed()
        return report

    def _flow(
        self,
        outputs: Mapping[str, str],
        streams: Sequence[Stream],
        max_frames: int | None,
        stopping: threading.Event | None,
    ) -> Flow:
        self._refuse_if_closed()
        # A lone camera gains more from a quick answer than from frames that overlap.
        is_lone = len(streams) == 1 and streams[0].leader.may_drop
        workers = self._workers or (1 if is_lone else default_workers())
        current_plan = partial(self._planner.plan, outputs, workers)
        flow = Flow(current_plan, streams, workers, self._meter, max_frames, stopping)
        self._flows.add(flow)
        return flow

    @property
    def _graph(self) -> Graph:
        return self._planner.compilation.graph

    @property
    def _program(self) -> Program:
        return self._planner.compilation.program

    def _refuse_if_closed(self) -> None:
        if self._is_closed:
            raise Error("the pipeline is closed", "use it inside its `with` block")


def default_workers() -> int:
    return min(usable_cores(), _MAX_DEFAULT_WORKERS)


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
