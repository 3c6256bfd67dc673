"""A whole graph as one model, which works out for itself what a device is told in tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vxpipe.compiler.lowering.steps import Lowering
from vxpipe.data.image import Image
from vxpipe.data.tensor import Tensor
from vxpipe.graph.call import Call
from vxpipe.ops.emitters.operands import Fields, Frame, Numbers, Picture
from vxpipe.ops.emitters.per_pixel import colour_pixel, stacked
from vxpipe.ops.emitters.recipe import Dimensions, NotLowerable
from vxpipe.ops.tensor.planes import reading_tables

_SHAPES_OF_A_ROW = {
    "boxes": (4,),
    "keypoints": (None, 3),
    "polygons": (4, 2),
    "masks": (None, None),
}


class StandaloneLowering(Lowering):
    is_export = True

    def __init__(self, types: Mapping[str, Any]) -> None:
        super().__init__(types)
        self.class_names: dict[str, tuple[str, ...]] = {}
        """By output."""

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

    def add_output(self, name: str, slot: str) -> None:
        value, described = self.values[slot], self.types[slot]
        if isinstance(value, Picture):
            pixel, is_grey = value.pixel, len(value.pixel.channels) == 1
            pixels = stacked(value)[0].astype("int16" if pixel.format == "s16" else "uint8")
            shape: Dimensions = (None, None) if is_grey else (None, None, 3)
            self._output(name, pixels[0] if is_grey else pixels.transpose(1, 2, 0), shape)
        elif isinstance(value, Fields):
            for field, symbol in value.arrays.items():
                shape = (f"{name}_count", *_SHAPES_OF_A_ROW.get(field, ()))
                self._output(f"{name}.{field}", symbol, shape)
            self.class_names |= {name: value.names} if value.names else {}
        elif isinstance(value, Numbers) and described.shape is not None:
            self._output(name, value.as_on_host, described.shape)
        elif isinstance(value, Tensor):
            self._output(name, self.recipe.constant(value.numpy()), value.shape)
        else:
            raise NotLowerable(f"it gives {described}, of no known shape")

    def _output(self, name: str, symbol: Any, shape: tuple[Any, ...]) -> None:
        if name in self.recipe.inputs or name in self.recipe.outputs:
            raise NotLowerable(f"'{name}' would name two of the model's inputs and outputs")
        self.recipe.output(name, symbol, shape)


def _failing_unless_finite(value: Fields | Numbers, totals: Sequence[Any], label: str) -> Any:
    """ONNX has no assertion, but any runtime refuses to reshape one number into two."""
    is_sound = sum(totals[1:], totals[0]).reshape(1) < np.inf
    zero = is_sound.recipe.constant([0], np.float32)
    checked = zero.then("Reshape", 2 - is_sound.astype(np.int64), label=label)[0]
    if isinstance(value, Numbers):
        return replace(value, symbol=value.symbol + checked)
    return replace(value, arrays=value.arrays | {"scores": value.arrays["scores"] + checked})
