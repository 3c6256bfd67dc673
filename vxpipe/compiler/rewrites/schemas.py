"""What the definition of an ONNX operator says about one node."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import onnx
import onnx_ir as ir

T = TypeVar("T")


def find_schema(domain: str, operator: str, opset: int) -> onnx.defs.OpSchema | None:
    try:
        return onnx.defs.get_schema(operator, opset, domain)
    except onnx.defs.SchemaError:
        return None


def same_type_as(schema: onnx.defs.OpSchema, index: int, inputs: Sequence[T]) -> list[T]:
    """Those of a node's inputs that must have the type of the one at `index`."""
    types = _padded([formal.type_str for formal in schema.inputs], len(inputs))
    return [given for given, its in zip(inputs, types, strict=False) if its == types[index]]


def infer_outputs(schema: onnx.defs.OpSchema, node: ir.Node) -> None:
    """Check a new node and type its outputs, if the types of its inputs are known."""
    inputs = {value.name: value for value in node.inputs if value is not None and value.name}
    # A subgraph reads values that are not among the node's inputs.
    has_subgraph = any(a.type == ir.AttributeType.GRAPH for a in node.attributes.values())
    if has_subgraph or any(value.type is None for value in inputs.values()):
        return
    inferred = onnx.shape_inference.infer_node_outputs(
        schema,
        ir.serde.serialize_node(node),
        {name: ir.serde.serialize_value(value).type for name, value in inputs.items()},
        {
            name: ir.serde.serialize_tensor(value.const_value)
            for name, value in inputs.items()
            if value.const_value is not None and not value.is_initializer()
        },
    )
    for output in node.outputs:
        if found := inferred.get(output.name or ""):
            output.type = ir.serde.deserialize_type_proto_for_type(found)
            output.shape = ir.serde.deserialize_type_proto_for_shape(found)


def infer_first_input(schema: onnx.defs.OpSchema, node: ir.Node) -> None:
    """Inference stops at an operator that ONNX does not know, but a later type may be declared."""
    first = node.inputs[0] if node.inputs else None
    if first is None or first.type is not None or not schema.inputs:
        return
    if schema.inputs[0].type_str == schema.outputs[0].type_str:
        first.type = node.outputs[0].type


def _padded(types: list[str], count: int) -> list[str]:
    """The last input of an operator may stand for any number."""
    return types + (types[-1:] or [""]) * (count - len(types))
