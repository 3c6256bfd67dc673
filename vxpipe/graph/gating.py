"""`when` and `every`: a gate in front of a node's steps, and a hold behind each of its outputs.

Only those two see frames in order, so the work between them still runs on several at once.
"""

from __future__ import annotations

from dataclasses import replace
from types import NoneType
from typing import Annotated, Any

from annotated_types import Ge

from vxpipe.data.counts import Events
from vxpipe.data.detections import Detections
from vxpipe.data.predictions import Classes
from vxpipe.data.types import ValueType
from vxpipe.data.values import snapshot
from vxpipe.errors import Location, Mismatch
from vxpipe.graph.bound import BoundOp
from vxpipe.graph.draft import Draft, Slots
from vxpipe.graph.op import part
from vxpipe.graph.parameters import Parameter

_EVERY = Parameter("every", Annotated[int, Ge(1)], 1, False, "")
_EMPTY: dict[type, Any] = {
    Detections: Detections(),
    Classes: Classes(class_ids=(), scores=()),
    Events: Events(),
    list: [],
    NoneType: None,
}
"""What a node gives until it first runs. For other kinds there is no such value."""


class _Gate:
    def __init__(self, *, period: int, must_start: bool) -> None:
        self._period = period
        self._is_forced = must_start
        self._is_wanted = False
        self._frames = 0

    def __call__(self, when: bool = True) -> bool:
        # Remembered until the next turn, or a change on a skipped frame would never be looked at.
        self._is_wanted |= when
        is_open = self._is_forced or (self._is_wanted and self._frames % self._period == 0)
        self._is_wanted &= not is_open
        self._is_forced = False
        self._frames += 1
        return is_open

    def undo(self) -> None:
        """Its frame failed, so there may be nothing to hold."""
        self._is_forced = True


class _Hold:
    def __init__(self, *, initial: object) -> None:
        self._last = initial

    def __call__(self, is_open: bool, value: object) -> object:
        if is_open:
            self._last = Events() if isinstance(value, Events) else snapshot(value)
        return value if is_open else self._last


gate = part("gate")(_Gate)
hold = part("hold")(_Hold)


def add_gate(
    draft: Draft,
    start: int,
    name: str,
    outputs: Slots,
    when: str | None,
    every: Any,
    location: Location | None,
) -> Slots:
    """Put the steps from `start` on, which give `outputs`, behind a gate."""
    if when is not None and draft.types[when].kind not in (bool, object):
        fix = "name a node that gives one, such as motion"
        raise Mismatch("a value that is true or false", draft.types[when], fix, about="when")
    period = 1 if every is None else _EVERY.validate(every)
    kinds = {output: draft.types[slot].kind for output, slot in outputs.items()}
    params = {
        "period": period,
        "must_start": not _EMPTY.keys() >= set(kinds.values()),
    }
    gated = draft.take_from(start)
    inputs = [] if when is None else [when]
    is_open = draft.add(f"{name}/(gate)", gate, inputs, ValueType(bool), location, params)
    draft.steps += [step if step.gate else replace(step, gate=is_open) for step in gated]
    return {
        output: draft.add(
            f"{name}/(hold{f' {output}' if len(outputs) > 1 else ''})",
            hold,
            [is_open, slot],
            draft.types[slot],
            location,
            {"initial": _EMPTY.get(kinds[output])},
        )
        for output, slot in outputs.items()
    }


def stride(bound: BoundOp) -> int:
    """One frame in how many, at most, a step lets through."""
    return int(bound.params["period"]) if bound.op is gate else 1
