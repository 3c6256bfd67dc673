"""Runs a group as one model on a device: planes go up, and small results come down.

The model's inputs and outputs are named by place: `in0 plane1` is the second plane of the group's
first input, `part2 rows` is a table for its third step, and `out0 scores` is of its first output.
"""

from __future__ import annotations

import logging
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.data.image import Image
from vxpipe.data.predictions import Classes
from vxpipe.data.tensor import Tensor
from vxpipe.data.types import ValueType, type_of
from vxpipe.errors import Error, ModelError
from vxpipe.graph import marks
from vxpipe.graph.call import Call, Group
from vxpipe.inference.batching import in_batches, padded_to_a_bucket
from vxpipe.inference.opening import KnownShapes
from vxpipe.inference.provider import Provider
from vxpipe.inference.session import Feed, Session
from vxpipe.ops.tasks.classification import class_names_for
from vxpipe.ops.tasks.families import decoding
from vxpipe.ops.tasks.families.choosing import find_family
from vxpipe.ops.tasks.families.family import Candidates
from vxpipe.ops.tasks.finishing import finish_detections
from vxpipe.ops.tensor.fitting import Fitting, place
from vxpipe.ops.tensor.inference import as_outputs
from vxpipe.ops.tensor.planes import chroma_step, planes_of, reading_tables, sampling_tables
from vxpipe.ops.tensor.tunnel import pixel_coding
from vxpipe.runtime.groups import origins, types_inside

EVERY_ROW = "every "
"""Before the name of an output that has all of a detector's rows, and not just the best."""
TOTAL = "total"
"""An output that is NaN or +inf if the answers may rest on such numbers."""
VERSION = 2
"""Of these conventions. A stored graph may name a model that was merged by earlier ones."""

_POINT_SIZES = {"keypoints": 3, "polygons": 2}
_REMEMBERED = 32
_MAX_FIXED_SHAPES = 4
"""For providers that compile a model anew for each."""

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Setup:
    """What the frames of one size and format share."""

    session: Session
    tables: dict[str, Feed]
    types: dict[str, Any]
    has_failed: bool = False


@dataclass
class _Call:
    setup: _Setup
    feeds: dict[str, Any] = field(default_factory=dict)
    names: tuple[str, ...] = ()


_Answers: TypeAlias = Sequence[Mapping[str, Array]]


class MergedModel:
    def __init__(
        self,
        group: Group,
        provider: Provider,
        open: Callable[[KnownShapes], Session],
        gather: Callable[[Sequence[_Call], Callable[[Sequence[_Call]], _Answers]], _Answers] | None,
    ) -> None:
        self._group = group
        self._provider = provider
        self._open = open
        about = group.marks[marks.LOWERED]
        self._inputs = frozenset(about["inputs"])
        self._names = tuple(name for name in about["outputs"] if not name.startswith(EVERY_ROW))
        self._crowded_names = tuple(
            EVERY_ROW + name if EVERY_ROW + name in about["outputs"] else name
            for name in self._names
        )
        self._gather = gather if about["batches"] and not provider.fixes_shapes else None
        self._origins = origins(group)
        self._setups: OrderedDict[Hashable, _Setup | None] = OrderedDict()
        self._fixed: set[KnownShapes] = set()
        self._said: set[str] = set()
        self._is_broken = False
        self._lock = threading.Lock()

    def load(self) -> bool:
        """Whether the model loads, as far as can be known before a frame."""
        try:
            if self._group.marks[marks.LOWERED].get("version") != VERSION:
                raise ModelError("another release merged it; apply the passes again")
            if not self._provider.fixes_shapes:
                self._open(KnownShapes())
        except ModelError as error:
            self._is_broken = True
            self._say(error.message)
        return not self._is_broken

    def __call__(self, inputs: Sequence[Any]) -> list[Any] | None:
        if self._is_broken or not all(isinstance(value, Image | Tensor) for value in inputs):
            return None
        feeds = self._feeds(inputs)
        setup = self._setup(inputs, feeds)
        if setup is None or setup.has_failed:
            return None
        try:
            arrays = self._run(_Call(setup, feeds, self._names))
            if TOTAL in arrays and not (arrays[TOTAL] < np.inf).all():
                return None  # unmerged, the node at fault sees the numbers and says which they are
            made = self._outputs(setup, inputs, arrays)
            if made is None:
                self._names = self._crowded_names  # and the next frame is likely crowded too
                made = self._outputs(setup, inputs, self._run(_Call(setup, feeds, self._names)))
        except ModelError as error:
            setup.has_failed = True
            self._say(error.message)
            return None
        return made

    def _feeds(self, inputs: Sequence[Any]) -> dict[str, Any]:
        feeds: dict[str, Any] = {}
        for index, value in enumerate(inputs):
            if isinstance(value, Image):
                feeds |= {f"in{index} plane{i}": p[None] for i, p in enumerate(planes_of(value))}
            else:
                feeds[f"in{index}"] = value.resident or value.numpy()
        return {
            name: np.ascontiguousarray(feed) if isinstance(feed, np.ndarray) else feed
            for name, feed in feeds.items()
            if name in self._inputs
        }

    def _setup(self, inputs: Sequence[Any], feeds: Mapping[str, Any]) -> _Setup | None:
        key = tuple((type_of(value), getattr(value, "_tags", None)) for value in inputs)
        with self._lock:
            if key not in self._setups:
                try:
                    self._setups[key] = self._set_up(inputs, feeds, [given for given, _ in key])
                except ModelError as error:
                    self._setups[key] = None
                    self._say(error.message)
                if len(self._setups) > _REMEMBERED:
                    self._setups.popitem(last=False)
            self._setups.move_to_end(key)
            return self._setups[key]

    def _set_up(
        self, inputs: Sequence[Any], feeds: Mapping[str, Any], given: Sequence[ValueType]
    ) -> _Setup | None:
        types = types_inside(self._group, given)
        if types is None:
            return None
        tables = {
            name: table for name, table in self._tables(inputs).items() if name in self._inputs
        }
        shapes = KnownShapes()
        if self._provider.fixes_shapes:
            shapes = _pinned({**feeds, **tables})
            if len(self._fixed | {shapes}) > _MAX_FIXED_SHAPES:
                raise ModelError(f"{self._provider} has compiled it for {len(self._fixed)} sizes")
            self._fixed.add(shapes)
        session = self._open(shapes)
        return _Setup(session, {name: session.keep(t) for name, t in tables.items()}, types)

    def _tables(self, inputs: Sequence[Any]) -> dict[str, Array]:
        tables: dict[str, Array] = {}
        for index, value in enumerate(inputs):
            if isinstance(value, Image):
                tables |= {f"in{index} {name}": t for name, t in reading_tables(value).items()}
        for index, part in enumerate(self._group.parts):
            if part.bound.op.name == "image_to_tensor":
                image, params = self._images(part, inputs)[0], part.bound.params
                figures = Fitting.of(params).figures(image.size)
                made = sampling_tables(image.size, figures, params, chroma_step(image))
                tables |= {f"part{index} {name}": table for name, table in made.items()}
        return tables

    def _images(self, part: Call, inputs: Sequence[Any]) -> list[Image]:
        """Those that a part's image was made from. Lowered image ops keep their grid."""
        by_slot = dict(zip(self._group.inputs, inputs, strict=True))
        found = (by_slot.get(slot) for slot in self._origins[part.inputs[0]])
        return [value for value in found if isinstance(value, Image)]

    def _run(self, call: _Call) -> Mapping[str, Array]:
        if self._gather is None or not all(isinstance(f, np.ndarray) for f in call.feeds.values()):
            return _run_together([call])[0]
        return self._gather([call], self._run_each)[0]

    def _run_each(self, calls: Sequence[_Call]) -> _Answers:
        most = self._provider.batch
        return in_batches(
            calls, lambda call: (call.setup, call.names), lambda _: most, _run_together
        )

    def _outputs(
        self, setup: _Setup, inputs: Sequence[Any], arrays: Mapping[str, Array]
    ) -> list[Any] | None:
        """None if a detector has more candidates than came down."""
        values = dict(zip(self._group.inputs, inputs, strict=True))
        fetched: dict[str, dict[str, Array]] = {slot: {} for slot in self._group.outputs}
        for name in (name for name in arrays if name != TOTAL):
            output, _, field = name.removeprefix(EVERY_ROW).partition(" ")
            fetched[self._group.outputs[int(output.removeprefix("out"))]][field] = arrays[name]
        is_whole = any(name.startswith(EVERY_ROW) for name in arrays)
        for part in self._group.parts:
            given = [values.get(slot) for slot in part.inputs]
            own = [fetched.get(slot) or {"": _hollow(setup.types[slot])} for slot in part.outputs]
            params = part.bound.params
            match part.bound.op.name:
                case "image_to_tensor":
                    made: Sequence[Any] = [_tensor(own[0][""], self._images(part, inputs), params)]
                case "infer":
                    tensors = [value for value in given if isinstance(value, Tensor)]
                    made = as_outputs([one[""] for one in own], tensors, params["model"])
                case "vector":
                    made = [Tensor(own[0][""][0] if part.outputs[0] in fetched else own[0][""])]
                case "top_k":
                    made = [_classes(own[0], given[0], params)]
                case "decode_detections":
                    made = [_detections(own[0], given[0], params, is_whole)]
                    if made[0] is None:
                        return None
                case _:
                    continue
            values.update(zip(part.outputs, made, strict=True))
        return [values[slot] for slot in self._group.outputs]

    def _say(self, cause: str) -> None:
        if cause not in self._said and len(self._said) < _REMEMBERED:
            self._said.add(cause)
            message = "node '%s' runs unmerged on %s, with its other steps on the host: %s"
            _log.warning(message, self._group.name, self._provider, cause)


def _run_together(calls: Sequence[_Call]) -> _Answers:
    first, batch = calls[0], padded_to_a_bucket(calls)
    feeds = first.feeds
    if len(calls) > 1:
        feeds = {name: np.concatenate([call.feeds[name] for call in batch]) for name in feeds}
    arrays = first.setup.session.run(feeds | first.setup.tables, first.names)
    named = dict(zip(first.names, arrays, strict=True))
    if len(calls) == 1:
        return [named]
    if any(array.shape[:1] != (len(batch),) for array in arrays):
        return [_run_together([call])[0] for call in calls]
    return [{name: a[i : i + 1] for name, a in named.items()} for i in range(len(calls))]


def _pinned(feeds: Mapping[str, Any]) -> KnownShapes:
    """An open size is named after its input and axis, but for the batch."""
    sizes = [(f"{name} {axis}", n) for name, f in feeds.items() for axis, n in enumerate(f.shape)]
    return KnownShapes((), (("batch", 1), *sizes))


def _hollow(described: Any) -> Array:
    """An array of a tensor's shape that takes no memory."""
    return np.broadcast_to(0, [size or 0 for size in getattr(described, "shape", None) or ()])


def _tensor(array: Array, images: Sequence[Image], params: Mapping[str, Any]) -> Tensor:
    placed = next((image for image in images if image.own_geometry), images[0]).geometry
    geometry = place(placed.size, Fitting.of(params)).geometry(placed)
    coding = pixel_coding(params["order"], params["scale"], params["mean"], params["std"])
    return Tensor(array, layout=params["layout"], geometry=geometry, coding=coding)


def _classes(best: Mapping[str, Array], scores: Any, params: Mapping[str, Any]) -> Classes:
    names = class_names_for(scores, params["labels"])
    return Classes(class_ids=best["class_ids"][0], scores=best["scores"][0], names=names)


def _detections(
    arrays: Mapping[str, Array], output: Any, params: Mapping[str, Any], is_whole: bool
) -> Any:
    if output.geometry is None:
        raise Error(
            "the model's input does not know its picture", "feed infer from image_to_tensor"
        )
    reading = find_family(params["model"], params["family"], params["labels"])
    threshold = reading.threshold if params["threshold"] is None else params["threshold"]
    fields = {name: array[0] for name, array in arrays.items()}
    table, prototypes = fields.pop("table"), fields.pop("prototypes", None)
    is_kept = table[:, 4] >= threshold
    if len(table) == decoding.BEST_ROWS and is_kept.all() and not is_whole:
        return None
    extras: dict[str, Any] = {name: array[is_kept] for name, array in fields.items()}
    for name in extras.keys() & _POINT_SIZES.keys():
        extras[name] = fields[name].reshape(len(table), -1, _POINT_SIZES[name])[is_kept]
    if prototypes is not None:
        extras["masks"] = decoding.prototype_masks(extras.pop("coefficients"), prototypes)
    boxes, scores, class_ids = table[is_kept, :4], table[is_kept, 4], table[is_kept, 5]
    found = Candidates(boxes=boxes, scores=scores, class_ids=class_ids.astype(np.int64), **extras)
    choices = {name: params[name] for name in ("iou", "agnostic", "classes", "max_detections")}
    return finish_detections(found, reading, output.geometry, **choices)
