"""Passes that only take work away."""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from vxpipe.compiler.passes.editing import (
    Scope,
    is_plain,
    redirect,
    references,
    rewire,
    scopes,
    spellings,
)
from vxpipe.data.image import Image
from vxpipe.data.tensor import Tensor
from vxpipe.data.values import shared
from vxpipe.errors import Error
from vxpipe.graph.graph import Graph, Node
from vxpipe.graph.op import built_in_op
from vxpipe.graph.value import node_name
from vxpipe.graph.verify import verify
from vxpipe.inference.runner import Runner
from vxpipe.ops.places import Place
from vxpipe.runtime.sessions import step_runners


def remove_dead(graph: Graph) -> None:
    """Drop the nodes that no output needs."""
    for scope in scopes(graph):
        nodes, needed = scope.graph.nodes, set()
        waiting = [output.value for output in scope.graph.outputs.values()]
        while waiting:
            name = node_name(waiting.pop())
            if name in nodes and name not in needed:
                needed.add(name)
                waiting += nodes[name]._references
        if dead := [node for name, node in nodes.items() if name not in needed]:
            scope.note(f"removed {scope.names(dead)}")
            scope.graph.nodes = {name: node for name, node in nodes.items() if name in needed}
            scope.graph._rebind_attrs()


def fold_constants(graph: Graph) -> Graph | None:
    """Run pure nodes that read only constants now, and keep their results as constants."""
    if not any(not node.inputs for scope in scopes(graph) for node in scope.graph.nodes.values()):
        return None
    folded = graph._copy()
    for scope in scopes(folded):
        _fold(scope)
    # A value says more than its rule did. What it is too much for is the run's to report.
    return None if verify(folded)[1] else folded


def _fold(scope: Scope) -> None:
    known: dict[str, Any] = {}
    replaced: dict[str, list[Node]] = {}
    moves: dict[str, str] = {}
    for node in filter(is_plain, scope.ordered()):
        step = scope.step(node)
        if not known.keys() >= set(step.inputs) or step_runners(step):
            continue
        with suppress(Exception):  # it will fail again on a frame, and be blamed there
            values = step.bound.run([shared(known[slot]) for slot in step.inputs])
            known.update(zip(step.outputs, values, strict=True))
            if step.inputs and all(map(_as_literal, values)):
                ports = [port.name for port in step.bound.outputs]
                names = [name.replace(".", "/") for name in references(node.name, ports)]
                replaced[node.name] = list(map(_constant, [node] * len(names), names, values))
                moves |= spellings(node.name, dict(zip(ports, names, strict=True)))
                scope.note(f"{scope.prefix}{node.name} is computed once")
    nodes = scope.graph.nodes
    scope.graph.nodes = {
        new.name: new for name in nodes for new in replaced.get(name, [nodes[name]])
    }
    redirect(scope.graph, moves)


def _as_literal(value: Any) -> dict[str, Any] | None:
    """The parameters of a constant that gives `value` with all that it carries."""
    if type(value) is Tensor and not (value.geometry or value.layout or value.labels):
        return {"value": value.numpy()} | ({"dtype": "q78"} if value._is_q78 else {})
    is_image = isinstance(value, Image) and value._geometry is None
    return {"value": value} if is_image or type(value) in (bool, int, float) else None


def _constant(like: Node, name: str, value: Any) -> Node:
    op, given = built_in_op("constant"), _as_literal(value) or {}
    return replace(like, name=name, op=op.name, definition=op, inputs={}, given=given)


def share_common(graph: Graph) -> None:
    """Of pure nodes with the same op, inputs and parameters, keep the first."""
    for scope in scopes(graph):
        alike: dict[Hashable, list[Node]] = {}
        seen: dict[Hashable, Node] = {}
        moves: dict[str, str] = {}
        for node in scope.ordered():
            rewire(node, moves)
            if not is_plain(node):
                continue
            wiring = node.definition, tuple(node.inputs.items()), repr(node.provider), node.on_error
            rivals = alike.setdefault(wiring, [])
            rivals.append(node)
            # Parameters are compared only where there is a rival, as that takes validation.
            for one in rivals[-1:] if len(rivals) > 2 else rivals * (len(rivals) - 1):
                first = seen.setdefault((wiring, _settings(scope, one)), one)
                if first is not one:
                    ports = [port.name for port in scope.step(one).bound.outputs]
                    kept = dict(zip(ports, references(first.name, ports), strict=True))
                    moves |= spellings(one.name, kept)
                    scope.note(f"{scope.names([one])} is {scope.names([first])}")
        for name in map(node_name, moves):
            scope.graph.nodes.pop(name, None)
        redirect(scope.graph, moves)


def _settings(scope: Scope, node: Node) -> Hashable:
    """Defaults are validated too, so that one that is spelled out makes no difference."""
    assert node.definition is not None
    params = dict(scope.step(node).bound.params)
    for name in params.keys() - node.given.keys():
        with suppress(Error):
            params[name] = node.definition.params[name].validate(params[name])
    return tuple((name, _identity(value)) for name, value in sorted(params.items()))


def _identity(value: Any) -> Hashable:
    """Equal only for values that no op could tell apart."""
    if isinstance(value, Runner | Place):
        return value.model if isinstance(value, Runner) else _identity(value.points)
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    if type(value) in (list, tuple):
        return type(value), *map(_identity, value)
    return repr(value) if isinstance(value, str | int | float | None) else id(value)
