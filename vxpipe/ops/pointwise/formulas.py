"""What each pointwise op does to one pixel. Tests hold these to the kernels, bit for bit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from vxpipe.data.formats import FORMATS
from vxpipe.data.tensor import Tensor
from vxpipe.graph.bound import BoundOp
from vxpipe.ops.pointwise.terms import Term, levels
from vxpipe.ops.vision.colors import channel_names
from vxpipe.ops.vision.levels import true_levels
from vxpipe.ops.vision.pixels import Policy, Rounding, whole_numbers


@dataclass(frozen=True)
class Pixel:
    """One pixel of an image: its format, and its channels in the order of their memory."""

    format: str
    channels: tuple[Term, ...]

    @property
    def level(self) -> Term:
        return self.channels[0]

    def channel(self, name: str) -> Term:
        return self.channels[channel_names(self.format).index(name)]


def has_formula(bound: BoundOp) -> bool:
    if not bound.op.is_built_in or bound.op.name not in _FORMULAS:
        return False
    # Chroma samples lie on another grid.
    makes_chroma = FORMATS[bound.params.get("to") or "u8"].model == "yuv"
    return not makes_chroma and bound.params.get("channel") not in ("u", "v")


def evaluate(bound: BoundOp, *inputs: Any) -> Pixel:
    """For inputs that the op's rule accepts."""
    return _FORMULAS[bound.op.name](*inputs, **bound.params)


def _grey(format: str, level: Term, policy: Policy = "saturate") -> Pixel:
    return Pixel(format, (level.narrowed(format, policy),))


def _depth(a: Pixel, b: Pixel, to: str | None) -> str:
    return to or ("u8" if a.format == b.format == "u8" else "s16")


def _multiply(
    a: Pixel, b: Pixel, *, scale: float, policy: Policy, rounding: Rounding, to: str | None
) -> Pixel:
    depth, to_even = _depth(a, b, to), rounding == "to_nearest_even"
    return _grey(depth, (a.level * b.level).scaled(scale, to_even, depth, policy))


def _bitwise(operation: str, a: Pixel, b: Pixel) -> Pixel:
    return _grey("u8", a.level.bitwise(operation, b.level))


def _not(a: Pixel) -> Pixel:
    return _grey("u8", replace(a.level.number(255) - a.level, is_mask=a.level.is_mask))


def _convert_depth(a: Pixel, *, policy: Policy, shift: int, to: str | None) -> Pixel:
    if a.format == "u8":
        return _grey("s16", a.level * a.level.number(1 << shift))
    return _grey("u8", a.level >> shift, policy)


def _threshold(
    a: Pixel, *, type: object, true_value: int, false_value: int, **limits: Any
) -> Pixel:
    wanted = true_levels(levels(a.format), **limits)
    if not wanted:
        return _grey("u8", a.level.between(levels(a.format), false_value, false_value))
    return _grey("u8", a.level.between(wanted, true_value, false_value))


def _table_lookup(a: Pixel, lut: Tensor) -> Pixel:
    table = whole_numbers(lut.numpy(), FORMATS[a.format].dtype, "lut")
    return _grey(a.format, a.level.look_up(table, 0 if a.format == "u8" else -(len(table) // 2)))


def _channel_combine(*planes: Pixel, to: str | None) -> Pixel:
    channels = tuple(plane.level for plane in planes)
    format = to or ("rgb" if len(planes) == 3 else "rgbx")
    return Pixel(format, channels[::-1] if format == "bgr" else channels)


_FORMULAS: dict[str, Callable[..., Pixel]] = {
    "abs_diff": lambda a, b: _grey(a.format, a.level.distance(b.level)),
    "add": lambda a, b, *, policy, to: _grey(_depth(a, b, to), a.level + b.level, policy),
    "subtract": lambda a, b, *, policy, to: _grey(_depth(a, b, to), a.level - b.level, policy),
    "multiply": _multiply,
    "weighted_average": lambda a, b, *, alpha: _grey("u8", a.level.blend(b.level, alpha)),
    "min": lambda a, b: _grey(a.format, a.level.min(b.level)),
    "max": lambda a, b: _grey(a.format, a.level.max(b.level)),
    **{name: partial(_bitwise, name) for name in ("and", "or", "xor")},
    "not": _not,
    "convert_depth": _convert_depth,
    "threshold": _threshold,
    "table_lookup": _table_lookup,
    "channel_extract": lambda a, *, channel: _grey("u8", a.channel(channel)),
    "channel_combine": _channel_combine,
}
