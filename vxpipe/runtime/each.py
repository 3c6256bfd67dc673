"""Runs the body of a node with `each`: step by step, on a batch of crops or items at a time."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError
from typing import Any

from vxpipe.data.cropping import cut_source_boxes
from vxpipe.data.image import Image
from vxpipe.data.types import type_of
from vxpipe.data.values import shared
from vxpipe.errors import Mismatch
from vxpipe.graph.bound import as_value
from vxpipe.graph.program import Body, Step
from vxpipe.graph.replication import check_lengths
from vxpipe.media.sinks.writer import Stamp
from vxpipe.runtime.failures import blaming
from vxpipe.runtime.sessions import step_runners

_BATCH = 16
"""Crops whose tensors exist at once. It bounds memory, however many detections there are."""


def run_body(
    step: Step, inputs: Sequence[Any], stamp: Stamp, cancelled: threading.Event
) -> list[Any]:
    """The body's result for each part, or None for a box that lies outside the image."""
    body = step.body
    assert body is not None
    outer = dict(zip(step.inputs, inputs, strict=True))
    wholes = [outer[slot] for slot in body.parts.values()]
    with blaming(step, stamp):
        check_lengths([] if body.cuts else list(map(len, wholes)))
    count, size = len(inputs[0].boxes if body.cuts else inputs[0]), _batch_size(body)
    results: list[Any] = [None] * count
    for start in range(0, count, size):
        rows = slice(start, start + size)
        with blaming(step, stamp):
            parts = [_cut(w, inputs[0].boxes[rows]) if body.cuts else w[rows] for w in wholes]
        batch = {
            row: outer | dict(zip(body.parts, map(shared, together), strict=True))
            for row, together in enumerate(zip(*parts, strict=True), start)
            if not body.cuts or all(together)
        }
        for inner in body.steps:
            if cancelled.is_set():
                raise CancelledError
            calls = [[values[slot] for slot in inner.inputs] for values in batch.values()]
            for values, made in zip(
                batch.values(), _run(inner, calls, stamp, cancelled), strict=True
            ):
                values.update(zip(inner.outputs, map(shared, made), strict=True))
        for row, values in batch.items():
            named = {name: values[slot] for name, slot in body.outputs.items()}
            results[row] = next(iter(named.values())) if len(named) == 1 else named
    return results


def _run(
    step: Step, calls: Sequence[Sequence[Any]], stamp: Stamp, cancelled: threading.Event
) -> list[list[Any]]:
    if step.body is not None:
        return [[run_body(step, inputs, stamp, cancelled)] for inputs in calls]
    with blaming(step, stamp):
        ports = step.bound.inputs  # a caller's list may hold bare arrays
        return step.bound.run_batch([[*map(shared, map(as_value, c, ports))] for c in calls])


def _cut(image: Any, boxes: Any) -> list[Image | None]:
    if not isinstance(image, Image):
        raise Mismatch("an image to cut crops from", type_of(image), about="each")
    return cut_source_boxes(image, boxes)


def _batch_size(body: Body) -> int:
    """A multiple of the models' fixed batch, so that only the last batch is padded."""
    runners = (runner for step in body.steps for runner in step_runners(step).values())
    fixed = max((runner.fixed_batch or 1 for runner in runners), default=1)
    return -(-_BATCH // fixed) * fixed
