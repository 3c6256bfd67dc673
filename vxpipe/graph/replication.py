"""`each` over a pyramid or a list: a node repeated for each item, as OpenVX replicates."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from vxpipe.data.image import Image
from vxpipe.data.pyramid import Pyramid
from vxpipe.data.tensor import Tensor
from vxpipe.data.types import ImageType, PyramidType, ValueType
from vxpipe.errors import Location, Mismatch
from vxpipe.graph.calling import call_now, pack
from vxpipe.graph.cascade import add_body, refuse_state
from vxpipe.graph.draft import Draft, Slots
from vxpipe.graph.op import Op, part
from vxpipe.graph.program import Body, needed_steps
from vxpipe.graph.signature import Port

REPEATED = (Pyramid, list)


@part("gather")
def gather(results: list[Any], *, output: str | None, as_pyramid: bool) -> object:
    values = [result if output is None else result[output] for result in results]
    return Pyramid(values) if as_pyramid else values


def add_replication(
    draft: Draft,
    name: str,
    leader: str,
    inputs: Sequence[str],
    options: Mapping[str, Any],
    location: Location | None,
    add_node: Callable[[Mapping[str, str]], Slots],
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
    start = len(draft.steps)
    outputs = add_node(items)
    steps = needed_steps(draft.take_from(start), outputs.values())
    _check(leader in items, options)
    refuse_state(steps)
    check_lengths([getattr(draft.types[slot], "levels", None) for slot in items])

    body = Body({item: slot for slot, item in items.items()}, tuple(steps), outputs, cuts=False)
    results, gathered = add_body(draft, name, leader, body, location), {}
    for output, slot in outputs.items():
        made, first = draft.types[slot], draft.types[leader]
        whole = ValueType(list)
        if isinstance(first, PyramidType) and isinstance(made, ImageType):
            whole = PyramidType(made.format, None, first.levels)
        key = output if len(outputs) > 1 else None
        params = {"output": key, "as_pyramid": whole.kind is Pyramid}
        step = f"{name}/(gather{f' {key}' if key else ''})"
        gathered[output] = draft.add(step, gather, [results], whole, location, params)
    return gathered


def call_on_items(
    op: Op[..., Any],
    inputs: Mapping[int | str, Any],
    arguments: Mapping[str, Any],
    each: Mapping[str, Any],
) -> Any:
    """Run an op on data. There a list may also be a matrix, where a port takes only tensors."""
    leader = each["of"]
    ports = op._ports_by_key
    repeated = {
        key: value
        for key, value in inputs.items()
        if isinstance(value, REPEATED)
        and (value is leader or not (key in ports and _is_matrix(value, ports[key])))
    }
    _check(any(value is leader for value in inputs.values()), each)
    check_lengths(list(map(len, repeated.values())))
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


def check_lengths(lengths: Sequence[int | None]) -> None:
    if len(known := set(lengths) - {None}) > 1:
        got = " and ".join(sorted(map(str, known)))
        raise Mismatch("pyramids and lists of one length", got, about="each")


def _check(is_an_input: bool, options: Mapping[str, Any]) -> None:
    if not is_an_input:
        fix = "name it under `in` too, at the port that takes its items"
        raise Mismatch("a pyramid or list that the node reads", "another", fix, about="each")
    for key in options.keys() - {"of"}:
        raise Mismatch("no options for a pyramid or list", key, about="each")
