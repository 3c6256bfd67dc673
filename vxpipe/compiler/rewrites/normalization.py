"""LayerNormalization from means."""

from __future__ import annotations

import onnx_ir as ir

from vxpipe.compiler.rewrites.catalogue import rewrite
from vxpipe.compiler.rewrites.node_builder import Builder
from vxpipe.compiler.rewrites.numerics import cast, optional_input, reduce, required_input


@rewrite("LayerNormalization", since=17)
def layer_normalization(build: Builder, node: ir.Node) -> list[ir.Value] | None:
    x = required_input(node)
    axis = node.attributes.get_int("axis", -1)
    if axis > 0:
        if x.shape is None:
            return None
        axis -= len(x.shape)
    axes = list(range(axis, 0)) or None
    stash = ir.DataType(node.attributes.get_int("stash_type", 1))
    # At least as precise as `stash_type` asks, as ONNX Runtime's own kernel is.
    working = ir.DataType.DOUBLE if ir.DataType.DOUBLE in (x.dtype, stash) else ir.DataType.FLOAT

    wide = cast(build, x, working)
    mean = reduce(build, "ReduceMean", wide, axes)
    centered = build.Sub(wide, mean)
    # With Pow and Div, ONNX Runtime would fuse the nodes into a LayerNormalization again.
    variance = reduce(build, "ReduceMean", build.Mul(centered, centered), axes)
    epsilon = node.attributes.get_float("epsilon", 1e-5)
    inverse_deviation = build.Reciprocal(build.Sqrt(build.Add(variance, epsilon)))
    y = build.Mul(centered, inverse_deviation)

    y = build.Mul(y, cast(build, required_input(node, 1), working))
    if bias := optional_input(node, 2):
        y = build.Add(y, cast(build, bias, working))
    y = build.CastLike(y, x) if x.dtype is None else cast(build, y, x.dtype)
    return [y, cast(build, mean, stash), cast(build, inverse_deviation, stash)][: len(node.outputs)]
