"""`delay`: a value from an earlier frame, and the only way to close a loop.

With an `initial`, a delay is two steps that share their state. One recalls, before its input is
known, and one feeds, as soon as it is. The next frame's recall waits for that.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from annotated_types import Ge, Le

from vxpipe.data.image import Image
from vxpipe.data.pyramid import Pyramid
from vxpipe.data.types import TensorType, ValueType, is_kind, type_of, type_of_kind
from vxpipe.data.values import snapshot
from vxpipe.errors import Location, Mismatch
from vxpipe.graph.draft import Draft
from vxpipe.graph.op import op, part

if TYPE_CHECKING:
    from vxpipe.graph.graph import Node

_Frames: TypeAlias = Annotated[int, Ge(1), Le(1000)]


class _Past:
    def __init__(self, *, frames: _Frames = 1) -> None:
        self._frames = frames
        self._values: tuple[Any, ...] = ()
        self._before_feed = self._values
        self._picture: ValueType | None = None

    def feed(self, value: object) -> None:
        self._before_feed = self._values
        self._values = (*self._values, snapshot(value))[-self._frames :]

    def undo(self) -> None:
        """Its frame did not get through. Other delays may not have aged, so this one must not."""
        self._values = self._before_feed

    def _expect(self, value: object) -> None:
        picture = type_of(value) if isinstance(value, Image | Pyramid) else None
        if picture != self._picture:  # nothing from before a change of size would fit
            self._values, self._picture = (), picture


class _Recall(_Past):
    def __call__(self, initial: object) -> object:
        self._expect(initial)
        value = self._values[0] if len(self._values) == self._frames else initial
        if isinstance(value, Image) and isinstance(initial, Image) and value.size == initial.size:
            geometry = initial._geometry or value._geometry
            return Image(value.planes, value.format, *value._tags, geometry, initial._valid)
        return value


class _Feed:
    """Declares the port of `_Past.feed`."""

    def __call__(self, value: object) -> None: ...


def _delayed_type(value: ValueType, initial: ValueType | None = None) -> ValueType:
    """Lengths of tensors may differ from frame to frame, and a 0 may be followed by fractions."""
    given = initial or value
    if isinstance(given, TensorType):
        return type_of_kind(given.kind)
    return ValueType(float) if given.kind is int and initial else given


class _Delay(_Past):
    """A value as it was some frames ago in its stream. With `initial` it may close a loop.

    It starts again when the size or format of its image or pyramid changes.

    Args:
        initial: What it gives until it has so many frames. In YAML write `initial: NAME`, or a
            number. Without it, that is the earliest value so far.
        frames: How far back.
    """

    def __call__(self, value: object, initial: object = None) -> object:
        self._expect(value)
        earliest = next(iter(self._values), value)
        self.feed(value)
        return earliest


delay = op("delay", rule=_delayed_type)(_Delay)
recall = part("delay")(_Recall)
feed = part("feed")(_Feed)


def loop_ends(node: Node) -> tuple[str | None, str] | None:
    """For a delay with an `initial`, the names of what feeds it and of that."""
    inputs = node.inputs
    initial = inputs.get("initial", inputs.get(1))
    if node.definition is not delay or initial is None:
        return None
    return inputs.get("value", inputs.get(0)), initial


def add_recall(
    draft: Draft, name: str, initial: str, params: Mapping[str, Any], location: Location | None
) -> str:
    first = draft.types[initial]
    return draft.add(name, recall, [initial], _delayed_type(first, first), location, params)


def add_feed(draft: Draft, name: str, value: str, location: Location | None) -> None:
    """Put the feeding step right after the later of the recall and the step that makes `value`."""
    first, later = draft.types[name], draft.types[value]
    is_known = object not in (first.kind, later.kind)
    is_alike = is_kind(later.kind, (first.kind,)) or is_kind(first.kind, (later.kind,))
    if is_known and not (first.admits(later) if first.kind in (Image, Pyramid) else is_alike):
        raise Mismatch(f"a value like its `initial`, which is {first}", later, about="in")
    makers = [i for i, step in enumerate(draft.steps) if {name, value} & set(step.outputs)]
    draft.add(f"{name}/(feed)", feed, [value], ValueType(), location)
    draft.steps.insert(makers[-1] + 1, replace(draft.steps.pop(), feeds=name))
