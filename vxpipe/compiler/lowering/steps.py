"""Writes a program's steps into a recipe, one after another."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from vxpipe.compiler.lowering import filters, pixels, tensors
from vxpipe.compiler.lowering.detectors import all_rows, totals
from vxpipe.compiler.lowering.recipe import NotLowerable, Recipe
from vxpipe.compiler.lowering.tensors import Sampling
from vxpipe.compiler.lowering.values import Fields, Numbers, Picture, Rows
from vxpipe.data.tensor import Tensor
from vxpipe.data.types import TensorType
from vxpipe.errors import Error
from vxpipe.graph.call import Call
from vxpipe.ops.pointwise.formulas import has_formula
from vxpipe.ops.tasks.families.choosing import find_family
from vxpipe.ops.tasks.families.family import Family

_PLAIN: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        *(pixels.color_convert, pixels.magnitude, pixels.uniform_image, tensors.side_input),
        *(filters.box3x3, filters.gaussian3x3, filters.median3x3, filters.gaussian_blur),
        *(filters.erode3x3, filters.dilate3x3, filters.sobel3x3, filters.convolve),
    )
}
"""Those that take just the op's inputs and parameters."""


class Lowering(ABC):
    """A device and an export differ in where sizes come from, and in how far results are taken."""

    def __init__(self, types: Mapping[str, Any]) -> None:
        self.recipe = Recipe()
        self.types = types
        self.values: dict[str, Any] = {}
        """By slot. A constant is there as itself."""
        self.totals: list[Any] = []
        """For each picture, sums that are NaN or +inf if an answer rests on such numbers."""

    def add(self, step: Call) -> None:
        """Raises `NotLowerable`."""
        if not step.bound.op.is_built_in:
            raise NotLowerable("it is written in Python")
        try:
            made = self._lower(step, [self._value(slot) for slot in step.inputs])
        except NotLowerable:
            raise
        except Error as error:  # a constant that the op would refuse on its first frame
            raise NotLowerable(error.message, error.fix) from None
        self.values.update(zip(step.outputs, made if type(made) is list else [made], strict=True))

    def _lower(self, step: Call, inputs: Sequence[Any]) -> Any:
        name, params = step.bound.op.name, step.bound.params
        types = [self.types[slot] for slot in step.inputs]
        if name == "constant":
            return step.bound.run(())[0]
        if has_formula(step.bound):
            if name == "table_lookup" and not isinstance(inputs[1], Tensor):
                raise NotLowerable("its table is no constant")
            return pixels.pointwise(step.bound, *inputs)
        if name in _PLAIN:
            return _PLAIN[name](*inputs, **params)
        if name == "image_to_tensor":
            return tensors.image_to_tensor(inputs[0], self._sampling(step, inputs[0]), params)
        if name == "infer":
            return tensors.infer(list(map(self._numbers, inputs)), types, params["model"])
        if name in ("top_k", "vector"):
            lower = tensors.top_k if name == "top_k" else tensors.vector
            made, total = lower(self._numbers(inputs[0]), types[0], **params)
            self.totals.append(total)
            return made
        if name == "decode_detections":
            reading = find_family(params["model"], params["family"], params["labels"])
            outputs = list(map(self._numbers, inputs))
            rows = all_rows(reading, outputs)
            self.totals += totals(rows, outputs)
            return self._detections(rows, reading, outputs[0], params)
        raise NotLowerable(f"{name} has no form in ONNX")

    def _numbers(self, value: Numbers | Tensor) -> Numbers:
        return Numbers(self.recipe.constant(value.numpy())) if isinstance(value, Tensor) else value

    def _value(self, slot: str) -> Any:
        return self.values[slot]

    @abstractmethod
    def _sampling(self, step: Call, picture: Picture) -> Sampling: ...

    @abstractmethod
    def _detections(
        self, rows: Rows, reading: Family, output: Numbers, params: Mapping[str, Any]
    ) -> Fields: ...


def picture_size(described: TensorType) -> tuple[int | None, int | None]:
    sizes = dict(zip(described.layout or "", described.shape or (), strict=False))
    return sizes.get("w"), sizes.get("h")
