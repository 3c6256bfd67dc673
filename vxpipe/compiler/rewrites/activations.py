"""Activations from arithmetic."""

from __future__ import annotations

import math

import onnx_ir as ir

from vxpipe.compiler.rewrites.catalogue import rewrite
from vxpipe.compiler.rewrites.node_builder import Builder
from vxpipe.compiler.rewrites.numerics import narrow, required_input, widen
from vxpipe.errors import Mismatch, show


@rewrite("HardSwish", since=14)
def hard_swish(build: Builder, node: ir.Node) -> ir.Value:
    x = required_input(node)
    wide = widen(build, x)
    if build.opset < 22:
        gate = build.HardSigmoid(wide, alpha=1 / 6, beta=0.5)
    else:  # HardSigmoid got a new version there, which WebGPU lacks
        gate = build.Clip(build.Add(build.Mul(wide, 1 / 6), 0.5), 0, 1)
    return narrow(build, build.Mul(wide, gate), x)


@rewrite("Mish", since=18)
def mish(build: Builder, node: ir.Node) -> ir.Value | None:
    """tanh(softplus(x)) is n / (n + 2), with n = e^x (e^x + 2). Not every provider has Softplus."""
    x = required_input(node)
    if x.dtype is None:
        return None
    wide = widen(build, x)
    # From 20 on the ratio is 1 even in float64, and n has yet to overflow float32.
    exp = build.Exp(build.Clip(wide, None, 20))
    n = build.Mul(exp, build.Add(exp, 2))
    return narrow(build, build.Mul(wide, build.Div(n, build.Add(n, 2))), x)


@rewrite("Gelu", since=20)
def gelu(build: Builder, node: ir.Node) -> ir.Value:
    x = required_input(node)
    wide = widen(build, x)
    approximate = node.attributes.get_string("approximate", "none")
    if approximate == "none":
        # With the textbook's Div here, ONNX Runtime would fuse the nodes into a Gelu again.
        step = build.Erf(build.Mul(wide, math.sqrt(0.5)))
    elif approximate == "tanh":
        slope = math.sqrt(2 / math.pi)
        factor = build.Add(build.Mul(build.Mul(wide, wide), 0.044715 * slope), slope)
        step = build.Tanh(build.Mul(wide, factor))
    else:
        raise Mismatch("'none' or 'tanh'", show(approximate), about="approximate")
    return narrow(build, build.Mul(wide, build.Add(build.Mul(step, 0.5), 0.5)), x)
