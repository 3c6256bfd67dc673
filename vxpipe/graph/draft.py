"""A program as verify puts it together."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from vxpipe.data.types import ValueType
from vxpipe.errors import Location
from vxpipe.graph.arguments import assign_ports
from vxpipe.graph.bound import BoundOp
from vxpipe.graph.op import Op
from vxpipe.graph.program import Step

UNKNOWN = "?"
"""The slot of a value whose node is wrong. Its type admits anything, so errors do not cascade."""

Slots: TypeAlias = dict[str, str]
"""The slots of a node's outputs, by output name. Empty if even the names are unknown."""


@dataclass
class Draft:
    steps: list[Step] = field(default_factory=list)
    types: dict[str, ValueType] = field(default_factory=lambda: {UNKNOWN: ValueType()})

    def add(
        self,
        name: str,
        op: Op[..., Any],
        inputs: Sequence[str],
        output: ValueType,
        location: Location | None,
        params: Mapping[str, Any] | None = None,
        **more: Any,
    ) -> str:
        """Append one of the framework's own steps. Returns the slot of its one output."""
        ports = [port for port, _ in assign_ports(op.inputs, dict(enumerate(inputs)))]
        bound = BoundOp(op, params or {}, ports, op.outputs)
        self.steps.append(Step(name, bound, tuple(inputs), (name,), None, location, **more))
        self.types[name] = output
        return name

    def take_from(self, start: int) -> list[Step]:
        """Remove the steps from `start` on, and return them."""
        self.steps, taken = self.steps[:start], self.steps[start:]
        return taken
