"""Steps that the built-in rewrites share, which depend on the element type or the opset."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import onnx_ir as ir

from vxpipe.compiler.rewrites.node_builder import Builder
from vxpipe.errors import Error

_HALVES = (ir.DataType.FLOAT16, ir.DataType.BFLOAT16)


def required_input(node: ir.Node, index: int = 0) -> ir.Value:
    if value := optional_input(node, index):
        return value
    raise Error(f"its input {index} is missing")


def optional_input(node: ir.Node, index: int) -> ir.Value | None:
    return node.inputs[index] if index < len(node.inputs) else None


def cast(build: Builder, x: ir.Value, dtype: ir.DataType) -> ir.Value:
    return x if x.dtype == dtype else build.Cast(x, to=dtype)


def widen(build: Builder, x: ir.Value) -> ir.Value:
    """16 bits that hold a result are often too few for the steps that lead to it."""
    return cast(build, x, ir.DataType.FLOAT) if x.dtype in _HALVES else x


def as_float(build: Builder, x: ir.Value) -> ir.Value:
    """Widen, and make integers fit for Log, Exp and Sqrt. Float32 would round the large ones."""
    is_integer = x.dtype is not None and x.dtype.is_integer()
    return cast(build, x, ir.DataType.DOUBLE) if is_integer else widen(build, x)


def narrow(build: Builder, y: ir.Value, like: ir.Value) -> ir.Value:
    """Undo `widen` or `as_float`, which leave an unknown type alone."""
    return y if like.dtype is None else cast(build, y, like.dtype)


def clip(build: Builder, x: ir.Value, low: float, high: float) -> ir.Value:
    # WebGPU lacks Clip before opset 11, and the CPU has it for float64 only from 12.
    if build.opset < 11 or x.dtype == ir.DataType.DOUBLE:
        return build.Min(build.Max(x, low), high)
    return build.Clip(x, low, high)


def reduce(
    build: Builder,
    operator: str,
    x: ir.Value,
    axes: ir.Value | Sequence[int] | None,
    **attributes: int | None,
) -> ir.Value:
    """The axes went from an attribute to an input, for ReduceSum earlier than for the others."""
    make: Callable[..., ir.Value] = getattr(build, operator)
    if axes is not None and build.opset >= (13 if operator == "ReduceSum" else 18):
        return make(x, axes, **attributes)
    return make(x, axes=axes, **attributes)
