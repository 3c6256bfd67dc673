"""Resampling, and the ops that put an image on another grid."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vxpipe.ops.emitters.operands import Frame, Picture, saturated, whole
from vxpipe.ops.emitters.per_pixel import pixel_of
from vxpipe.ops.emitters.recipe import NotLowerable
from vxpipe.ops.emitters.site import Site, emits
from vxpipe.ops.places import Place
from vxpipe.ops.tensor.fit import Pair
from vxpipe.ops.tensor.planes import AXES, sampling_tables
from vxpipe.ops.tensor.taps import count
from vxpipe.ops.vision import transforms


def resampled(channels: Any, table: Callable[[str], Any], grid: str, antialias: bool) -> Any:
    """Pillow goes across first and rounds between; otherwise rows first is less to gather."""
    for axis in AXES if antialias else AXES[::-1]:
        indices, weights = (table(f"{grid} {axis} {part}") for part in ("indices", "weights"))
        if axis == "rows":
            channels = np.sum(np.take(channels, indices, axis=2) * weights[..., None], axis=3)
        else:
            channels = np.sum(np.take(channels, indices, axis=3) * weights, axis=4)
        if antialias or axis == "columns":
            channels = saturated(channels)
    return channels


def _frame(picture: Picture) -> Frame:
    if picture.frame is None:
        raise NotLowerable("on a device an image keeps its grid")
    return picture.frame


def pair(picture: Picture, numbers: Sequence[Any]) -> Any:
    return np.stack([picture.size[0].like(number) for number in numbers])


def _picked(picture: Picture, columns: Any, rows: Any, size: Pair, frame: Frame) -> Picture:
    channels = [
        np.take(np.take(term.code, rows.astype(np.int32), axis=1), columns.astype(np.int32), axis=2)
        for term in picture.pixel.channels
    ]
    return replace(picture, known=pixel_of(picture.pixel.format, channels), size=size, frame=frame)


@emits(transforms.crop)
def crop(_: Site, picture: Picture, *, region: Place) -> Picture:
    frame, sides = _frame(picture), pair(picture, picture.size)
    points = sides * region.points if region.is_relative else sides.like(region.points)
    corners = np.clip(whole(points), 0, sides)
    ends = np.clip(frame.to_source(corners), frame.low, frame.high)
    frame = replace(frame.then(1, -corners[0]), low=np.min(ends, axis=0), high=np.max(ends, axis=0))
    width, height = (corners[1, axis] - corners[0, axis] for axis in (0, 1))
    columns, rows = count(width) + corners[0, 0], count(height) + corners[0, 1]
    return _picked(picture, columns, rows, (width, height), frame)


@emits(transforms.flip)
def flip(_: Site, picture: Picture, *, axis: str) -> Picture:
    frame = _frame(picture)
    signs = np.array([-1 if axis in (one, "both") else 1 for one in ("horizontal", "vertical")])
    columns, rows = (
        count(side) if sign > 0 else side - 1 - count(side)
        for side, sign in zip(picture.size, signs, strict=True)
    )
    frame = frame.then(signs, np.stack(picture.size) * (signs < 0))
    return _picked(picture, columns, rows, picture.size, frame)


@emits(transforms.resize)
def resize(
    _: Site, picture: Picture, *, size: Any, factor: float | None, interpolation: str
) -> Picture:
    frame, pixel = _frame(picture), picture.pixel
    if pixel.format == "s16":
        raise NotLowerable("it resizes s16")
    sides = pair(picture, size or [np.maximum(1, np.rint(side * factor)) for side in picture.size])
    size = sides[0], sides[1]
    filter = {"interpolation": interpolation, "antialias": False}
    tables = sampling_tables(picture.size, (size, size, (0, 0)), filter)
    channels = np.stack([term.code for term in pixel.channels], axis=1)
    small = resampled(channels, tables.__getitem__, "full", antialias=False)
    made = pixel_of(pixel.format, [small[:, index] for index in range(len(pixel.channels))])
    frame = frame.then(sides / np.stack(picture.size), 0)
    return replace(picture, known=made, size=size, frame=frame)
