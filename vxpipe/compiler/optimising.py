"""The standard passes, as every pipeline applies them."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from vxpipe.compiler.passes.registry import PASSES, STANDARD, apply_passes
from vxpipe.errors import Error, GraphError, Problem
from vxpipe.graph.graph import Graph

_NEEDED = ("remove_dead", "place")
"""After `expand`, all that `optimize: false` leaves. `place` then merges nothing."""


class Optimiser:
    """A `Compiler`. `watch` is told of each pass that has run, with the graph that it left."""

    def __init__(
        self, graph: Graph, watch: Callable[[str, Graph], None] = lambda name, graph: None
    ) -> None:
        check_rewrites(graph)
        self._watch = watch
        self._expanded = self._apply("expand", graph._copy())

    def __call__(self, outputs: Collection[str], provider: Any) -> Graph:
        graph = self._expanded._copy()
        graph.outputs = {name: graph.outputs[name] for name in outputs}
        graph._runtime["provider"] = provider
        for name in list(STANDARD)[1:] if graph._runtime.get("optimize", True) else _NEEDED:
            graph = self._apply(name, graph)
        return graph

    def _apply(self, name: str, graph: Graph) -> Graph:
        graph._notes = []
        graph = STANDARD[name](graph) or graph
        self._watch(name, graph)
        return graph


def with_own_passes(graph: Graph) -> Graph:
    """What the passes under `runtime` make of `graph`. It no longer names them."""
    _check_names(graph, "passes", PASSES.get)
    made = apply_passes(graph, graph._runtime["passes"])
    made._runtime = {key: value for key, value in graph._runtime.items() if key != "passes"}
    return made


def check_rewrites(graph: Graph) -> None:
    if graph._runtime.get("rewrites"):
        from vxpipe.compiler.rewrites.registry import rewrites_of

        _check_names(graph, "rewrites", rewrites_of)


def _check_names(graph: Graph, key: str, find: Callable[[str], object]) -> None:
    problems = list(graph._problems)  # a plugin that failed to load may be the cause
    for name in graph._runtime[key]:
        try:
            find(name)
        except Error as error:
            problems.append(Problem.of(error, graph._setting_locations.get(key), "runtime"))
    if problems:
        raise GraphError(problems)
