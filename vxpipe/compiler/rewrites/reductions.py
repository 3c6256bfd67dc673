"""The reductions that are a ReduceSum with steps before and after it."""

from __future__ import annotations

import numpy as np
import onnx_ir as ir

from vxpipe.compiler.rewrites.catalogue import rewrite
from vxpipe.compiler.rewrites.node_builder import Builder
from vxpipe.compiler.rewrites.numerics import (
    as_float,
    clip,
    narrow,
    optional_input,
    reduce,
    required_input,
    widen,
)


@rewrite("ReduceL1", since=8)
def reduce_l1(build: Builder, node: ir.Node) -> ir.Value:
    x = required_input(node)
    return narrow(build, _sum(build, node, build.Abs(widen(build, x))), x)


@rewrite("ReduceSumSquare", since=8)
def reduce_sum_square(build: Builder, node: ir.Node) -> ir.Value:
    x = required_input(node)
    wide = widen(build, x)
    return narrow(build, _sum(build, node, build.Mul(wide, wide)), x)


@rewrite("ReduceLogSum", since=8)
def reduce_log_sum(build: Builder, node: ir.Node) -> ir.Value | None:
    x = required_input(node)
    if x.dtype is None:
        return None
    return narrow(build, build.Log(_sum(build, node, as_float(build, x))), x)


@rewrite("ReduceLogSumExp", since=8)
def reduce_log_sum_exp(build: Builder, node: ir.Node) -> ir.Value | None:
    x = required_input(node)
    if x.dtype is None:
        return None
    wide = as_float(build, x)
    # Taking the peak off keeps Exp from overflowing. It must be finite, as inf - inf is NaN.
    largest = float(np.finfo(np.float64 if wide.dtype == ir.DataType.DOUBLE else np.float32).max)
    peak = clip(build, _peak(build, node, wide), -largest, largest)
    total = _sum(build, node, build.Exp(build.Sub(wide, peak)))
    return narrow(build, build.Add(build.Log(total), _squeeze(build, node, peak)), x)


@rewrite("ReduceL2", since=8)
def reduce_l2(build: Builder, node: ir.Node) -> ir.Value | None:
    x = required_input(node)
    if x.dtype is None:
        return None
    wide = as_float(build, x)
    if x.dtype == ir.DataType.FLOAT16 or x.dtype.is_integer():  # their squares fit the wide type
        return narrow(build, build.Sqrt(_sum(build, node, build.Mul(wide, wide))), x)
    # Squares overflow and underflow long before the norm does. The scale's limits keep it and its
    # reciprocal, which is how GPUs divide, clear of zero and infinity.
    limit = 2.0 ** (900 if x.dtype == ir.DataType.DOUBLE else 100)
    scale = clip(build, _peak(build, node, build.Abs(wide)), 1 / limit, limit)
    scaled = build.Div(wide, scale)
    norm = build.Sqrt(_sum(build, node, build.Mul(scaled, scaled)))
    return narrow(build, build.Mul(norm, _squeeze(build, node, scale)), x)


def _sum(build: Builder, node: ir.Node, x: ir.Value) -> ir.Value:
    return _reduce_as(build, node, "ReduceSum", x, node.attributes.get_int("keepdims", 1))


def _peak(build: Builder, node: ir.Node, x: ir.Value) -> ir.Value:
    return _reduce_as(build, node, "ReduceMax", x, keepdims=1)


def _squeeze(build: Builder, node: ir.Node, peak: ir.Value) -> ir.Value:
    """Give a peak the result's shape. Squeeze would read absent or empty axes differently."""
    return peak if node.attributes.get_int("keepdims", 1) else _sum(build, node, peak)


def _reduce_as(
    build: Builder, node: ir.Node, operator: str, x: ir.Value, keepdims: int
) -> ir.Value:
    """Reduce over the axes that `node` does."""
    axes = optional_input(node, 1) or node.attributes.get_ints("axes") or None
    noop = node.attributes.get_int("noop_with_empty_axes")
    if noop and axes is None:
        return x
    return reduce(build, operator, x, axes, keepdims=keepdims, noop_with_empty_axes=noop)
