"""A model file in memory, with the changes that a pipeline asks for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

import onnx
import onnx_ir as ir
from onnx_ir.passes.common import InlinePass

from vxpipe.compiler.rewrites.rewriter import apply_rewrites
from vxpipe.errors import ModelError
from vxpipe.inference.model import Model
from vxpipe.inference.onnx_runtime import plain_message, runtime
from vxpipe.inference.protos import read_proto

_RESIZE_HAS_MODES = 11
_HARDMAX_HAS_ONE_AXIS = 13


@dataclass
class Preparer:
    """`rewritten` counts the nodes that it has replaced."""

    rewrites: Collection[str] = ()
    fp16: bool = False
    rewritten: Counter[str] = field(default_factory=Counter)

    def load(self, model: Model) -> ir.Model:
        loaded = ir.from_proto(read_proto(model.path))
        self.rewritten += apply_rewrites(loaded, self.rewrites)
        if self.fp16 and not any(port.dtype == "float16" for port in model.inputs):
            loaded = _in_half_precision(_inlined(loaded), model.name)
        return loaded


def opset_of(model: ir.Model) -> int:
    return model.opset_imports.get("") or model.opset_imports.get("ai.onnx", 0)


def at_opset(model: ir.Model, opset: int, name: str) -> ir.Model:
    """Without functions too, whose names could clash with another model's."""
    model = _inlined(model)
    if opset_of(model) in (0, opset):
        return model
    hardmaxes = [node for node in model.graph.all_nodes() if node.op_type == "Hardmax"]
    if opset_of(model) < _HARDMAX_HAS_ONE_AXIS and any(
        node.attributes.get_int("axis", 1) != -1 for node in hardmaxes
    ):  # most converters leave it as it is, which changes its meaning
        fix = f"export it for opset {_HARDMAX_HAS_ONE_AXIS} or later"
        raise ModelError(f"{name} cannot be converted, as a Hardmax in it may span axes", fix)
    try:
        converted = onnx.version_converter.convert_version(ir.to_proto(model), opset)
    except Exception as error:  # the converter's share no narrower base
        raise ModelError(
            f"{name} cannot be converted to opset {opset}: {plain_message(error)}",
            f"export it for opset {opset}",
        ) from None
    made = ir.from_proto(converted)
    for node in made.graph.all_nodes() if opset_of(model) < _RESIZE_HAS_MODES else ():
        if node.op_type == "Resize" and not node.domain:
            _resize_as_before(node, name)
    return made


def _resize_as_before(node: ir.Node, name: str) -> None:
    """Older converters leave it the new defaults, and none knows that `nearest` shrank upwards."""
    given = node.inputs[2]
    scales = None if given is None else ir.convenience.get_const_tensor(given)
    factors = [1] if scales is None else scales.numpy().tolist()
    shrinks = node.attributes.get_string("mode", "nearest") == "nearest" and min(factors) < 1
    if shrinks and max(factors) > 1:
        raise ModelError(
            f"{name} cannot be converted, as a Resize in it both shrinks and enlarges",
            f"export it for opset {_RESIZE_HAS_MODES} or later",
        )
    node.attributes.add(ir.AttrString("coordinate_transformation_mode", "asymmetric"))
    node.attributes.add(ir.AttrString("nearest_mode", "ceil" if shrinks else "floor"))


def serialised(model: ir.Model, name: str) -> bytes:
    try:
        return bytes(ir.to_proto(model).SerializeToString())
    except Exception as error:
        raise ModelError(f"{name} cannot be one ONNX file, which holds 2 GB: {error}") from None


def _inlined(model: ir.Model) -> ir.Model:
    return InlinePass()(model).model if model.functions else model


def _in_half_precision(model: ir.Model, name: str) -> ir.Model:
    """Inputs and outputs keep their types, and so do operators that have no float16."""
    runtime()
    from onnxruntime.transformers.float16 import convert_float_to_float16

    try:
        converted: onnx.ModelProto = convert_float_to_float16(
            ir.to_proto(model), keep_io_types=True
        )
    except Exception as error:
        raise ModelError(f"{name} cannot be made fp16: {error}", "remove `fp16`") from None
    # What it notes of inner values is not always so, and both the runtime and onnx would trust it.
    converted.graph.ClearField("value_info")
    halved = ir.from_proto(converted)
    halved.graph.sort()  # the casts were put at the end
    return halved
