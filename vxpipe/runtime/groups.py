"""What is known of the values inside a group without computing them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from vxpipe.data.types import ValueType
from vxpipe.errors import Error
from vxpipe.graph.call import Group


def types_inside(group: Group, inputs: Sequence[ValueType]) -> dict[str, Any] | None:
    """The type of each slot; None if a part refuses its inputs, and so must run to say why."""
    types = dict(zip(group.inputs, inputs, strict=True))
    try:
        for part in group.parts:
            made = part.bound.output_types(*(types[slot] for slot in part.inputs))
            types.update(zip(part.outputs, made, strict=True))
    except Error:
        return None
    return types


def origins(group: Group) -> Mapping[str, Sequence[str]]:
    """For each slot, the inputs and constants that it comes from, those of first ports first."""
    found = {slot: [slot] for slot in group.inputs}
    for part in group.parts:
        behind = list(dict.fromkeys(origin for slot in part.inputs for origin in found[slot]))
        found |= dict.fromkeys(part.outputs, behind or list(part.outputs))
    return found
