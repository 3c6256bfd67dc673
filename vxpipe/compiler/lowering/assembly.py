"""Turns a recipe into an ONNX model, with its models' own operators in their places."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import NameFixPass

from vxpipe.compiler.lowering.model_edits import Preparer, at_opset, opset_of
from vxpipe.errors import ModelError
from vxpipe.inference.model import Model
from vxpipe.ops.emitters.recipe import MODEL, Operator, Port, Recipe

_LOWEST_OPSET, _ITS_IR_VERSION = 13, 7
_AXES_AS_AN_INPUT = 18


def assemble(recipe: Recipe, preparer: Preparer) -> ir.Model:
    """Its opset is the highest among the models, so that as few as possible are converted."""
    loaded = [preparer.load(model) for model in recipe.models]
    opset = max([_LOWEST_OPSET, *map(opset_of, loaded)])
    ir_version = max([_ITS_IR_VERSION, *(model.ir_version for model in loaded)])
    writer = _Writer(opset)
    for name, port in recipe.inputs.items():
        writer.values[port.value] = _declared(ir.Value(name=name), port)
        writer.graph.inputs.append(writer.values[port.value])
    for name, array in recipe.constants.items():
        writer.values[name] = writer.constant(name, array)
    for operator in recipe.operators:
        if operator.name == MODEL:
            model = operator.attributes["model"]
            writer.splice(operator, model, at_opset(loaded.pop(0), opset, model.name))
        else:
            writer.add(operator)
    for name, port in recipe.outputs.items():
        node = ir.node("Identity", [writer.values[port.value]], outputs=[ir.Value(name=name)])
        writer.graph.append(node)
        writer.graph.outputs.append(_declared(node.outputs[0], port))
    return NameFixPass()(
        ir.Model(writer.graph, ir_version=ir_version, producer_name="vxpipe")
    ).model


class _Writer:
    def __init__(self, opset: int) -> None:
        self.graph = ir.Graph([], [], nodes=[], opset_imports={"": opset}, name="vxpipe")
        self.values: dict[str, ir.Value] = {}
        self._opset = opset

    def constant(self, name: str, array: Any) -> ir.Value:
        value = ir.Value(name=name, const_value=ir.tensor(array, name=name))
        self.graph.register_initializer(value)
        return value

    def add(self, operator: Operator) -> None:
        inputs = [self.values[name] for name in operator.inputs]
        attributes = dict(operator.attributes)
        if "to" in attributes:
            attributes["to"] = int(ir.DataType.from_numpy(attributes["to"]))
        if "axes" in attributes and self._opset >= _AXES_AS_AN_INPUT:
            axes = np.array(attributes.pop("axes"), np.int64)
            inputs.append(self.constant(f"{operator.outputs[0]}:axes", axes))
        outputs = [ir.Value(name=name) for name in operator.outputs]
        name = operator.outputs[0]
        self.graph.append(ir.node(operator.name, inputs, attributes, outputs=outputs, name=name))
        self.values.update(zip(operator.outputs, outputs, strict=True))

    def splice(self, operator: Operator, model: Model, loaded: ir.Model) -> None:
        for domain, version in loaded.opset_imports.items():
            is_standard = domain in ("", "ai.onnx")
            if not is_standard and self.graph.opset_imports.setdefault(domain, version) != version:
                raise ModelError(f"the models differ in their version of {domain}")
        inner, prefix = loaded.graph, f"{operator.outputs[0]}/"
        by_name = {value.name: value for value in (*inner.inputs, *inner.outputs)}
        weights, nodes = list(inner.initializers.values()), list(inner)
        made = [value for node in inner.all_nodes() for value in node.outputs]
        inner.outputs.clear()
        inner.inputs.clear()
        inner.initializers.clear()
        inner.remove(nodes)
        for value in made:
            value.shape = None  # an open size's name may mean something else in another model
        for value in (*weights, *made):
            value.name = value.name and prefix + value.name
        for value in weights:
            self.graph.register_initializer(value)
        given = {
            by_name[port.name]: self.values[name]
            for port, name in zip(model.inputs, operator.inputs, strict=True)
        }
        for declared, value in given.items():
            declared.replace_all_uses_with(value)
        self.graph.extend(nodes)
        for port, name in zip(model.outputs, operator.outputs, strict=True):
            self.values[name] = given.get(by_name[port.name], by_name[port.name])


def _declared(value: ir.Value, port: Port) -> ir.Value:
    value.type = ir.TensorType(ir.DataType.from_numpy(np.dtype(port.dtype)))
    value.shape = None if port.dimensions is None else ir.Shape(port.dimensions)
    return value
