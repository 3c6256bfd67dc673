"""A verified graph, and the programs that a compiler makes of it for each set of outputs."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, TypeAlias

from vxpipe.graph.graph import Graph, Output
from vxpipe.graph.program import Program
from vxpipe.graph.verify import verified

Specialiser: TypeAlias = Callable[[Collection[str], Any], Graph]
"""From the names of the outputs that are wanted, and a provider, to the graph to run."""

Compiler: TypeAlias = Callable[[Graph], Specialiser]
"""It reads whatever files the graph names at once, as they may be gone by the first frame."""


def as_written(graph: Graph) -> Specialiser:
    return lambda outputs, provider: graph


class Compilation:
    def __init__(self, graph: Graph, compiler: Compiler) -> None:
        self.graph = graph
        self.program = verified(graph)
        # Any value may be asked for later, by a sink or a callback.
        whole = graph._copy()
        whole.outputs = {slot: Output(name, [], None) for name, slot in self.program.values.items()}
        self.specialised = compiler(whole)
        self._programs: dict[frozenset[str], Program] = {}

    def program_for(self, slots: Collection[str], provider: Any) -> Program:
        """Its outputs are named after these slots of `self.program`."""
        key = frozenset(slots)
        if key not in self._programs:
            self._programs[key] = verified(self.specialised(slots, provider))
        return self._programs[key]
