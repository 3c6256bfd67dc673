"""What verify makes of a graph: primitive steps in running order, and every value's type."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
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
        """The steps that `slots` depend on, in running order."""
        wanted = set(slots)
        needed = []
        for step in reversed(self.steps):
            if wanted.intersection(step.outputs):
                wanted.update(step.inputs)
                needed.append(step)
        return needed[::-1]
