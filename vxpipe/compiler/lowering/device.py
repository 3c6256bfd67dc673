"""A group as the model that `runtime.merged` runs. That module says how things are named."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vxpipe.compiler.lowering.pixels import colour_pixel, pixel_of
from vxpipe.compiler.lowering.recipe import NotLowerable, Recipe
from vxpipe.compiler.lowering.steps import Lowering, picture_size
from vxpipe.compiler.lowering.tensors import Sampling
from vxpipe.compiler.lowering.values import Fields, Numbers, Picture, Rows
from vxpipe.data.image import Image
from vxpipe.data.tensor import Tensor
from vxpipe.graph.call import Call
from vxpipe.inference.runner import Runner
from vxpipe.ops.tasks.families.decoding import BEST_ROWS
from vxpipe.ops.tasks.families.family import Family
from vxpipe.ops.tensor.planes import AXES
from vxpipe.runtime.merged import EVERY_ROW, TOTAL

_MATRIX_ROWS = {"to_rgb": 3, "to_luma": 1, "rgb_to_luma": 1}


class DeviceLowering(Lowering):
    """Whatever a step reads that no earlier one made becomes an input."""

    def __init__(self, types: Mapping[str, Any], inputs: Sequence[str] = ()) -> None:
        super().__init__(types)
        self._inputs = {slot: index for index, slot in enumerate(inputs)}
        self._steps = 0
        self.takes_batches = True

    def add(self, step: Call) -> None:
        super().add(step)
        self._steps += 1

    def finished(self, outputs: Sequence[str]) -> Recipe:
        for index, slot in enumerate(outputs):
            value = self.values[slot]
            if isinstance(value, Picture):
                raise NotLowerable("a whole image would have to come down")
            arrays = value.arrays if isinstance(value, Fields) else {"": value.symbol}
            for name, symbol in arrays.items():
                prefix, plain = EVERY_ROW * name.startswith(EVERY_ROW), name.removeprefix(EVERY_ROW)
                self.recipe.output(f"{prefix}out{index} {plain}".strip(), symbol)
        if self.totals:
            self.recipe.output(TOTAL, sum(self.totals[1:], self.totals[0]))
        recipe = self.recipe.pruned()
        for name, port in recipe.inputs.items() if not self.takes_batches else ():
            sizes = tuple(1 if size == "batch" else size for size in port.dimensions or ())
            recipe.inputs[name] = port._replace(dimensions=sizes)
        return recipe

    def _lower(self, step: Call, inputs: Sequence[Any]) -> Any:
        runner = step.bound.params.get("model")
        if isinstance(runner, Runner):
            if (runner.fixed_batch or 1) > 1:
                raise NotLowerable("its model's fixed batch is filled with frames on the host")
            has_constants = any(isinstance(value, Tensor) for value in inputs)
            self.takes_batches &= runner.takes_batches and not has_constants
        made = super()._lower(step, inputs)
        if step.bound.op.name == "image_to_tensor":
            return replace(made, size=self._size(made.symbol, self.types[step.outputs[0]]))
        return made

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
                self.values[slot] = Numbers(symbol, self._size(symbol, described))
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

    def _size(self, symbol: Any, described: Any) -> tuple[Any, Any] | None:
        if described.layout is None:
            return None
        width, height = picture_size(described)
        across, down = (described.layout.index(axis) for axis in "wh")
        return width or symbol.side(across), height or symbol.side(down)

    def _sampling(self, step: Call, picture: Picture) -> Sampling:
        name = f"part{self._steps}"
        sides = dict(zip(AXES, picture_size(self.types[step.outputs[0]]), strict=True))

        def table(key: str) -> Any:
            shape = (sides[key],) if key in AXES else (sides[key.split()[1]], None)
            dtype = np.int32 if key.endswith("indices") else np.float32
            return self.recipe.input(f"{name} {key}", dtype, shape)

        return Sampling(table, None)

    def _detections(
        self, rows: Rows, reading: Family, output: Numbers, params: Mapping[str, Any]
    ) -> Fields:
        """The best rows, however they score, so that nothing here depends on the threshold."""
        columns = [rows.boxes, rows.scores[..., None], rows.class_ids[..., None]]
        every = {"table": np.concatenate(columns, axis=-1), **rows.extras}
        batch, count = rows.scores.shape[0], rows.scores.shape[1]
        _, best = rows.scores.best(np.minimum(count, BEST_ROWS))
        # Through floats, as WebGPU would leave the device for any arithmetic on int64.
        numbered = (batch * count).astype(np.float32).arange().reshape(batch, count)
        chosen = numbered.then("GatherElements", best, axis=1).astype(np.int32)
        arrays = {EVERY_ROW + name: symbol for name, symbol in every.items()}
        for name, symbol in every.items():
            arrays[name] = np.take(symbol.then("Flatten", axis=2), chosen, axis=0)
        return Fields(arrays | ({} if rows.prototypes is None else {"prototypes": rows.prototypes}))
