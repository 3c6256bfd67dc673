"""Composite ops and included pipelines give way to their parts."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from vxpipe.compiler.passes.editing import (
    has_control,
    nested_node,
    redirect,
    rewire,
    spellings,
)
from vxpipe.graph.arguments import assign_ports, validate_params
from vxpipe.graph.bound import BoundOp
from vxpipe.graph.graph import Graph, Node
from vxpipe.graph.nesting import is_group
from vxpipe.graph.value import node_name
from vxpipe.graph.verify import trace


def expand(graph: Graph) -> None:
    """Parts are named `node/part`. With `each`, `when` or `every` they stay in one `subgraph`."""
    nodes: dict[str, Node] = {}
    moves: dict[str, str] = {}
    for name, node in graph.nodes.items():
        op = node.definition
        assert op is not None
        if node._is_sealed or is_group(op) or not (op.composite or op.subgraph):
            nodes[name] = _with_files_read(node)
            continue
        inner, inputs = _inside(node)
        graph._notes.append(f"{name} became {', '.join(f'{name}/{part}' for part in inner.nodes)}")
        if has_control(node):
            nodes[name] = nested_node(node, "subgraph", inner, inputs)
            continue
        outer = {
            spelling: value
            for key, value in zip(inner.inputs, inputs, strict=True)
            for spelling in spellings(key, {"output": value})
        }
        used = [value for part in inner.nodes.values() for value in part._references]
        used += [output.value for output in inner.outputs.values()]
        renamed = {value: f"{name}/{value}" for value in used} | outer
        for part in inner.nodes.values():
            rewire(part, renamed)
            part.name = f"{name}/{part.name}"
            nodes[part.name] = part
        made = {port: renamed[output.value] for port, output in inner.outputs.items()}
        moves |= spellings(name, made)
        if (last := node_name(next(iter(made.values())))).startswith(f"{name}/"):
            nodes[last].attrs |= node.attrs
    for old, new in moves.items():  # an output may be an input, which may have been replaced too
        while new in moves:
            moves[old] = new = moves[new]
    graph.nodes = nodes
    redirect(graph, moves)


def _inside(node: Node) -> tuple[Graph, list[str]]:
    """The expanded graph behind a node, and the value for each of that graph's inputs."""
    op = node.definition
    assert op is not None
    params, pairs = validate_params(op, node.given)[0], assign_ports(op.inputs, node.inputs)
    if op.subgraph is not None:
        inner = op.subgraph(params)._copy()
    else:
        inner = trace(BoundOp(op, params, [port for port, _ in pairs], op.outputs))
    for part in inner.nodes.values():
        part.provider = part.provider or node.provider
        part.on_error = part.on_error or node.on_error
        part.location = node.location if op.composite else part.location
    for declared in inner.inputs.values():
        declared.kind = None  # verify has seen to that
    expand(inner)
    return inner, [value for _, value in pairs]


def _with_files_read(node: Node) -> Node:
    """So that the graph no longer depends on them, or on the working directory."""
    assert node.definition is not None
    read: dict[str, Any] = {
        key: parameter.validate(node.given[key])
        for key, parameter in node.definition.params.items()
        if key in node.given and not parameter.takes_paths and node._names_file(key)
    }
    return replace(node, given=node.given | read) if read and not node._is_sealed else node
