"""Finds the weights that a model keeps in other files."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any


def external_data(path: Path) -> set[str]:
    """The files that hold a model's weights, relative to its folder."""
    if b"location" not in path.read_bytes():  # spares most models the slow import
        return set()
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError:  # loading it says so, with the fix
        return set()
    return {
        entry.value
        for tensor in tensors_of(model.graph)
        for entry in tensor.external_data
        if entry.key == "location"
    }


def tensors_of(graph: Any) -> Iterator[Any]:
    yield from graph.initializer
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        yield attribute.t
        if attribute.HasField("g"):
            yield from tensors_of(attribute.g)
