"""Parameters and attributes in JSON. What JSON lacks is an object with one key, as `$array`."""

from __future__ import annotations

import base64
import enum
import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.data.image import Image
from vxpipe.data.tensor import Tensor
from vxpipe.errors import Error, Mismatch, show
from vxpipe.formats.environment import with_environment
from vxpipe.formats.scalars import Text
from vxpipe.graph.graph import Graph, Node, Value
from vxpipe.inference.model import Model
from vxpipe.inference.runner import Runner
from vxpipe.ops.places import Place


def encode(
    value: Any, name_file: Callable[[Path | Model], Any], screen: Callable[[str], str]
) -> Any:
    """`name_file` gives what to write for a file, and `screen` for text, which may be secret."""

    def each(items: Any) -> list[Any]:
        return [encode(item, name_file, screen) for item in items]

    match value:
        case Text(written=str(written)):
            return {"$env": screen(written)}
        case enum.Enum():
            return encode(value.value, name_file, screen)
        case np.generic():
            return encode(value.item(), name_file, screen)
        case None | bool():
            return value
        case str():
            return screen(str(value))
        case int():
            return int(value)
        case float():
            return float(value) if math.isfinite(value) else {"$float": str(float(value))}
        case list() | tuple():
            return each(value)
        case Mapping() if all(isinstance(key, str) and key[:1] != "$" for key in value):
            return dict(zip(value, each(value.values()), strict=True))
        case Mapping():
            return {"$pairs": each(value.items())}
        case PurePath() | Model() | Runner():
            file = value.model if isinstance(value, Runner) else value
            return name_file(file if isinstance(file, Model) else Path(os.path.abspath(file)))
        case Place():
            return value.points.tolist()
        case Node() | Value():
            return {"$node" if isinstance(value, Node) else "$value": value.name}
        case np.ndarray() | Tensor() if value.dtype.kind in "biuf":
            return {"$array": _encoded_array(np.asarray(value))}
        case Image() if value.own_geometry is None:
            planes = list(map(_encoded_array, value.planes))
            return {"$image": [planes, value.format, *value.tags, value.own_region]}
    raise Mismatch("a value that JSON can hold", type(value).__name__, "pass plain data")


def decode(written: Any, graph: Graph, find_file: Callable[[str], Path]) -> Any:
    """References lead to the nodes of `graph`."""
    if isinstance(written, list):
        return [decode(item, graph, find_file) for item in written]
    if not isinstance(written, dict):
        return written
    if not any(key.startswith("$") for key in written):
        return {key: decode(item, graph, find_file) for key, item in written.items()}
    match list(written.items()):
        case [("$env", str(template))]:
            return with_environment(template)
        case [("$float", "inf" | "-inf" | "nan" as spelling)]:
            return float(spelling)
        case [("$pairs", list(pairs))]:
            items = decode(pairs, graph, find_file)
            return {tuple(key) if isinstance(key, list) else key: item for key, item in items}
        case [("$path", str(path))]:
            return find_file(path)
        case [("$node", str(name))]:
            return graph.require_node(name)
        case [("$value", str(name))]:
            return Value(graph, name)
        case [("$array", array)]:
            return _decoded_array(array)
        case [("$image", [planes, format, space, levels, valid])]:
            tags = {"color_space": space, "color_range": levels}
            image = Image.from_numpy(list(map(_decoded_array, planes)), format, **tags)
            image.own_region = valid and tuple(valid)  # which may be empty
            return image
    raise Error(f"{show(written)} is no value that this version knows")


def _encoded_array(array: Array) -> list[Any]:
    little = array.astype(array.dtype.newbyteorder("<"))
    return [array.dtype.name, list(array.shape), base64.b64encode(little.tobytes()).decode()]


def _decoded_array(written: Any) -> Array:
    dtype, shape, data = written
    little = np.frombuffer(base64.b64decode(data), np.dtype(dtype).newbyteorder("<"))
    return little.astype(dtype).reshape(shape)
