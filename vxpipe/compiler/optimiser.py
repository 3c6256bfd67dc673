"""The standard passes, as every pipeline applies them."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, TypeAlias

from vxpipe.compiler.passes.level import Context
from vxpipe.compiler.passes.pass_manager import PASSES, STANDARD, apply_passes
from vxpipe.errors import Error, GraphError, Problem
from vxpipe.graph.graph import Graph
from vxpipe.graph.program import Program

_NEEDED = ("expand", "remove_dead", "place")
"""All that `optimize: false` leaves. `place` then merges nothing."""

_Watch: TypeAlias = Callable[[str, Program, list[str]], None]


class Optimiser:
    """A `Compiler`. `watch` is told of each pass, the program that it left, and its notes."""

    def __init__(self, graph: Graph, program: Program, watch: _Watch = lambda *told: None) -> None:
        check_rewrites(graph)
        self._settings, self._program, self._watch = graph.document.settings, program, watch

    def __call__(self, slots: Collection[str], provider: Any) -> Program:
        program = self._program.giving(slots)
        for name in STANDARD if self._settings.get("optimize", True) else _NEEDED:
            context = Context(self._settings | {"provider": provider})
            program = STANDARD[name](program, context)
            self._watch(name, program, context.notes)
        return program


def with_own_passes(graph: Graph) -> Graph:
    """What the passes under `runtime` make of `graph`. It no longer names them."""
    _check_names(graph, "passes", PASSES.get)
    made = apply_passes(graph, graph.document.settings["passes"])
    made.document.settings = {
        key: value for key, value in graph.document.settings.items() if key != "passes"
    }
    return made


def check_rewrites(graph: Graph) -> None:
    if graph.document.settings.get("rewrites"):
        from vxpipe.compiler.rewrites.catalogue import rewrites_of

        _check_names(graph, "rewrites", rewrites_of)


def _check_names(graph: Graph, key: str, find: Callable[[str], object]) -> None:
    problems = list(graph.document.problems)  # a plugin that failed to load may be the cause
    for name in graph.document.settings[key]:
        try:
            find(name)
        except Error as error:
            problems.append(Problem.of(error, graph.document.setting_locations.get(key), "runtime"))
    if problems:
        raise GraphError(problems)
