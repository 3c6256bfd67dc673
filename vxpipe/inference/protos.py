"""Reads a model for surgery, with its external weights inside."""

from __future__ import annotations

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx.external_data_helper import load_external_data_for_tensor

from vxpipe.errors import ModelError
from vxpipe.inference.onnx_runtime import plain_message
from vxpipe.inference.weights import tensors_of


def read_proto(path: Path) -> onnx.ModelProto:
    try:
        proto = onnx.load(path, format="protobuf", load_external_data=False)
        for tensor in tensors_of(proto.graph):
            _follow_link(tensor, path)
        onnx.load_external_data_for_model(proto, str(path.parent))
    except (OSError, ValueError, DecodeError, onnx.checker.ValidationError) as error:
        raise ModelError(
            f"the onnx package cannot read {path.name}: {plain_message(error)}",
            "give an .onnx file, with plain copies of any external weights beside it",
        ) from None
    if proto.graph.sparse_initializer:  # which onnx_ir would drop
        raise ModelError(f"{path.name} has sparse weights", "export it with dense ones")
    return proto


def _follow_link(tensor: onnx.TensorProto, model: Path) -> None:
    """onnx follows no links. In the hub's cache a model and its weights link into one folder."""
    for entry in tensor.external_data:
        if entry.key == "location" and (link := model.parent / entry.value).is_symlink():
            if (file := link.resolve()).parent == model.resolve().parent:
                entry.value = file.name
                load_external_data_for_tensor(tensor, str(file.parent))
                tensor.ClearField("data_location")
                tensor.ClearField("external_data")
            return
