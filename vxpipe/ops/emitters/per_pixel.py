"""The pointwise ops and colour conversions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.data.pixel_formats import FORMATS
from vxpipe.ops.emitters.operands import Picture, saturated, whole
from vxpipe.ops.emitters.recipe import NotLowerable
from vxpipe.ops.emitters.site import Site, emits
from vxpipe.ops.emitters.symbols import Writer
from vxpipe.ops.pointwise.formulas import Pixel
from vxpipe.ops.pointwise.terms import Term, levels
from vxpipe.ops.vision import colors, control, edges

_EXACT = 1 << 24
"""Whole numbers up to this are exact in float32."""

_OPERATIONS: dict[str, Any] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}


class _Floats:
    """A `Target` that has only float32. It multiplies and never divides, which GPUs do loosely."""

    def __init__(self, recipe: Writer) -> None:
        self._recipe = recipe

    def constant(self, number: int) -> Any:
        return self._recipe.constant(number, np.float32)

    def apply(self, operation: str, a: Term, b: Term, limits: range) -> Any:
        if operation == "shr":
            return np.floor(a.code * 2.0**-b.low)
        if operation in _OPERATIONS:
            return _OPERATIONS[operation](a.code, b.code)
        weights = 2.0 ** np.arange(8)
        x, y = (_remainder(np.floor(term.code[..., None] * (1 / weights)), 2) for term in (a, b))
        common = np.sum(x * y * weights, axis=-1)
        return (
            common if operation == "and" else a.code + b.code - common * (1 + (operation == "xor"))
        )

    def between(self, term: Term, wanted: range, inside: int, outside: int) -> Any:
        is_inside = (term.code >= wanted[0]) & (term.code <= wanted[-1])
        return np.where(is_inside, self.constant(inside), self.constant(outside))

    def wrap(self, term: Term, limits: range) -> Any:
        _require_exact(term, 1)
        return _remainder(term.code - limits[0], len(limits)) + limits[0]

    def scale(self, term: Term, factor: float, to_even: bool, limits: range, wraps: bool) -> Any:
        product = term.code * factor
        rounded = np.where(product < 0, np.ceil(product), np.floor(product))
        if to_even:
            rounded = whole(product)
            rounded = np.where(rounded - product == 0.5, rounded - _remainder(rounded, 2), rounded)
        if not wraps:
            return np.clip(rounded, limits[0], limits[-1])
        _require_exact(term, factor)
        return _remainder(rounded - limits[0], len(limits)) + limits[0]

    def blend(self, a: Term, b: Term, share_of_a: np.float32) -> Any:
        return np.floor(a.code * share_of_a + b.code * (1 - share_of_a))

    def look_up(self, index: Term, table: Array) -> Any:
        return np.take(index.code.like(table), index.code.astype(np.int32), axis=0)


def _remainder(values: Any, power_of_two: int) -> Any:
    return values - np.floor(values * (1 / power_of_two)) * power_of_two


def _require_exact(term: Term, factor: float) -> None:
    """Where a result wraps, an error in its last bit would be a jump across the whole range."""
    if math.frexp(factor)[0] != 0.5 or max(-term.low, term.high) * max(factor, 1) > _EXACT // 2:
        raise NotLowerable("it wraps a product that float32 does not hold exactly")


def pixel_of(format: str, channels: Sequence[Any]) -> Pixel:
    """From `[batch, height, width]` symbols."""
    target = _Floats(channels[0].recipe)
    return Pixel(format, tuple(Term(target, one, levels(format)) for one in channels))


def colour_pixel(format: str, rgb: Sequence[Any]) -> Pixel:
    ordered = {"rgb": rgb, "bgr": rgb[::-1]}.get(format) or [*rgb, rgb[0] * 0 + 255]
    return pixel_of(format, ordered)


def stacked(picture: Picture) -> Any:
    """Known pixels as `[batch, channels, height, width]`: grey, or red, green and blue."""
    pixel = picture.pixel
    terms = pixel.channels if len(pixel.channels) == 1 else map(pixel.channel, "rgb")
    return np.stack([term.code for term in terms], axis=1)


def transformed(channels: Any, matrix: Any) -> Any:
    """Stacked channels through an affine map with a row for each new one, as bytes."""
    mixed = np.sum(channels[:, None] * matrix[:, :3, None, None], axis=2)
    return saturated(mixed + matrix[:, 3:, None])


def leader(*inputs: Any) -> Picture:
    """As in `derived`, a result lies on the first grid that is not the source's own."""
    pictures = [value for value in inputs if isinstance(value, Picture)]
    return next((one for one in pictures if one.frame and one.frame.is_moved), pictures[0])


@emits(colors.color_convert)
def color_convert(_: Site, picture: Picture, *, to: str) -> Picture:
    if FORMATS[to].model == "yuv":
        raise NotLowerable("it makes YUV")
    if picture.known is None:
        luma, *others = picture.planes
        chroma = np.take(np.stack(others, axis=1), picture.table("rows"), axis=2)
        channels = np.concatenate(
            [luma[:, None], np.take(chroma, picture.table("columns"), axis=3)], 1
        )
        made = transformed(channels, picture.table("to_luma" if to == "u8" else "to_rgb"))
        codes = [made[:, index] for index in range(1 if to == "u8" else 3)]
    elif picture.known.format == to:
        return picture
    elif picture.known.format == "u8":
        codes = [picture.known.level.code] * 3
    elif to == "u8":
        codes = [transformed(stacked(picture), picture.table("rgb_to_luma"))[:, 0]]
    else:
        codes = [picture.known.channel(name).code for name in "rgb"]
    if to == "rgbx" and picture.known is None:
        raise NotLowerable("its input may have a fourth channel")
    return picture.holding(pixel_of(to, codes) if to == "u8" else colour_pixel(to, codes))


@emits(edges.magnitude)
def magnitude(_: Site, x: Picture, y: Picture) -> Picture:
    across, down = x.pixel.level.code, y.pixel.level.code
    length = saturated(np.sqrt(across * across + down * down), 0, 32767)
    return leader(x, y).holding(pixel_of("s16", [length]))


@emits(control.uniform_image)
def uniform_image(_: Site, like: Picture, *, value: Any, format: str, size: object) -> Picture:
    if format not in ("u8", "s16"):
        raise NotLowerable("it is in colour")
    any_plane = like.planes[0] if like.known is None else like.known.channels[0].code
    return like.holding(pixel_of(format, [any_plane * 0 + round(np.ravel(value)[0])]))
