"""Writes an ONNX graph one operator at a time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper

from vxpipe.data.arrays import Array

Shapes: TypeAlias = Mapping[str, Sequence[int | str]]

# The newest that every provider is known to run well, DirectML being the laggard.
_OPSET, _IR_VERSION = 17, 8


class Builder:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: str | Array, output: str = "", **attributes: Any) -> str:
        """Append an operator and return its output's name. Arrays become constants."""
        output = output or f"{operator.lower()}_{len(self._nodes)}"
        names = [given if isinstance(given, str) else self.constant(given) for given in inputs]
        self._nodes.append(helper.make_node(operator, names, [output], output, **attributes))
        return output

    def model(self, name: str, inputs: Shapes, outputs: Shapes) -> onnx.ModelProto:
        graph = helper.make_graph(
            self._nodes, name, _floats(inputs), _floats(outputs), self._weights
        )
        opsets = [helper.make_opsetid("", _OPSET)]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="vxpipe"
        )

    def constant(self, array: Array) -> str:
        """Whole numbers become int64, and others float32."""
        name, dtype = f"weight_{len(self._weights)}", np.int64 if array.dtype.kind == "i" else "f4"
        self._weights.append(numpy_helper.from_array(array.astype(dtype), name))
        return name


def _floats(shapes: Shapes) -> list[onnx.ValueInfoProto]:
    float32 = onnx.TensorProto.FLOAT
    return [helper.make_tensor_value_info(name, float32, shape) for name, shape in shapes.items()]
