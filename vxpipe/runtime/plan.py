"""Carries one frame through the steps that a set of outputs needs."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from time import perf_counter
from typing import Any

from vxpipe.data.values import shared, snapshot
from vxpipe.errors import Error, NodeError, Problem
from vxpipe.graph.program import Step
from vxpipe.media.sinks.writer import Stamp
from vxpipe.runtime.state import Turn


class Plan:
    """Any number of threads may run it at once."""

    def __init__(self, steps: Sequence[Step], outputs: Mapping[str, str]) -> None:
        self.steps = steps
        self.has_state = any(step.bound.op.stateful for step in steps)
        self._outputs = outputs
        last_reader = {slot: step for step in steps for slot in step.inputs}
        self._spent: dict[Step, list[str]] = {step: [] for step in steps}
        for slot in last_reader.keys() - set(outputs.values()):
            self._spent[last_reader[slot]].append(slot)

    def run(
        self,
        inputs: Mapping[str, Any],
        stamp: Stamp,
        turn: Turn,
        cancelled: threading.Event | None = None,
    ) -> tuple[dict[str, Any], list[float]]:
        """The outputs, which may share memory with the inputs, and the seconds in each step."""
        try:
            readable = {name: shared(value) for name, value in inputs.items()}
            made: dict[str, Any] = {}
            seconds = []
            for step in self.steps:
                if cancelled is not None and cancelled.is_set():
                    raise CancelledError
                results, elapsed = _run_step(step, [readable[s] for s in step.inputs], stamp, turn)
                seconds.append(elapsed)
                for slot, value in zip(step.outputs, results, strict=True):
                    made[slot], readable[slot] = value, shared(value)
                for slot in self._spent[step]:
                    del readable[slot]
                    made.pop(slot, None)
            values = readable | made
            return {name: values[slot] for name, slot in self._outputs.items()}, seconds
        finally:
            turn.finish()


def _run_step(step: Step, inputs: list[Any], stamp: Stamp, turn: Turn) -> tuple[list[Any], float]:
    try:
        if not step.bound.op.stateful:
            start = perf_counter()
            return step.bound.run(inputs), perf_counter() - start
        with turn.at(step) as state:
            start = perf_counter()
            # Copied within the turn: the next frame may change what the op returned.
            results = [snapshot(value) for value in step.bound.run(inputs, state)]
            return results, perf_counter() - start
    except Exception as error:
        subject = f"node '{step.name}' failed on frame {stamp.frame} of {stamp.source}"
        raise NodeError(
            str(Problem(_explain(error), "", step.location, subject)), _fix(error)
        ) from error


def _explain(error: Exception) -> str:
    if isinstance(error, Error):
        return error.message
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} (at {place.filename}:{place.lineno})"


def _fix(error: Exception) -> str:
    if isinstance(error, Error):
        return error.fix
    return "an op's inputs are read-only: write to a .copy()" if "read-only" in str(error) else ""
