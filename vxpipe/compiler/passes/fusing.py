"""Pointwise ops that read each other become one loop."""

from __future__ import annotations

from vxpipe.compiler.passes.editing import Scope, is_plain, make_groups, scopes
from vxpipe.compiler.passes.grouping import connected_groups, may_be_held
from vxpipe.data.image import Image
from vxpipe.graph.graph import Graph, Node

_MAX_NODES = 64
"""In one loop. The compiler's time grows faster than the count."""


def fuse(graph: Graph) -> None:
    """Each such group becomes one `fused` node, whose inner values are never whole images."""
    for scope in scopes(graph):
        ordered = [] if scope.is_repeated else scope.ordered()
        held = may_be_held(ordered, scope.graph.inputs)
        kinds = {n.name: True for n in ordered if n.name not in held and _is_pointwise(scope, n)}
        groups = [
            members[start : start + _MAX_NODES]
            for members in connected_groups(ordered, kinds)
            for start in range(0, len(members) - 1, _MAX_NODES)
        ]
        for members in groups:
            scope.note(f"one loop computes {scope.names(members)}")
        if groups:
            make_groups(scope, "fused", groups)


def _is_pointwise(scope: Scope, node: Node) -> bool:
    """Its formula holds, and whatever it reads beside images is constant."""
    if not (is_plain(node) and node.inputs and node.definition and node.definition.formula):
        return False
    step = scope.step(node)
    images = {
        slot
        for slot, port in zip(step.inputs, step.bound.inputs, strict=True)
        if port.kinds == (Image,) or scope.type_of(slot).kind is Image
    }
    constants = filter(None, map(scope.constant, node.inputs.values()))
    fixed = {scope.step(constant).outputs[0] for constant in constants}
    is_readable = bool(images - fixed) and (images | fixed).issuperset(step.inputs)
    return is_readable and node.definition.has_formula(step.bound.params)
