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
        self.program = program
        self._default = default
        self._resolved: dict[Provider, Provider] = {}
        self._open: dict[tuple[Any, ...], Session] = {}
        self._lock = threading.RLock()
        if default.name != "auto":  # whoever names a provider wants to know if it does not work
            self._resolve(default)

    def providers(self, steps: Sequence[Step]) -> tuple[str, ...]:
        """The providers that `steps` run models on. Raises if one does not work."""
        kernels = (kernel for step in steps for kernel in step.kernels)
        return tuple({str(self._provider(step)): None for step in kernels if step_runners(step)})

    def attach(self, step: Step, threads: int, *, is_batched: bool = False) -> Step:
        """`step`, with a session behind each of its models."""
        if step.body is not None:
            steps = tuple(self.attach(s, threads, is_batched=True) for s in step.body.steps)
            return replace(step, body=replace(step.body, steps=steps))
        runners = {
            name: Runner(runner.model, self._session(step, runner, threads, is_batched))
            for name, runner in step_runners(step).items()
        }
        if not runners:
            return step
        old = step.bound
        return replace(
            step, bound=BoundOp(old.op, {**old.params, **runners}, old.inputs, old.outputs)
        )

    def close(self) -> None:
        self._open.clear()

    def _session(self, step: Step, runner: Runner, threads: int, is_batched: bool) -> Session:
        provider = self._provider(step)
        shapes = KnownShapes()
        # These compile the model for its shapes, and a batch of crops has another on every frame.
        if provider.name in ("directml", "tensorrt") and not is_batched:
            shapes = runner.known_shapes([self.program.types[slot] for slot in step.inputs])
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


def step_runners(step: Step) -> dict[str, Runner]:
    return {name: value for name, value in step.bound.params.items() if isinstance(value, Runner)}
