"""What verify makes of a graph: steps in running order, and every value's type."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from vxpipe.data.types import ValueType
from vxpipe.graph.step import Step, needed_steps

UNKNOWN = "?"
"""The slot of a value whose node is wrong. Its type admits anything, so errors do not cascade."""

Slots: TypeAlias = dict[str, str]
"""The slots of a node's outputs, by output name. Empty if even the names are unknown."""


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
    resolved: dict[Hashable, Any]
    """Each node's parameters and expansion, so that other input types cost only the rules."""

    def giving(self, slots: Iterable[str]) -> Program:
        """With these as its outputs, under their own names."""
        return replace(self, outputs={slot: slot for slot in slots})

    def steps_for(self, slots: Iterable[str]) -> list[Step]:
        return needed_steps(self.steps, slots)


@dataclass
class Draft:
    """A program as verify puts it together."""

    steps: list[Step] = field(default_factory=list)
    types: dict[str, ValueType] = field(default_factory=lambda: {UNKNOWN: ValueType()})

    def take_from(self, start: int) -> tuple[Step, ...]:
        """Remove the steps from `start` on, and return them."""
        self.steps, taken = self.steps[:start], self.steps[start:]
        return tuple(taken)
