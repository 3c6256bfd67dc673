"""`delay`: a value from an earlier frame, and the only way to close a loop.

With an `initial`, a delay is two steps that share their state. `Delay` recalls, before its input
is known, and `Feed` feeds, as soon as it is. The next frame's recall waits for that.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

from annotated_types import Ge, Le

from vxpipe.data.image import Image
from vxpipe.data.pyramid import Pyramid
from vxpipe.data.types import TensorType, ValueType, is_kind, type_of, type_of_kind
from vxpipe.data.values import snapshot
from vxpipe.errors import Location, Mismatch
from vxpipe.graph.graph import Node
from vxpipe.graph.op import op
from vxpipe.graph.program import Draft
from vxpipe.graph.step import Scope, Step

_Frames: TypeAlias = Annotated[int, Ge(1), Le(1000)]


def _delayed_type(value: ValueType, initial: ValueType | None = None) -> ValueType:
    """Lengths of tensors may differ from frame to frame, and a 0 may be followed by fractions."""
    given = initial or value
    if isinstance(given, TensorType):
        return type_of_kind(given.kind)
    return ValueType(float) if given.kind is int and initial else given


class _Past:
    """A value as it was some frames ago in its stream. With `initial` it may close a loop.

    It starts again when the size or format of its image or pyramid changes.

    Args:
        initial: What it gives until it has so many frames. In YAML write `initial: NAME`, or a
            number. Without it, that is the earliest value so far.
        frames: How far back.
    """

    def __init__(self, *, frames: _Frames = 1) -> None:
        self._frames = frames
        self._values: tuple[Any, ...] = ()
        self._before_feed = self._values
        self._picture: ValueType | None = None

    def __call__(self, value: object, initial: object = None) -> object:
        """What it gives on a frame, before `value` is fed."""
        like = value if initial is None else initial
        picture = type_of(like) if isinstance(like, Image | Pyramid) else None
        if picture != self._picture:  # nothing from before a change of size would fit
            self._values, self._picture = (), picture
        if initial is None:
            return next(iter(self._values), value)
        past = self._values[0] if len(self._values) == self._frames else initial
        if isinstance(past, Image) and isinstance(initial, Image) and past.size == initial.size:
            geometry = initial.own_geometry or past.own_geometry
            return Image(past.planes, past.format, *past.tags, geometry, initial.own_region)
        return past

    def feed(self, value: object) -> None:
        self._before_feed = self._values
        self._values = (*self._values, snapshot(value))[-self._frames :]

    def undo(self, is_abandoned: bool) -> None:
        """Its frame did not get through. Other delays may not have aged, so this one must not."""
        self._values = self._before_feed


delay_op = op("delay")(_Past)


@dataclass(frozen=True, eq=False, kw_only=True)
class Delay(Step):
    """It reads the `initial` or, if there is none, the value. Its turn lasts until it is fed."""

    frames: int
    has_initial: bool

    def run(self, scope: Scope) -> None:
        past, given = self.past(scope), scope.values[self.inputs[0]]
        recalled = past(None, given) if self.has_initial else past(given)
        scope.write(self.outputs, [snapshot(recalled)], False)

    def run_at_end(self, scope: Scope, flushed: Step) -> None:
        """There is no next frame."""

    def past(self, scope: Scope) -> Any:
        return scope.turn.take(self.name, lambda _: _Past(frames=self.frames), str(self.frames))

    @property
    def places(self) -> list[str]:
        return [self.name]


@dataclass(frozen=True, eq=False, kw_only=True)
class Feed(Step):
    delay: Delay

    def run(self, scope: Scope) -> None:
        past = self.delay.past(scope)
        past.feed(scope.values[self.inputs[0]])
        scope.undoing.append(past.undo)
        if not scope.may_be_abandoned:  # or the next frame waits until this one is through
            scope.turn.release(self.delay.name)

    def run_at_end(self, scope: Scope, flushed: Step) -> None:
        """There is no next frame."""

    def serving(self, wanted: Collection[str]) -> Step | None:
        return self if self.delay.name in wanted else None


def loop_ends(node: Node) -> tuple[str | None, str] | None:
    """For a delay with an `initial`, the names of what feeds it and of that."""
    inputs = node.inputs
    initial = inputs.get("initial", inputs.get(1))
    if node.definition is not delay_op or initial is None:
        return None
    return inputs.get("value", inputs.get(0)), initial


def add_delay(
    draft: Draft,
    name: str,
    node: Node,
    read: str,
    frames: int,
    location: Location | None,
    *,
    has_initial: bool,
) -> Delay:
    given = draft.types[read]
    draft.types[name] = _delayed_type(given, given if has_initial else None)
    step = Delay(
        name=name,
        inputs=(read,),
        outputs=(name,),
        location=location,
        node=node,
        frames=frames,
        has_initial=has_initial,
    )
    draft.steps.append(step)
    return step


def add_feed(draft: Draft, delay: Delay, value: str) -> None:
    """Put the feeding step right after the later of the delay and the step that makes `value`."""
    name = delay.name
    first, later = draft.types[name], draft.types[value]
    is_known = object not in (first.kind, later.kind)
    is_alike = is_kind(later.kind, (first.kind,)) or is_kind(first.kind, (later.kind,))
    if (
        delay.has_initial
        and is_known
        and not (first.admits(later) if first.kind in (Image, Pyramid) else is_alike)
    ):
        raise Mismatch(f"a value like its `initial`, which is {first}", later, about="in")
    makers = [i for i, step in enumerate(draft.steps) if {name, value} & set(step.outputs)]
    feed = Feed(name=name, inputs=(value, name), outputs=(), location=delay.location, delay=delay)
    draft.steps.insert(makers[-1] + 1, feed)
