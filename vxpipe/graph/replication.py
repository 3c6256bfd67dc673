"""`each` over a pyramid or a list: a node repeated for each item, as OpenVX replicates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from vxpipe.data.image import Image
from vxpipe.data.pyramid import Pyramid
from vxpipe.data.tensor import Tensor
from vxpipe.data.types import ImageType, PyramidType, ValueType
from vxpipe.errors import Location, Mismatch
from vxpipe.graph.definition import Definition
from vxpipe.graph.each import AddNode, Each, Repeated, repeated_node
from vxpipe.graph.eager import call_now, pack
from vxpipe.graph.program import Draft, Slots
from vxpipe.graph.signature import Port
from vxpipe.graph.step import Scope, Span

REPEATED = (Pyramid, list)


@dataclass(frozen=True, eq=False, kw_only=True)
class EachItem(Each):
    kinds: tuple[type, ...]
    """Of its outputs."""

    def run(self, scope: Scope) -> None:
        start, lengths = perf_counter(), list(map(len, scope.read(self.pieces.values())))
        _check_lengths(lengths)
        rows = self._repeat(scope, lengths[0], lambda whole, some: whole[some])
        gathered = [
            kind([row[name] for row in rows if row])
            for kind, name in zip(self.kinds, self.results, strict=True)
        ]
        scope.spans.append(Span.since(start, self.name))
        scope.write(self.outputs, gathered, scope.holds(self.inputs))


def add_replication(
    draft: Draft,
    name: str,
    leader: str,
    inputs: Sequence[str],
    node: Repeated,
    location: Location | None,
    add_node: AddNode,
) -> Slots:
    """As `add_cascade`. The pyramids and lists among the inputs go in step; others are shared."""
    items = {
        slot: f"{name}/(item of {slot})" for slot in inputs if draft.types[slot].kind in REPEATED
    }
    for slot, item in items.items():
        whole = draft.types[slot]
        draft.types[item] = (
            ImageType(whole.format) if isinstance(whole, PyramidType) else ValueType()
        )
    body = repeated_node(draft, leader, items, add_node)
    _check(leader in items, node.each)
    _check_lengths([getattr(draft.types[slot], "levels", None) for slot in items])
    first, gathered = draft.types[leader], {}
    for output, slot in body["results"].items():
        made, whole = draft.types[slot], ValueType(list)
        if isinstance(first, PyramidType) and isinstance(made, ImageType):
            whole = PyramidType(made.format, None, first.levels)
        gathered[output] = f"{name}/(each {output})"
        draft.types[gathered[output]] = whole
    outputs = tuple(gathered.values())
    kinds = tuple(draft.types[slot].kind for slot in outputs)
    draft.steps.append(
        EachItem(name=name, outputs=outputs, location=location, node=node, kinds=kinds, **body)
    )
    return gathered


def call_on_items(
    op: Definition,
    inputs: Mapping[int | str, Any],
    arguments: Mapping[str, Any],
    each: Mapping[str, Any],
) -> Any:
    """Run an op on data. There a list may also be a matrix, where a port takes only tensors."""
    leader = each["of"]
    ports = op.ports_by_key
    repeated = {
        key: value
        for key, value in inputs.items()
        if isinstance(value, REPEATED)
        and (value is leader or not (key in ports and _is_matrix(value, ports[key])))
    }
    _check(any(value is leader for value in inputs.values()), each)
    _check_lengths(list(map(len, repeated.values())))
    results = [
        call_now(op, {**inputs, **dict(zip(repeated, items, strict=True))}, dict(arguments))
        for items in zip(*repeated.values(), strict=True)
    ]
    columns = (
        [results]
        if len(op.outputs) == 1
        else [[r[i] for r in results] for i in range(len(op.outputs))]
    )
    gathered = [
        Pyramid(values) if isinstance(leader, Pyramid) and isinstance(values[0], Image) else values
        for values in columns
    ]
    return pack(op, op.outputs, gathered)


def _is_matrix(value: Sequence[Any], port: Port) -> bool:
    return port.kinds == (Tensor,) and all(isinstance(item, list | int | float) for item in value)


def _check_lengths(lengths: Sequence[int | None]) -> None:
    if len(known := set(lengths) - {None}) > 1:
        got = " and ".join(sorted(map(str, known)))
        raise Mismatch("pyramids and lists of one length", got, about="each")


def _check(is_an_input: bool, options: Mapping[str, Any]) -> None:
    if not is_an_input:
        fix = "name it under `in` too, at the port that takes its items"
        raise Mismatch("a pyramid or list that the node reads", "another", fix, about="each")
    for key in options.keys() - {"of"}:
        raise Mismatch("no options for a pyramid or list", key, about="each")
