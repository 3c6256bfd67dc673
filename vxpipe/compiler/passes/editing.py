"""What the standard passes share: a view of a graph and its nested ones, and ways to edit them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from vxpipe.data.tensor import Tensor
from vxpipe.graph.call import Call, Group
from vxpipe.graph.graph import Graph, Input, Node, Output
from vxpipe.graph.nesting import NestedOp, Nesting, is_group
from vxpipe.graph.order import running_order
from vxpipe.graph.program import Program
from vxpipe.graph.value import node_name
from vxpipe.graph.verify import verified


@dataclass
class Facts:
    """What verify knows of a graph, worked out only if a pass asks."""

    graph: Graph

    @cached_property
    def program(self) -> Program:
        return verified(self.graph)

    @cached_property
    def calls(self) -> dict[tuple[str, bool], Call]:
        """A group has the name of its last part."""
        within = (one for step in self.program.steps for one in step.walk())
        return {(one.name, isinstance(one, Group)): one for one in within if isinstance(one, Call)}


@dataclass(frozen=True)
class Scope:
    graph: Graph
    facts: Facts
    prefix: str = ""
    is_repeated: bool = False
    """It lies inside an `each`."""

    def step(self, node: Node) -> Call:
        """For a node that `is_primitive`, or a group."""
        return self.facts.calls[self.prefix + node.name, is_group(node.definition)]

    def type_of(self, slot: str) -> Any:
        return self.facts.program.types[slot]

    def ordered(self) -> list[Node]:
        return running_order(self.graph.nodes)[0]

    def note(self, text: str) -> None:
        self.facts.graph._notes.append(text)

    def names(self, nodes: Iterable[Node]) -> str:
        return ", ".join(self.prefix + node.name for node in nodes)

    def constant(self, reference: str) -> Node | None:
        """The node of a tensor that never changes."""
        node = self.graph.nodes.get(node_name(reference))
        if node and is_plain(node) and not node.inputs:
            kinds = [self.type_of(slot).kind for slot in self.step(node).outputs]
            return node if kinds == [Tensor] else None
        return None


def scopes(graph: Graph) -> Iterator[Scope]:
    """The graph, and those inside its `subgraph` nodes."""
    waiting = [Scope(graph, Facts(graph))]
    while waiting:
        yield (scope := waiting.pop())
        waiting += [
            Scope(
                inner, scope.facts, f"{scope.prefix}{name}/", scope.is_repeated or bool(node.each)
            )
            for name, node in scope.graph.nodes.items()
            if (inner := node.graph) is not None and not is_group(node.definition)
        ]


def has_control(node: Node) -> bool:
    return bool(node.each) or node.when is not None or node.every is not None


def is_primitive(node: Node) -> bool:
    op = node.definition
    return op is not None and not (op.composite or op.subgraph or node._is_sealed)


def is_plain(node: Node) -> bool:
    """Whether it is one call of a pure kernel on every frame."""
    return (
        is_primitive(node)
        and not has_control(node)
        and bool(node.definition and node.definition.pure)
    )


def readers(graph: Graph) -> dict[str, list[Node | None]]:
    """For each node, those that read it. None stands for an output."""
    found: dict[str, list[Node | None]] = {name: [] for name in (*graph.inputs, *graph.nodes)}
    for node in graph.nodes.values():
        for reference in node._references:
            found[node_name(reference)].append(node)
    for output in graph.outputs.values():
        found[node_name(output.value)].append(None)
    return found


def references(name: str, ports: Sequence[str]) -> list[str]:
    """How each of a node's outputs is named."""
    return [name] if len(ports) == 1 else [f"{name}.{port}" for port in ports]


def spellings(name: str, values: Mapping[str, str]) -> dict[str, str]:
    """For `redirect`: every way to name a node's outputs, which are given by port."""
    moves = {f"{name}.{port}": value for port, value in values.items()}
    return moves | ({name: next(iter(values.values()))} if len(values) == 1 else {})


def rewire(node: Node, moves: Mapping[str, str]) -> None:
    node.inputs = {key: moves.get(value, value) for key, value in node.inputs.items()}
    node.when = node.when and moves.get(node.when, node.when)
    if node.each:
        node.each = node.each | {"of": moves.get(node.each["of"], node.each["of"])}


def redirect(graph: Graph, moves: Mapping[str, str]) -> None:
    """Have whatever names one of these values name the other, attributes included."""
    for node in graph.nodes.values():
        rewire(node, moves)
    for output in graph.outputs.values():
        output.value = moves.get(output.value, output.value)
    graph._rebind_attrs({node_name(old): new for old, new in moves.items()} | dict(moves))


def nested_node(like: Node, nesting: Nesting, graph: Graph, inputs: Sequence[str]) -> Node:
    op = NestedOp(nesting, graph)
    return replace(like, op=nesting, definition=op, inputs=dict(enumerate(inputs)), given={})


def make_groups(scope: Scope, nesting: Nesting, groups: Sequence[Sequence[Node]]) -> list[Node]:
    """Put each group, given in running order, into one node that has the name of its last."""
    graph, made = scope.graph, []
    moves: dict[str, str] = {}
    home = {node.name: index for index, members in enumerate(groups) for node in members}
    exposed: list[dict[str, None]] = [{} for _ in groups]
    uses = [
        (home.get(name), used) for name, node in graph.nodes.items() for used in node._references
    ]
    uses += [(None, output.value) for output in graph.outputs.values()]
    for user, used in uses:
        if (owner := home.get(node_name(used), user)) != user and owner is not None:
            exposed[owner][used] = None
    for members, outputs in zip(groups, exposed, strict=True):
        made.append(_group(scope, nesting, members, list(outputs)))
        moves |= dict(zip(outputs, references(made[-1].name, list(outputs)), strict=True))
    by_last = {node.name: node for node in made}
    constants = {name for node in made if node.graph for name in node.graph.nodes} - home.keys()
    gone = home.keys() | constants - {node_name(used) for user, used in uses if user is None}
    kept = (name for name in graph.nodes if name not in gone or name in by_last)
    graph.nodes = {name: by_last.get(name) or graph.nodes[name] for name in kept}
    for name, index in home.items():  # for attributes
        moves.setdefault(name, made[index].name)
    redirect(graph, moves)
    return made


def _group(scope: Scope, nesting: Nesting, members: Sequence[Node], outputs: Sequence[str]) -> Node:
    """Constant tensors are copied in, since the group's code depends on them."""
    inner, names = Graph(), {node.name for node in members}
    given: dict[str, str] = {}
    for node in members:
        for used in node.inputs.values():
            if constant := scope.constant(used):
                inner.nodes.setdefault(constant.name, replace(constant))
            elif node_name(used) not in names and used not in given:
                given[used] = f"({len(given)})"
        inner.nodes[node.name] = replace(node)
        rewire(inner.nodes[node.name], given)
    inner.inputs = {name: Input(None, [], None) for name in given.values()}
    inner.outputs = {value: Output(value, [], None) for value in outputs}
    group = nested_node(members[-1], nesting, inner, list(given))
    return replace(group, attrs={}, provider=None, on_error=None)
