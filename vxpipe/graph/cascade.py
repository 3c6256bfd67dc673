"""`each`: choose detections, run a node on their crops, and attach the results to them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Le

from vxpipe.data.arrays import Array
from vxpipe.data.boxes import grown, has_area
from vxpipe.data.cropping import cut_format, cut_source_boxes, visible_parts
from vxpipe.data.detections import Detections
from vxpipe.data.image import Image
from vxpipe.data.predictions import class_ids_of
from vxpipe.data.recency import TrackMemory
from vxpipe.data.types import ImageType, ValueType, require_tracks
from vxpipe.errors import Error, Location, Mismatch, show, suggest
from vxpipe.graph.bound import as_value
from vxpipe.graph.calling import call_now
from vxpipe.graph.draft import Draft, Slots
from vxpipe.graph.op import Op, part
from vxpipe.graph.parameters import ClassList, Parameter
from vxpipe.graph.program import Body, Step, needed_steps
from vxpipe.graph.signature import Port

OPTIONS = {
    name: Parameter(name, annotation, default, False, doc)
    for name, annotation, default, doc in (
        ("margin", Annotated[float, Ge(0), Le(10)], 0.0, "Added on each side, in box sizes."),
        ("classes", ClassList | None, None, "Only for detections of these classes."),
        ("once_per_track", bool, False, "Run when a track is confirmed, and keep the result."),
    )
}


@dataclass(frozen=True)
class Choice:
    """The rows to run on, the source boxes to cut for them, and the tracks that have ended."""

    rows: Array
    boxes: Array
    ended: tuple[int, ...] = ()


@part("choose")
def choose(objects: Detections, *, margin: float, classes: ClassList | None) -> Choice:
    is_wanted = has_area(objects.boxes)
    if classes is not None and len(objects):
        is_wanted &= np.isin(objects.class_ids, class_ids_of(classes, objects.names))
    rows = np.flatnonzero(is_wanted)
    return Choice(rows, grown(objects.boxes[rows], margin))


@part("attach")
def attach(objects: Detections, choice: Choice, results: list[Any], *, name: str) -> Detections:
    by_row = dict(zip(choice.rows.tolist(), results, strict=True))
    return objects._with_attribute(name, [by_row.get(row) for row in range(len(objects))])


class _ChooseNewTracks:
    def __init__(self, *, margin: float, classes: ClassList | None) -> None:
        self._options: dict[str, Any] = {"margin": margin, "classes": classes}
        self._is_done: TrackMemory[bool] = TrackMemory()
        self._newest: list[int] = []

    def __call__(self, objects: Detections, image: Image, *, time: float, frame: int) -> Choice:
        require_tracks(objects, "each")
        ended = tuple(self._is_done.advance(time, frame))
        wanted, tracks = choose.kernel(objects, **self._options), _tracks(objects)
        is_new = has_area(visible_parts(image, wanted.boxes))
        for index, row in enumerate(wanted.rows):
            is_new[index] &= tracks[row] >= 0 and not self._is_done.recall(tracks[row])
        self._newest = [tracks[row] for row in wanted.rows[is_new]]
        for track in (*self._newest, *filter(self._is_done.recall, tracks)):
            self._is_done.see(track, True)
        return Choice(wanted.rows[is_new], wanted.boxes[is_new], ended)

    def undo(self) -> None:
        """Its frame failed, so the tracks that it chose have no results."""
        for track in self._newest:
            self._is_done.see(track, False)


class _AttachByTrack:
    def __init__(self, *, name: str) -> None:
        self._name = name
        self._results: dict[int, Any] = {}

    def __call__(self, objects: Detections, choice: Choice, results: list[Any]) -> Detections:
        tracks = _tracks(objects)
        for track in choice.ended:
            self._results.pop(track, None)
        self._results.update(zip((tracks[row] for row in choice.rows), results, strict=True))
        return objects._with_attribute(self._name, [self._results.get(track) for track in tracks])


choose_new_tracks = part("choose")(_ChooseNewTracks)
attach_by_track = part("attach")(_AttachByTrack)


@part("each")
def on_each(first: object, *read: object) -> list[Any]:
    """Declares the ports of a step with a body. The runtime runs the body."""
    raise AssertionError("a step with a body has no kernel")


def add_cascade(
    draft: Draft,
    name: str,
    objects: str,
    inputs: Sequence[str],
    options: Mapping[str, Any],
    location: Location | None,
    add_node: Callable[[Mapping[str, str]], Slots],
) -> Slots:
    """Add the steps of a node with `each`.

    Args:
        objects: The slot of the detections.
        inputs: The slots that the node reads.
        add_node: Adds the node's own steps, reading other slots in place of some.
    """
    images = [slot for slot in inputs if draft.types[slot].kind is Image]
    images = images or [slot for slot in inputs[:1] if draft.types[slot].kind is object]
    crops = {image: f"{name}/(crop of {image})" for image in images}
    for image, crop in crops.items():
        draft.types[crop] = ImageType(cut_format(getattr(draft.types[image], "format", None)))
    start = len(draft.steps)
    outputs = add_node(crops)
    steps = needed_steps(draft.take_from(start), outputs.values())

    settings, given = _settings(options), draft.types[objects]
    if given.kind not in (Detections, object):
        raise Mismatch(
            "detections, a pyramid or a list", given, "name a detect or track node", about="each"
        )
    if not images:
        raise _no_image()
    refuse_state(steps)
    if settings["classes"] is not None and (names := getattr(given, "names", None)):
        class_ids_of(settings["classes"], names)
    is_once = settings.pop("once_per_track")
    if is_once:
        require_tracks(given, "each")

    chooser, attacher = (choose_new_tracks, attach_by_track) if is_once else (choose, attach)
    choice = draft.add(
        f"{name}/(choose)",
        chooser,
        [objects, *images[:is_once]],
        ValueType(Choice),
        location,
        settings,
    )
    body = Body({crop: image for image, crop in crops.items()}, tuple(steps), outputs)
    results = add_body(draft, name, choice, body, location)
    attached = draft.add(
        f"{name}/(attach)",
        attacher,
        [objects, choice, results],
        given if given.kind is Detections else ValueType(Detections),
        location,
        {"name": name.rpartition("/")[2]},
    )
    return {"output": attached}


def refuse_state(steps: Sequence[Step]) -> None:
    if stateful := next((step for step in steps if step.bound.op.stateful), None):
        raise Mismatch(
            "a node without state, as what it runs on is no stream",
            f"'{stateful.name.partition('/(')[0]}', which has state, `when` or `every`",
            "move it out of what `each` repeats",
            about="each",
        )


def add_body(draft: Draft, name: str, first: str, body: Body, location: Location | None) -> str:
    """Add the step that runs `body`. Returns the slot of its list of results."""
    own = {*body.parts, *(slot for step in body.steps for slot in step.outputs)}
    read = [slot for step in body.steps for slot in step.inputs]
    read += [*body.parts.values(), *body.outputs.values()]
    outer = [first, *(slot for slot in dict.fromkeys(read) if slot not in own)]
    return draft.add(f"{name}/(each)", on_each, outer, ValueType(list), location, body=body)


def call_on_crops(
    op: Op[..., Any],
    inputs: Mapping[int | str, Any],
    arguments: Mapping[str, Any],
    options: Mapping[str, Any],
) -> Detections:
    """Run an op on data, one crop after another. Its results are attached under its name."""
    objects, settings = options.get("of"), _settings(options)
    if not isinstance(objects, Detections):
        raise Mismatch("detections, a pyramid or a list", show(objects), about="each")
    if settings.pop("once_per_track"):
        raise Error("`once_per_track` keeps results from frame to frame, so it needs a graph")
    first = next(iter(inputs), None)
    values = {
        key: as_value(data, Port("", (Image,))) if key == first else data
        for key, data in inputs.items()
    }
    choice = choose.kernel(objects, **settings)
    cuts = {k: cut_source_boxes(v, choice.boxes) for k, v in values.items() if isinstance(v, Image)}
    if not cuts:
        raise _no_image()
    results = []
    for crops in zip(*cuts.values(), strict=True):
        given = values | dict(zip(cuts, (crop and crop._shared() for crop in crops), strict=True))
        result: Any = call_now(op, given, dict(arguments)) if all(crops) else None
        results.append(result._asdict() if hasattr(result, "_fields") else result)
    return attach.kernel(objects.copy(), choice, results, name=op.name)


def _settings(options: Mapping[str, Any]) -> dict[str, Any]:
    try:
        for key in options.keys() - {"of", *OPTIONS}:
            raise Error(f"there is no key {show(key)}", suggest(key, ["of", *OPTIONS], "keys"))
        return {
            key: option.validate(options[key]) if key in options else option.default
            for key, option in OPTIONS.items()
        }
    except Error as error:
        raise Error(f"each: {error.message}", error.fix) from None


def _tracks(objects: Detections) -> list[int]:
    return [] if objects.track_ids is None else list(objects.track_ids.tolist())


def _no_image() -> Mismatch:
    fix = "give the frame under `in`; for several steps, make them a pipeline file and use it as op"
    return Mismatch("a node that takes an image, to cut crops from", "none", fix, about="each")
