"""A group as the model that `runtime.merged_group` runs. That module says how things are named."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vxpipe.compiler.lowering.steps import Lowering
from vxpipe.data.image import Image
from vxpipe.data.tensor import Tensor
from vxpipe.ops.emitters.operands import Fields, Numbers, Picture, picture_size
from vxpipe.ops.emitters.per_pixel import colour_pixel, pixel_of
from vxpipe.ops.emitters.recipe import NotLowerable, Recipe
from vxpipe.ops.tensor.planes import AXES
from vxpipe.runtime.merged_group import EVERY_ROW, TOTAL

_MATRIX_ROWS = {"to_rgb": 3, "to_luma": 1, "rgb_to_luma": 1}


class DeviceLowering(Lowering):
    """Whatever a step reads that no earlier one made becomes an input."""

    is_export = False

    def __init__(self, types: Mapping[str, Any], inputs: Sequence[str] = ()) -> None:
        super().__init__(types)
        self._inputs = {slot: index for index, slot in enumerate(inputs)}

    def finished(self, outputs: Sequence[str]) -> Recipe:
        for index, slot in enumerate(outputs):
            value = self.values[slot]
            if isinstance(value, Picture):
                raise NotLowerable("a whole image would have to come down")
            fields = value if isinstance(value, Fields) else Fields({"": value.symbol})
            for prefix, arrays in {EVERY_ROW: fields.whole, "": fields.arrays}.items():
                for name, symbol in arrays.items():
                    self.recipe.output(f"{prefix}out{index} {name}".strip(), symbol)
        if self.totals:
            self.recipe.output(TOTAL, sum(self.totals[1:], self.totals[0]))
        recipe = self.recipe.pruned()
        for name, port in recipe.inputs.items() if not self.takes_batches else ():
            sizes = tuple(1 if size == "batch" else size for size in port.dimensions or ())
            recipe.inputs[name] = port._replace(dimensions=sizes)
        return recipe

    def _value(self, slot: str) -> Any:
        if slot not in self.values:
            name = f"in{self._inputs.setdefault(slot, len(self._inputs))}"
            described = self.types[slot]
            if described.kind is Image:
                self.values[slot] = self._picture(name, described.format)
            elif described.kind is Tensor and described.shape and described.dtype in np.sctypeDict:
                first, *others = described.shape
                self.takes_batches &= first == 1
                symbol = self.recipe.input(
                    name, described.dtype, ("batch" if first == 1 else first, *others)
                )
                size = picture_size(described, symbol) if described.layout else None
                self.values[slot] = Numbers(symbol, size)
            else:
                raise NotLowerable("what it reads is not known before a frame")
        return self.values[slot]

    def _picture(self, name: str, format: str | None) -> Picture:
        def table(key: str) -> Any:
            if key in AXES:
                return self.recipe.input(f"{name} {key}", np.int32, (None,))
            return self.recipe.input(f"{name} {key}", np.float32, (_MATRIX_ROWS[key], 4))

        dtype = np.int16 if format == "s16" else np.uint8
        planes = tuple(
            self.recipe.input(f"{name} plane{index}", dtype, ("batch", None, None)).astype(
                np.float32
            )
            for index in range(3)
        )
        if format in ("u8", "s16"):
            return Picture(pixel_of(format, planes[:1]), table)
        if format in ("rgb", "bgr"):
            return Picture(colour_pixel(format, planes), table)
        if format in ("u16", "u32", "s32"):
            raise NotLowerable(f"it reads {format}")
        return Picture(None, table, planes)
