"""Gives the nodes that run models their sessions."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from vxpipe.graph.bound import BoundOp
from vxpipe.graph.program import Program, Step
from vxpipe.inference.providers import parse_provider, resolve_provider
from vxpipe.inference.runner import Runner
from vxpipe.inference.session import KnownShapes, Provider, Session


class Sessions:
    """One pipeline's sessions. Nodes that use a model in the same way share one."""

    def __init__(self, program: Program, default: Provider) -> None:
        self._program = program
        self._default = default
        self._resolved: dict[Provider, Provider] = {}
        self._open: dict[tuple[Any, ...], Session] = {}
        self._lock = threading.RLock()
        if default.name != "auto":  # whoever names a provider wants to know if it does not work
            self._resolve(default)

    def providers(self, steps: Sequence[Step]) -> tuple[str, ...]:
        """The providers that `steps` run models on. Raises if one does not work."""
        return tuple({str(self._provider(step)): None for step in steps if _runners(step)})

    def attach(self, step: Step, threads: int) -> Step:
        """`step`, with a session behind each of its models."""
        runners = {
            name: Runner(runner.model, self._session(step, runner, threads))
            for name, runner in _runners(step).items()
        }
        if not runners:
            return step
        old = step.bound
        return replace(
            step, bound=BoundOp(old.op, {**old.params, **runners}, old.inputs, old.outputs)
        )

    def close(self) -> None:
        self._open.clear()

    def _session(self, step: Step, runner: Runner, threads: int) -> Session:
        provider = self._provider(step)
        shapes = KnownShapes()
        if provider.name in ("directml", "tensorrt"):  # these compile the model for its shapes
            shapes = runner.known_shapes([self._program.types[slot] for slot in step.inputs])
        key = runner.model, provider, threads, shapes
        with self._lock:
            if key not in self._open:
                self._open[key] = Session(runner.model.path, provider, threads, shapes)
            return self._open[key]

    def _provider(self, step: Step) -> Provider:
        return self._resolve(parse_provider(step.provider) if step.provider else self._default)

    def _resolve(self, wanted: Provider) -> Provider:
        with self._lock:
            if wanted not in self._resolved:
                self._resolved[wanted] = resolve_provider(wanted)
            return self._resolved[wanted]


def _runners(step: Step) -> dict[str, Runner]:
    return {name: value for name, value in step.bound.params.items() if isinstance(value, Runner)}
