"""Names for new values and nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import onnx_ir as ir


def values_in(graph: ir.Graph) -> Iterator[ir.Value]:
    """Every value that a graph or one of its subgraphs defines."""
    for scope in (graph, *graph.subgraphs()):
        yield from scope.inputs
        yield from scope.initializers.values()
        for node in scope:
            yield from node.outputs


class Names:
    """Unique in the whole model. onnx-ir's own are so in one graph, and clash with subgraphs'."""

    def __init__(self, model: ir.Model) -> None:
        self._taken = {value.name for value in values_in(model.graph)}
        self._taken.update(node.name for node in model.graph.all_nodes())
        self._counts: Counter[str] = Counter()

    def fresh(self, stem: str) -> str:
        name = stem
        while name in self._taken:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return name
