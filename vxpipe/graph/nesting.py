"""Nodes that hold a graph of their own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from vxpipe.graph.op import Op
from vxpipe.graph.signature import Port, Signature

if TYPE_CHECKING:
    from vxpipe.graph.graph import Graph, Node

Nesting: TypeAlias = Literal["subgraph", "fused", "merged"]


class NestedOp(Op[..., Any]):
    """A `subgraph` keeps one `each`, `when` or `every` around several nodes.

    The other two are groups: the runtime has a quicker way to do what their nodes do, as one loop
    or one model, and runs the nodes themselves where that does not apply.
    """

    def __init__(self, name: Nesting, graph: Graph) -> None:
        inputs = tuple(Port(key, (given.kind or object,)) for key, given in graph.inputs.items())
        signature = Signature(inputs, {}, tuple(map(Port, graph.outputs)), "")

        def subgraph(params: object) -> Graph:
            return graph

        super().__init__(name, subgraph, signature, subgraph=subgraph)
        self.nesting = name
        self.graph = graph


def is_group(op: Op[..., Any] | None) -> bool:
    return isinstance(op, NestedOp) and op.nesting != "subgraph"


def all_nodes(graph: Graph) -> Iterator[Node]:
    """Those of nested graphs too."""
    for node in graph.nodes.values():
        yield node
        if node.graph is not None:
            yield from all_nodes(node.graph)
