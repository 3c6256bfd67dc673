"""Stand-ins for data while a graph is built in Python."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from vxpipe.errors import Error, suggest

if TYPE_CHECKING:
    from vxpipe.graph.graph import Graph, Node


def node_name(reference: str) -> str:
    """The node or input that `name` or `name.output` refers to."""
    return reference.partition(".")[0]


class Value:
    """An input of a graph, or an output of one of its nodes. It holds no data."""

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph = graph
        self.name = name

    @property
    def node(self) -> Node | None:
        """The node that computes it; None for an input."""
        return self.graph.nodes.get(node_name(self.name))

    def __getitem__(self, output: str) -> Value:
        """An output of this node by name. Verify checks that there is one."""
        if not isinstance(output, str):
            raise TypeError(f"'{self.name}' is one value, and has no data until its graph runs")
        return Value(self.graph, f"{self.name}.{output}")

    def __getattr__(self, output: str) -> Value:
        node = None if output.startswith("_") else self.node
        if node is None or node.definition is None or not (node.definition.interface or node.each):
            raise AttributeError(f"a graph value has no '{output}': it holds no data")
        return self[output]

    def feed(self, value: Value) -> None:
        """Give a delay from `graph.delay` the value that it will have on the next frame."""
        node = self.node
        if node is None or node.op != "delay" or node.inputs.keys() != {"initial"}:
            raise Error(f"'{self.name}' is no delay that waits to be fed", "use graph.delay(...)")
        node.inputs = {"value": self.graph._reference(value), **node.inputs}

    def __bool__(self) -> bool:
        raise Error(
            f"'{self.name}' has no data until its graph runs, so `if` cannot test it",
            "make the choice inside an op that is not composite",
        )

    def __repr__(self) -> str:
        return f"<Value {self.name}>"


class Outputs(tuple[Any, ...]):
    """A named tuple whose names, being a model's, need not be identifiers."""

    _fields: tuple[str, ...]

    @classmethod
    def named(cls, names: Sequence[str], values: Sequence[Any]) -> Self:
        outputs = cls(values)
        outputs._fields = tuple(names)
        # As attributes, so that outputs called `count` or `index` win over tuple's methods.
        vars(outputs).update(zip(names, values, strict=True))
        return outputs

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self._fields:
            raise Error(f"no output '{key}'", suggest(key, self._fields, "outputs"))
        return vars(self)[key]

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
