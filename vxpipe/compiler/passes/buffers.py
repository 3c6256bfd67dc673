"""Values whose lives do not overlap take turns in the same memory."""

from __future__ import annotations

import heapq
from collections import Counter

from vxpipe.compiler.passes.editing import is_plain, scopes
from vxpipe.graph import marks
from vxpipe.graph.graph import Graph, Node
from vxpipe.graph.nesting import is_group
from vxpipe.graph.value import node_name
from vxpipe.runtime.groups import SHORTCUTS


def plan_buffers(graph: Graph) -> None:
    """Number the buffers of values that stay inside the graph. Each worker keeps one of each."""
    count = values = 0
    for scope in scopes(graph):
        ordered = [] if scope.is_repeated else scope.ordered()
        leaving = {node_name(out.value) for out in scope.graph.outputs.values()}
        unread = Counter(node_name(used) for node in ordered for used in node._references)
        free: list[int] = []
        taken: dict[str, list[int]] = {}
        for node in ordered:
            node.attrs.pop(marks.BUFFERS, None)
            if node.name not in leaving and (outputs := _written_outputs(node)):
                while len(free) < outputs:
                    heapq.heappush(free, count)
                    count += 1
                taken[node.name] = [heapq.heappop(free) for _ in range(outputs)]
                node.attrs[marks.BUFFERS] = list(taken[node.name])
                values += outputs
            for name in map(node_name, node._references):
                unread[name] -= 1
                for number in taken.pop(name, ()) if not unread[name] else ():
                    heapq.heappush(free, number)
    if values:
        graph._notes.append(
            f"buffers kept from frame to frame: {count}, for {values} of the values"
        )


def _written_outputs(node: Node) -> int:
    if node.graph is not None and is_group(node.definition):
        return len(node.graph.outputs) * SHORTCUTS.get(node.op).writes_buffers
    return int(is_plain(node) and node.definition is not None and node.definition.writes_buffer)
