"""Opens the height and width of a model that was exported for one size.

Convolutions take any size. What does not is what the exporter worked out from the size and stored:
the targets of `Reshape`, the count of `TopK`, and tables with an entry for each cell, such as
anchors. Shape inference with open sides finds each, and operators that compute it take its place.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, count
from operator import mul
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper

from vxpipe.data.arrays import Array
from vxpipe.errors import Mismatch
from vxpipe.inference.model import Model, image_axes, image_port
from vxpipe.inference.onnx_runtime import FATAL_ONLY, plain_message, runtime
from vxpipe.inference.protos import read_proto

_Shape: TypeAlias = Sequence[int | None]

_STRIDES = (32, 64, 128)
_LEVELS = (4, 8, 16, 32, 64, 128)
_ELEMENTWISE = ("Add", "Sub", "Mul", "Div")
_SLICE_TAKES_INPUTS, _MIN_TAKES_INTEGERS = 10, 12


def with_open_sides(model: Model, size: tuple[int, int], stride_key: str) -> bytes:
    """The model's metadata gains `stride_key`: what its sides must be a multiple of."""
    if len(model.inputs) > 1:
        raise _refusal(model, "it has several inputs")
    proto = read_proto(model.path)
    try:
        _Surgery(proto, model, size).perform()
    except onnx.shape_inference.InferenceError as error:
        raise _refusal(model, plain_message(error)) from None
    stride = _try_sizes(proto, model, size)
    proto.metadata_props.add(key=stride_key, value=str(stride))
    return bytes(proto.SerializeToString())


class _Surgery:
    def __init__(self, proto: onnx.ModelProto, model: Model, size: tuple[int, int]) -> None:
        self._proto, self._graph, self._size = proto, proto.graph, size
        self._opset = max(o.version for o in proto.opset_import if o.domain in ("", "ai.onnx"))
        self._input = next(one for one in self._graph.input if one.name == image_port(model).name)
        self._axes = [image_axes(model).layout.index(axis) for axis in "hw"]
        self._constants = {tensor.name: tensor for tensor in self._graph.initializer} | {
            node.output[0]: node.attribute[0].t
            for node in self._graph.node
            if node.op_type == "Constant" and node.attribute[0].HasField("t")
        }
        self._names = (f"trim/{number}" for number in count())
        self._added: list[onnx.NodeProto] = []
        self._cells: dict[int, str] = {}

    def perform(self) -> None:
        del self._graph.value_info[:]
        for output in self._graph.output:
            output.type.tensor_type.ClearField("shape")
        self._set_sides(*self._size[::-1])
        fixed = self._shapes()
        self._set_sides("height", "width")
        shapes, index = self._shapes(), 0
        while index < len(self._graph.node):
            node = self._graph.node[index]
            if self._open(node, fixed, shapes):
                for added in self._added:
                    self._graph.node.insert(index, added)
                    index += 1
                self._added, shapes = [], self._shapes()
            index += 1

    def _open(self, node: Any, fixed: dict[str, _Shape], shapes: dict[str, _Shape]) -> bool:
        """Whether it had to be changed."""
        stored = [name in self._constants for name in node.input]
        if len(stored) != 2 or sum(stored) != 1 or self._opset < _SLICE_TAKES_INPUTS:
            return False
        data, constant = node.input[stored.index(False)], node.input[stored.index(True)]
        before, now, after = fixed.get(data), shapes.get(data), fixed.get(node.output[0])
        if not (before and now and after) or None in (*before, *after) or None not in now:
            return False
        varying = [axis for axis, side in enumerate(now) if side is None]
        array = numpy_helper.to_array(self._constants[constant])
        made = None
        if node.op_type == "Reshape" and stored[1]:
            made = self._target(node, array, before, varying, after)
        elif node.op_type == "TopK" and self._opset >= _MIN_TAKES_INTEGERS:
            made = self._count(node, now)
        elif node.op_type in _ELEMENTWISE:
            made = self._table(constant, array, [axis - len(now) for axis in varying])
        if made is not None:
            node.input[stored.index(True)] = made
        return made is not None

    def _target(
        self, node: Any, written: Array, before: Any, varying: Sequence[int], after: Any
    ) -> str | None:
        """The varying axes end up in those of the result that span the same elements."""
        ahead, through = math.prod(before[: varying[0]]), math.prod(before[: varying[-1] + 1])
        edges = [1, *accumulate(after, mul)]
        first = max(axis for axis in range(len(after)) if ahead % edges[axis] == 0)
        last = next(axis for axis in range(first, len(after)) if edges[axis + 1] % through == 0)
        head, middle, tail = after[:first], after[first : last + 1], after[last + 1 :]
        if len(middle) == 1:
            if written[first] == -1:
                return None
            made = self._numbers([*head, -1, *tail])
        elif (stride := self._stride_of(middle)) is not None:
            parts = self._numbers(head), self._grid(stride), self._numbers(tail)
            made = self._add("Concat", *parts, axis=0)
        else:
            return None
        self._declare(node.output[0], node.input[0], [*head, *[None] * len(middle), *tail])
        return made

    def _count(self, node: Any, shape: _Shape) -> str | None:
        axis = next((one.i for one in node.attribute if one.name == "axis"), -1) % len(shape)
        if shape[axis] is not None:
            return None
        self._declare(node.output[0], node.input[0], shape)
        self._declare(node.output[1], node.input[1], shape)
        length = self._add("Gather", self._add("Shape", node.input[0]), self._numbers([axis]))
        return self._add("Min", node.input[1], length)

    def _table(self, name: str, array: Array, varying: Sequence[int]) -> str | None:
        """A smaller input's cells are those at the top left, so their entries are picked out."""
        axes = [axis for axis in varying if -axis <= array.ndim and array.shape[axis] > 1]
        sides, axes = [array.shape[axis] for axis in axes], [axis % array.ndim for axis in axes]
        if (stride := self._stride_of(sides)) is not None:
            return self._corner(name, stride, axes)
        if len(axes) == 1 and (cells := self._cell_numbers(sides[0])):
            return self._add("Gather", name, cells, axis=axes[0])
        return None

    def _cell_numbers(self, total: int) -> str | None:
        """Of the cells that remain, if `total` is those of several levels, one after another."""
        for strides in _level_sets() if total not in self._cells else ():
            grids = [(self._size[1] // stride, self._size[0] // stride) for stride in strides]
            starts = [0, *accumulate(map(math.prod, grids))]
            if starts[-1] == total:
                levels = []
                for stride, grid, start in zip(strides, grids, starts, strict=False):
                    numbers = self._numbers(start + np.arange(math.prod(grid)).reshape(grid))
                    corner = self._corner(numbers, stride, [0, 1])
                    levels.append(self._add("Reshape", corner, self._numbers([-1])))
                self._cells[total] = self._add("Concat", *levels, axis=0)
                break
        return self._cells.get(total)

    def _stride_of(self, sides: Sequence[int]) -> int | None:
        whole = list(self._size[::-1])
        return next((s for s in _LEVELS if [side * s for side in sides] == whole), None)

    def _grid(self, stride: int) -> str:
        sides = self._add("Gather", self._add("Shape", self._input.name), self._numbers(self._axes))
        return self._add("Div", sides, self._numbers([stride]))

    def _corner(self, name: str, stride: int, axes: Sequence[int]) -> str:
        origin = self._numbers([0, 0])
        return self._add("Slice", name, origin, self._grid(stride), self._numbers(axes))

    def _numbers(self, numbers: Any) -> str:
        return self._add("Constant", value=numpy_helper.from_array(np.array(numbers, np.int64)))

    def _add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = next(self._names)
        self._added.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def _declare(self, name: str, like: str, shape: _Shape) -> None:
        """Shape inference cannot follow a computed size."""
        dtype = self._dtypes.get(like) or self._constants[like].data_type
        self._graph.value_info.append(helper.make_tensor_value_info(name, dtype, list(shape)))

    def _set_sides(self, *sides: int | str) -> None:
        shape = self._input.type.tensor_type.shape
        shape.dim.extend(type(shape).Dimension() for _ in range(4 - len(shape.dim)))
        for axis, side in zip(self._axes, sides, strict=True):
            setattr(shape.dim[axis], "dim_param" if isinstance(side, str) else "dim_value", side)

    def _shapes(self) -> dict[str, _Shape]:
        graph = onnx.shape_inference.infer_shapes(self._proto).graph
        types = {
            v.name: v.type.tensor_type for v in (*graph.input, *graph.value_info, *graph.output)
        }
        self._dtypes = {name: known.elem_type for name, known in types.items()}
        return {name: [d.dim_value or None for d in t.shape.dim] for name, t in types.items()}


def _level_sets() -> Iterator[Sequence[int]]:
    for start in range(len(_LEVELS)):
        yield from (_LEVELS[start:end] for end in range(start + 2, len(_LEVELS) + 1))


def _try_sizes(proto: onnx.ModelProto, model: Model, size: tuple[int, int]) -> int:
    """Runs it, to find its stride and which sizes of its outputs vary, and declares those."""
    ort, port, axes = runtime(), image_port(model), image_axes(model)
    options = ort.SessionOptions()
    options.log_severity_level = FATAL_ONLY
    quiet = ort.RunOptions()
    quiet.log_severity_level = FATAL_ONLY

    def shapes(width: int, height: int) -> list[tuple[int, ...]]:
        sides = {"n": (port.shape or [1])[0] or 1, "c": axes.channels or 3, "h": height, "w": width}
        pixels = np.zeros([sides[axis] for axis in axes.layout], port.dtype)
        return [output.shape for output in session.run(None, {port.name: pixels}, quiet)]

    failures = [f"{size[0]}x{size[1]} is no multiple of {_STRIDES[0]}"]
    for stride in (
        stride
        for stride in _STRIDES
        if size[0] % stride == size[1] % stride == 0 and stride < max(size)
    ):
        try:
            session = ort.InferenceSession(
                proto.SerializeToString(), options, ["CPUExecutionProvider"]
            )
            trials = shapes(*size), shapes(size[0], stride), shapes(stride, size[1])
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            failures.append(f"at another size, {plain_message(error)}")
            continue
        for output, old, *seen in zip(proto.graph.output, model.outputs, *trials, strict=True):
            stated = old.dimensions if len(old.dimensions or ()) == len(seen[0]) else None
            dimensions = [
                f"{output.name}_{axis}" if len(set(sides)) > 1 else was
                for axis, (was, *sides) in enumerate(
                    zip(stated or [None] * len(seen[0]), *seen, strict=True)
                )
            ]
            dtype = output.type.tensor_type.elem_type
            output.CopyFrom(helper.make_tensor_value_info(output.name, dtype, dimensions))
        return stride
    raise _refusal(model, failures[:2][-1])


def _refusal(model: Model, cause: str) -> Mismatch:
    return Mismatch(
        "a model that takes any size, or is fully convolutional",
        f"{model.name}: {cause[:300]}",
        "remove `trim`, or export the model with dynamic sizes or for the stream's shape",
        about="trim",
    )
