"""A model as a plain list of operators. It is cheap to write, and names its file in the cache."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from vxpipe.data.arrays import Array
from vxpipe.errors import Error
from vxpipe.inference.model import Model
from vxpipe.ops.emitters.symbols import Symbol

Dimensions: TypeAlias = tuple[int | str | None, ...]

MODEL = "(model)"
"""The operator that stands for all of a model's own."""


class NotLowerable(Error):
    """The message completes "it cannot be lowered, as"."""


class Operator(NamedTuple):
    """As opset 13 has it."""

    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Any]


class Port(NamedTuple):
    value: str
    dtype: str
    dimensions: Dimensions | None


@dataclass
class Recipe:
    operators: list[Operator] = field(default_factory=list)
    constants: dict[str, Array] = field(default_factory=dict, repr=False)
    """Named by their content."""
    inputs: dict[str, Port] = field(default_factory=dict)
    outputs: dict[str, Port] = field(default_factory=dict)

    @property
    def models(self) -> list[Model]:
        return [one.attributes["model"] for one in self.operators if one.name == MODEL]

    def input(self, name: str, dtype: DTypeLike, dimensions: Dimensions) -> Symbol:
        """An open size that has no name gets one, by which a session can pin it."""
        named = tuple(size or f"{name} {axis}" for axis, size in enumerate(dimensions))
        self.inputs[name] = Port(f"input:{name}", np.dtype(dtype).name, named)
        return Symbol(self, f"input:{name}", np.dtype(dtype))

    def output(self, name: str, value: Symbol, dimensions: Dimensions | None = None) -> None:
        self.outputs[name] = Port(value.name, value.dtype.name, dimensions)

    def constant(self, value: ArrayLike, dtype: DTypeLike | None = None) -> Symbol:
        array = np.array(value, dtype)
        content = hashlib.sha256(repr((array.dtype, array.shape)).encode() + array.tobytes())
        name = f"constant:{content.hexdigest()[:16]}"
        self.constants[name] = array
        return Symbol(self, name, array.dtype)

    def add(
        self,
        operator: str,
        inputs: Sequence[Any],
        dtypes: Sequence[DTypeLike],
        label: str = "",
        **attributes: Any,
    ) -> list[Symbol]:
        """Inputs that are not symbols become constants, whole numbers as int64.

        Args:
            label: What ONNX Runtime calls the node if it fails.
        """
        names = [(x if isinstance(x, Symbol) else self.constant(x)).name for x in inputs]
        stem = f"{label or operator}:{len(self.operators)}"
        made = [Symbol(self, f"{stem}:{i}", np.dtype(dtype)) for i, dtype in enumerate(dtypes)]
        outputs = tuple(symbol.name for symbol in made)
        self.operators.append(Operator(operator, tuple(names), outputs, attributes))
        return made

    def pruned(self) -> Recipe:
        """Without what no output needs."""
        needed, kept = {port.value for port in self.outputs.values()}, []
        for operator in reversed(self.operators):
            if needed.intersection(operator.outputs):
                needed.update(operator.inputs)
                kept.append(operator)
        constants = {name: array for name, array in self.constants.items() if name in needed}
        inputs = {name: port for name, port in self.inputs.items() if port.value in needed}
        return Recipe(kept[::-1], constants, inputs, self.outputs)
