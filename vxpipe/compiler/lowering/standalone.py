"""A whole graph as one model, which works out for itself what a device is told in tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vxpipe.compiler.lowering.finishing import finished
from vxpipe.compiler.lowering.pixels import colour_pixel, pixel_of, stacked
from vxpipe.compiler.lowering.recipe import Dimensions, NotLowerable
from vxpipe.compiler.lowering.steps import Lowering
from vxpipe.compiler.lowering.tensors import Sampling, resampled
from vxpipe.compiler.lowering.values import Fields, Frame, Numbers, Picture, Rows, whole
from vxpipe.data.image import Image
from vxpipe.data.predictions import Classes
from vxpipe.data.tensor import Tensor
from vxpipe.graph.call import Call
from vxpipe.ops.places import Place
from vxpipe.ops.tasks.families.family import Family
from vxpipe.ops.tensor.fitting import Fitting, Pair
from vxpipe.ops.tensor.planes import reading_tables, sampling_tables
from vxpipe.ops.tensor.taps import count

_SHAPES_OF_A_ROW = {
    "boxes": (4,),
    "keypoints": (None, 3),
    "polygons": (4, 2),
    "masks": (None, None),
}


class StandaloneLowering(Lowering):
    def add(self, step: Call) -> None:
        super().add(step)
        if self.totals:
            (slot,), label = step.outputs, f"NaN or infinity reached node '{step.name}'"
            self.values[slot] = _failing_unless_finite(self.values[slot], self.totals, label)
            self.totals.clear()

    def add_input(self, name: str) -> None:
        sides = f"{name}_height", f"{name}_width"
        image = self.recipe.input(name, np.uint8, (*sides, 3))
        channels = image.transpose(2, 0, 1).astype(np.float32)
        size = image.side(1), image.side(0)
        zeros = size[0].like([0, 0])
        frame = Frame(zeros + 1, zeros, zeros, np.stack(size), size)
        pixel = colour_pixel("rgb", [channels[index : index + 1] for index in range(3)])
        tables = reading_tables(Image.from_numpy(np.zeros((1, 1, 3), np.uint8)))
        self.values[name] = Picture(pixel, tables.__getitem__, (), size, frame)

    def add_output(self, name: str, slot: str, is_vector: bool) -> None:
        value, described = self.values[slot], self.types[slot]
        if isinstance(value, Picture):
            pixel, is_grey = value.pixel, len(value.pixel.channels) == 1
            pixels = stacked(value)[0].astype("int16" if pixel.format == "s16" else "uint8")
            shape: Dimensions = (None, None) if is_grey else (None, None, 3)
            self._output(name, pixels[0] if is_grey else pixels.transpose(1, 2, 0), shape)
        elif isinstance(value, Fields):
            for field, symbol in value.arrays.items():
                shape = (f"{name}_count", *_SHAPES_OF_A_ROW.get(field, ()))
                self._output(
                    f"{name}.{field}", symbol[0] if described.kind is Classes else symbol, shape
                )
        elif isinstance(value, Numbers | Tensor) and described.shape is not None:
            symbol = self._numbers(value).symbol
            self._output(name, symbol[0] if is_vector else symbol, described.shape)
        else:
            raise NotLowerable(f"it gives {described}, of no known shape")

    def _output(self, name: str, symbol: Any, shape: tuple[Any, ...]) -> None:
        if name in self.recipe.inputs or name in self.recipe.outputs:
            raise NotLowerable(f"'{name}' would name two of the model's inputs and outputs")
        self.recipe.output(name, symbol, shape)

    def _lower(self, step: Call, inputs: Sequence[Any]) -> Any:
        framing = {"crop": _crop, "flip": _flip, "resize": _resize}.get(step.bound.op.name)
        if any(isinstance(value, Image) for value in inputs):
            raise NotLowerable("it reads a constant image")
        if framing is None:
            return super()._lower(step, inputs)
        return framing(*inputs, **step.bound.params)  # type: ignore[operator]

    def _sampling(self, step: Call, picture: Picture) -> Sampling:
        params = step.bound.params
        size, scaled, offset = Fitting.of(params).figures(picture.size)
        tables = sampling_tables(picture.size, (size, scaled, offset), params)
        frame = _frame(picture).then(
            _vector(picture, scaled) / np.stack(picture.size), _vector(picture, offset)
        )
        return Sampling(tables.__getitem__, size, frame)

    def _detections(
        self, rows: Rows, reading: Family, output: Numbers, params: Mapping[str, Any]
    ) -> Fields:
        assert output.size is not None
        assert output.frame is not None
        return finished(rows, reading, output.size, output.frame, params)


def _failing_unless_finite(value: Fields | Numbers, totals: Sequence[Any], label: str) -> Any:
    """ONNX has no assertion, but any runtime refuses to reshape one number into two."""
    is_sound = sum(totals[1:], totals[0]).reshape(1) < np.inf
    zero = is_sound.recipe.constant([0], np.float32)
    checked = zero.then("Reshape", 2 - is_sound.astype(np.int64), label=label)[0]
    if isinstance(value, Numbers):
        return replace(value, symbol=value.symbol + checked)
    return Fields(value.arrays | {"scores": value.arrays["scores"] + checked})


def _frame(picture: Picture) -> Frame:
    assert picture.frame is not None
    return picture.frame


def _vector(picture: Picture, pair: Sequence[Any]) -> Any:
    return np.stack([picture.size[0].like(number) for number in pair])


def _picked(picture: Picture, columns: Any, rows: Any, size: Pair, frame: Frame) -> Picture:
    channels = [
        np.take(np.take(term.code, rows.astype(np.int32), axis=1), columns.astype(np.int32), axis=2)
        for term in picture.pixel.channels
    ]
    return replace(picture, known=pixel_of(picture.pixel.format, channels), size=size, frame=frame)


def _crop(picture: Picture, *, region: Place) -> Picture:
    sides, frame = _vector(picture, picture.size), _frame(picture)
    points = sides * region.points if region.is_relative else sides.like(region.points)
    corners = np.clip(whole(points), 0, sides)
    ends = np.clip(frame.to_source(corners), frame.low, frame.high)
    frame = replace(frame.then(1, -corners[0]), low=np.min(ends, axis=0), high=np.max(ends, axis=0))
    width, height = (corners[1, axis] - corners[0, axis] for axis in (0, 1))
    columns, rows = count(width) + corners[0, 0], count(height) + corners[0, 1]
    return _picked(picture, columns, rows, (width, height), frame)


def _flip(picture: Picture, *, axis: str) -> Picture:
    signs = np.array([-1 if axis in (one, "both") else 1 for one in ("horizontal", "vertical")])
    columns, rows = (
        count(side) if sign > 0 else side - 1 - count(side)
        for side, sign in zip(picture.size, signs, strict=True)
    )
    frame = _frame(picture).then(signs, np.stack(picture.size) * (signs < 0))
    return _picked(picture, columns, rows, picture.size, frame)


def _resize(picture: Picture, *, size: Any, factor: float | None, interpolation: str) -> Picture:
    pixel = picture.pixel
    if pixel.format == "s16":
        raise NotLowerable("it resizes s16")
    sides = _vector(
        picture, size or [np.maximum(1, np.rint(side * factor)) for side in picture.size]
    )
    size = sides[0], sides[1]
    filter = {"interpolation": interpolation, "antialias": False}
    tables = sampling_tables(picture.size, (size, size, (0, 0)), filter)
    channels = np.stack([term.code for term in pixel.channels], axis=1)
    small = resampled(channels, tables.__getitem__, "full", antialias=False)
    made = pixel_of(pixel.format, [small[:, index] for index in range(len(pixel.channels))])
    frame = _frame(picture).then(sides / np.stack(picture.size), 0)
    return replace(picture, known=made, size=size, frame=frame)
