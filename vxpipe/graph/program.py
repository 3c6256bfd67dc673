"""What verify makes of a graph: primitive steps in running order, and every value's type."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from vxpipe.data.types import ValueType
from vxpipe.errors import Location
from vxpipe.graph.bound import BoundOp


@dataclass(frozen=True, eq=False)
class Step:
    """One kernel call. Values are named by slot: a step's name, or `step.output`."""

    name: str
    """The node's name; inside a composite or an included pipeline, `node/part`."""
    bound: BoundOp
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    provider: Any
    location: Location | None
    gate: str | None = None
    """The slot that says whether it runs on this frame."""
    body: Body | None = None
    """Steps to repeat, in place of a kernel. For crops, the first input gives their boxes."""
    feeds: str | None = None
    """The delay whose state it shares."""
    marks: Mapping[str, Any] = field(default_factory=dict)
    """What passes left on its node."""
    parts: tuple[Step, ...] = ()
    """The steps of a group, in place of a kernel."""
    shortcut: Callable[[Sequence[Any]], list[Any] | None] | None = None
    """From a group's inputs to its outputs, or to None if its parts must run after all."""
    on_error: str | None = None

    @property
    def reads(self) -> tuple[str, ...]:
        return self.inputs if self.gate is None else (*self.inputs, self.gate)

    @property
    def kernels(self) -> list[Step]:
        """This step or, if it has a body or parts, the steps in those."""
        inner = self.parts if self.body is None else self.body.steps
        return [k for step in inner for k in step.kernels] if self.body or inner else [self]


@dataclass(frozen=True)
class Body:
    """What a node with `each` does for one crop, level or item."""

    parts: dict[str, str]
    """For each slot that holds one of those, the slot of the whole."""
    steps: tuple[Step, ...]
    outputs: dict[str, str]
    cuts: bool = True
    """Whether the parts are crops."""


@dataclass(frozen=True)
class Program:
    inputs: tuple[str, ...]
    steps: tuple[Step, ...]
    outputs: dict[str, str]
    """The slot of each output."""
    values: dict[str, str]
    """The slot of each value that the graph's author can name."""
    types: dict[str, ValueType]
    """The type of each slot."""
    files: tuple[str, ...]
    """The pipeline files, models and other files that it was made from."""

    def steps_for(self, slots: Iterable[str]) -> list[Step]:
        return needed_steps(self.steps, slots)


def needed_steps(steps: Sequence[Step], slots: Iterable[str]) -> list[Step]:
    """The steps that `slots` depend on, in running order."""
    wanted, count = set(slots), -1
    while count < len(wanted):  # a delay needs what comes after it, and that may need more
        count, needed = len(wanted), []
        for step in reversed(steps):
            if step.feeds in wanted or wanted.intersection(step.outputs):
                wanted.update(step.reads)
                needed.append(step)
    return needed[::-1]
