"""Pointwise ops that read each other become one loop."""

from __future__ import annotations

from vxpipe.compiler.passes.editing import Scope, is_plain, make_groups, scopes
from vxpipe.compiler.passes.grouping import connected_groups, may_be_held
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
    # The module's name is tested first, so that other graphs never import the formulas.
    if not (is_plain(node) and node.definition and ".ops.vision." in node.definition.module):
        return False
    from vxpipe.ops.pointwise.formulas import has_formula

    if node.op == "table_lookup":
        table = node.inputs.get("lut") or node.inputs[1]
        return scope.constant(table) is not None and has_formula(scope.step(node).bound)
    return has_formula(scope.step(node).bound)
