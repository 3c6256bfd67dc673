"""Carries one frame through the steps that a set of outputs needs."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, NamedTuple

from vxpipe.data.buffers import Buffers
from vxpipe.data.counts import Events
from vxpipe.data.detections import Detections
from vxpipe.data.values import inheriting, shared, snapshot
from vxpipe.errors import Abandon, NodeError
from vxpipe.graph import marks
from vxpipe.graph.cascade import attach, attach_by_track, choose_new_tracks
from vxpipe.graph.delay import delay
from vxpipe.graph.gating import gate, hold, stride
from vxpipe.graph.program import Step
from vxpipe.media.sinks.writer import Stamp
from vxpipe.runtime.each import run_body
from vxpipe.runtime.failures import blaming, failure
from vxpipe.runtime.result import Result
from vxpipe.runtime.state import Turn
from vxpipe.runtime.trace import Span

_NEVER_SET = threading.Event()


@dataclass(frozen=True)
class Computed:
    stamp: Stamp
    outputs: dict[str, Any]
    """They may share memory with the inputs."""
    spans: list[Span]
    """The time in each step that ran."""
    reading: Span | None = None
    """The time that its source took."""
    arrived: float = 0.0


@dataclass(frozen=True)
class Watch:
    """A callback, and by name the slots of the outputs of the node that it follows."""

    node: str
    callback: Callable[[Result], object]
    slots: Mapping[str, str]


class _Quick(NamedTuple):
    """A step that is one kernel call and no more, which most are. It skips the general way."""

    run: Callable[[Sequence[Any]], list[Any]]
    slot: str
    is_kept: bool
    buffers: Sequence[int | None]
    spent: Sequence[str]


class Plan:
    """Any number of threads may run it at once."""

    def __init__(
        self,
        steps: Sequence[Step],
        outputs: Mapping[str, str],
        watches: Sequence[Watch] = (),
        on_error: str = "stop",
    ) -> None:
        self._on_error = on_error
        self.steps = steps
        self.stateful = [s.name for s in steps if s.bound.op.stateful and s.feeds is None]
        self.stride = max((stride(step.bound) for step in steps), default=1)
        self._outputs = outputs
        self._has_gates = any(step.bound.op is gate for step in steps)
        self._buffers = Buffers()
        constants: set[str] = set()
        for step in steps:
            if constants.issuperset(step.inputs) and not step.bound.op.stateful:
                constants.update(step.outputs)
        self._varying = {step: set(step.inputs) - constants for step in steps}
        last_reader = {slot: step for step in steps for slot in step.reads}
        self._watches: dict[Step, list[Watch]] = {}
        for watch in watches:
            makers = [step for step in steps if set(step.outputs) & set(watch.slots.values())]
            self._watches.setdefault((makers or steps)[-1], []).append(watch)
        kept = {*outputs.values(), *(slot for watch in watches for slot in watch.slots.values())}
        self._spent: dict[Step, list[str]] = {step: [] for step in steps}
        for slot in last_reader.keys() - kept:
            self._spent[last_reader[slot]].append(slot)
        self._quick = [self._as_quick(step, kept) for step in steps]

    def _as_quick(self, step: Step, kept: Collection[str]) -> _Quick | None:
        is_plain = not (step.gate or step.body or step.parts or step.bound.op.stateful)
        if not is_plain or self._has_gates or step in self._watches or len(step.outputs) != 1:
            return None
        (slot,), numbers = step.outputs, step.marks.get(marks.BUFFERS) or ()
        return _Quick(step.bound.run, slot, slot in kept, numbers, self._spent[step])

    def skips(self, error: NodeError) -> bool:
        return (error._on_error or self._on_error) == "skip"

    def run(
        self,
        read: Callable[[], Mapping[str, Any]],
        stamp: Stamp,
        turn: Turn,
        cancelled: threading.Event = _NEVER_SET,
    ) -> Computed:
        promised: list[Step] = []
        try:
            return self._run(read(), stamp, turn, cancelled, promised)
        except (Abandon, NodeError) as error:
            # A callback comes after a whole node, so a gate or a cascade has stored its result.
            for step in promised:
                if isinstance(error, NodeError) or _ages(step):
                    turn.undo(step)
            raise
        finally:
            self._buffers.withdraw()
            turn.finish()

    def _run(
        self,
        inputs: Mapping[str, Any],
        stamp: Stamp,
        turn: Turn,
        cancelled: threading.Event,
        promised: list[Step],
    ) -> Computed:
        """`promised` collects the steps that must be told if the frame does not get through."""
        readable = _readable(inputs)
        made: dict[str, Any] = {}
        held: dict[str, str | None] = {}
        spans = []
        thread, buffers, read = threading.current_thread(), self._buffers, readable.__getitem__
        for step, quick in zip(self.steps, self._quick, strict=True):
            if cancelled.is_set():
                raise CancelledError
            turn.node = step.name
            if quick:
                (run, slot, is_kept, numbers, spent), start = quick, perf_counter()
                buffers.offer(numbers)
                try:
                    (value,) = run(list(map(read, step.inputs)))
                except Exception as error:
                    raise failure(error, step, stamp) from error
                spans.append(Span(step.name, start, perf_counter() - start, thread))
                readable[slot] = shared(value)
                if is_kept:
                    made[slot] = value
                for slot in spent:
                    del readable[slot]
                    made.pop(slot, None)
                del value
                continue
            results = [None] * len(step.outputs)
            if step.gate is None or readable[step.gate]:
                arguments = [readable[slot] for slot in step.inputs]
                is_held = self._has_gates and self._carries_over(step, arguments, held)
                results, start = self._run_step(step, arguments, stamp, turn, is_held, cancelled)
                spans.append(Span.since(start, step.name))
                if _ages(step) or (step.bound.op in (gate, choose_new_tracks) and results[0]):
                    promised.append(step)
                if is_held:
                    pairs = zip(step.outputs, results, strict=True)
                    held |= {s: step.gate for s, value in pairs if not isinstance(value, Events)}
            for slot, value in zip(step.outputs, results, strict=True):
                made[slot], readable[slot] = value, shared(value)
            for watch in self._watches.get(step, ()):
                if not held.keys() >= set(watch.slots.values()):
                    _call_back(watch, step, stamp, readable)
            for slot in self._spent[step]:
                del readable[slot]
                made.pop(slot, None)
        if self._has_gates:
            names = tuple(name for name, slot in self._outputs.items() if slot in held)
            stamp = replace(stamp, held=names)
        outputs = {name: made.get(slot, readable[slot]) for name, slot in self._outputs.items()}
        return Computed(stamp, outputs, spans)

    def _carries_over(
        self, step: Step, arguments: Sequence[Any], held: Mapping[str, str | None]
    ) -> bool:
        """Whether a step has nothing new to go on, and so gives what it gave when it last ran.

        `held` has the gate behind which each held slot was made. Behind another gate it may be
        news, since that one may have been shut when the value was.
        """
        op, inputs, behind = step.bound.op, self._varying[step], step.gate
        if op is hold:
            if not arguments[0]:
                return True
            inputs, behind = {step.inputs[1]}, step.inputs[0]
        elif op in (attach, attach_by_track):  # whatever is attached, the boxes are old
            inputs = {step.inputs[0]}
        elif op.stateful and "held" not in op.signature.facts:
            return False
        return bool(inputs) and all(slot in held and held[slot] == behind for slot in inputs)

    def _run_step(
        self,
        step: Step,
        inputs: list[Any],
        stamp: Stamp,
        turn: Turn,
        is_held: bool,
        cancelled: threading.Event,
    ) -> tuple[list[Any], float]:
        """The step's outputs, and the time when its work began."""
        start = perf_counter()
        self._buffers.offer(step.marks.get(marks.BUFFERS) or ())
        if step.body is not None:
            return [run_body(step, inputs, stamp, cancelled)], start
        if not step.bound.op.stateful:
            return _compute(step, inputs, stamp), start
        with blaming(step, stamp):
            known = {"time": stamp.time, "frame": turn.frame, "held": is_held}
            facts = {name: known[name] for name in step.bound.op.signature.facts}
            may_be_undone = bool(self._watches) and _ages(step)
            with turn.at(step, until_finished=may_be_undone) as state:
                start = perf_counter()
                # Copied within the turn: the next frame may change what the op returned.
                results = [snapshot(value) for value in step.bound.run(inputs, state, facts)]
                return results, start


def _readable(inputs: Mapping[str, Any]) -> dict[str, Any]:
    readable = {name: shared(value) for name, value in inputs.items()}
    for name, value in readable.items():
        if isinstance(value, Detections):
            readable[name] = inheriting(value, list(inputs.values()))
    return readable


def _call_back(watch: Watch, step: Step, stamp: Stamp, values: Mapping[str, Any]) -> None:
    with blaming(step, stamp, f"the callback of node '{watch.node}'"):
        watch.callback(Result(stamp, {name: values[slot] for name, slot in watch.slots.items()}))


def _compute(step: Step, inputs: Sequence[Any], stamp: Stamp) -> list[Any]:
    with blaming(step, stamp):
        if not step.parts:
            return step.bound.run(inputs)
        if step.shortcut and (results := step.shortcut(inputs)) is not None:
            return results
    values = dict(zip(step.inputs, inputs, strict=True))
    for part in step.parts:
        made = _compute(part, [shared(values[slot]) for slot in part.inputs], stamp)
        values.update(zip(part.outputs, made, strict=True))
    return [values[slot] for slot in step.outputs]


def _ages(step: Step) -> bool:
    return step.feeds is not None or step.bound.op is delay
