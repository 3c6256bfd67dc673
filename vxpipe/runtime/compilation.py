"""A verified graph, and the programs that a compiler makes of it for each set of outputs."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, TypeAlias

from vxpipe.graph.graph import Graph
from vxpipe.graph.program import Program
from vxpipe.graph.verify import verified

Specialiser: TypeAlias = Callable[[Collection[str], Any], Program]
"""From the slots that are wanted, and a provider, to a program with outputs of those names."""

Compiler: TypeAlias = Callable[[Graph, Program], Specialiser]


def as_written(graph: Graph, program: Program) -> Specialiser:
    return lambda slots, provider: program.giving(slots)


class Compilation:
    def __init__(self, graph: Graph, compiler: Compiler, like: Program | None = None) -> None:
        self.graph = graph
        self.program = verified(graph, like=like)
        self._specialised = compiler(graph, self.program)
        self._programs: dict[tuple[frozenset[str], str], Program] = {}

    def program_for(self, slots: Collection[str], provider: Any) -> Program:
        """Any value may be asked for, by a sink or a callback."""
        key = frozenset(slots), repr(provider)
        if key not in self._programs:
            self._programs[key] = self._specialised(slots, provider)
        return self._programs[key]
