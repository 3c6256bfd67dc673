"""Which nodes can run as one."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence

from vxpipe.graph.graph import Node
from vxpipe.graph.value import node_name


def connected_groups(ordered: Sequence[Node], kinds: Mapping[str, Hashable]) -> list[list[Node]]:
    """Nodes of one kind that read each other, such that no group waits for what it feeds.

    A path that leaves a kind enters a later stage, and groups keep within one stage.
    """
    stages: dict[str, int] = {}
    leaders: dict[str, str] = {}

    def leader(name: str) -> str:
        while leaders[name] != name:
            leaders[name] = name = leaders[leaders[name]]
        return name

    for node in ordered:
        kind = kinds.get(node.name)
        sources = [name for name in map(node_name, node._references) if name in stages]
        reached = (stages[name] + (name in kinds and kinds[name] != kind) for name in sources)
        stages[node.name] = stage = max(reached, default=0)
        if node.name in kinds:
            leaders[node.name] = node.name
            for name in sources:
                if name in kinds and (kinds[name], stages[name]) == (kind, stage):
                    leaders[leader(name)] = node.name
    groups: dict[str, list[Node]] = {}
    for node in ordered:
        if node.name in kinds:
            groups.setdefault(leader(node.name), []).append(node)
    return list(groups.values())


def may_be_held(ordered: Sequence[Node], inputs: Collection[str]) -> set[str]:
    """The nodes that a `when` or `every` can leave with nothing new. Results say so of each one."""
    fresh, held = set(inputs), set[str]()
    for node in ordered:
        sources = set(map(node_name, node.inputs.values()))
        is_stale = sources & held and not sources & fresh
        has_old_boxes = node_name(node.each.get("of", "")) in held
        if is_stale or has_old_boxes or _has_gates(node):
            held.add(node.name)
        elif sources & fresh:
            fresh.add(node.name)
    return held


def _has_gates(node: Node) -> bool:
    inner = node.graph.nodes.values() if node.graph else ()
    return node.when is not None or node.every is not None or any(map(_has_gates, inner))
