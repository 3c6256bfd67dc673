"""Emitters for the ops that have a formula or a lowering, as a plugin's may."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from vxpipe.data.tensor import Tensor
from vxpipe.data.types import ImageType, TensorType
from vxpipe.errors import show
from vxpipe.graph.bound import BoundOp
from vxpipe.ops.emitters.operands import Numbers, Picture, saturated
from vxpipe.ops.emitters.per_pixel import colour_pixel, leader, pixel_of, stacked
from vxpipe.ops.emitters.recipe import NotLowerable
from vxpipe.ops.emitters.site import Site
from vxpipe.ops.emitters.symbols import Symbol
from vxpipe.ops.pointwise.formulas import evaluate
from vxpipe.ops.pointwise.terms import levels

_ANY_SIZE = 640, 480


def emitter_of(bound: BoundOp) -> Callable[..., Any] | None:
    if bound.op.has_formula(bound.params):
        return _from_formula
    return _from_lowering if bound.op.lowering else bound.op.emitter


def _from_formula(site: Site, /, *operands: Any, **_: Any) -> Picture:
    if not all(isinstance(operand, Picture | Tensor) for operand in operands):
        raise NotLowerable("its table is no constant")
    inputs = [one.pixel if isinstance(one, Picture) else one for one in operands]
    return _grid(site, operands, 0).holding(evaluate(site.bound, inputs))


def _from_lowering(site: Site, /, *operands: Any, **_: Any) -> list[Picture | Numbers]:
    """Symbols have the shapes that the kernel's arrays have, so there is no room for a batch."""
    assert site.bound.op.lowering is not None
    site.takes_batches = False
    made = site.bound.consult(site.bound.op.lowering, [_symbol(site, one) for one in operands])
    results = site.bound.unpack(made)
    return [_operand(site, operands, index, result) for index, result in enumerate(results)]


def _symbol(site: Site, operand: Any) -> Any:
    if isinstance(operand, Picture):
        channels = stacked(operand)[0]
        return channels[0] if len(operand.pixel.channels) == 1 else channels.transpose(1, 2, 0)
    if not isinstance(operand, Numbers | Tensor):
        raise NotLowerable("it reads what is neither an image nor a tensor")
    return site.numbers(operand).as_on_host


def _operand(site: Site, operands: tuple[Any, ...], index: int, made: Any) -> Picture | Numbers:
    described = site.output_types[index]
    if not isinstance(made, Symbol):
        raise NotLowerable(f"its lowering returned {show(made, 40)}, and not a symbol")
    if isinstance(described, TensorType) and described.dtype and described.shape is not None:
        placed = (one for one in operands if isinstance(one, Numbers) and one.size)
        origin = next(placed, Numbers(made))
        return Numbers(made.astype(described.dtype), origin.size, origin.frame)
    if not isinstance(described, ImageType) or described.format not in ("u8", "s16", "rgb", "bgr"):
        wanted = "a tensor's shape and dtype, or an image in u8, s16, rgb or bgr"
        raise NotLowerable(f"its rule gives {described}, and not {wanted}")
    format, limits = described.format, levels(described.format)
    pixels = saturated(made.astype(np.float32), limits[0], limits[-1])[None]
    if format in ("u8", "s16"):
        return _grid(site, operands, index).holding(pixel_of(format, [pixels]))
    rgb = [pixels[..., channel] for channel in range(3)]
    return _grid(site, operands, index).holding(colour_pixel(format, rgb))


def _grid(site: Site, operands: tuple[Any, ...], index: int) -> Picture:
    """The input that an output lies on. The rule must promise that, whatever the size."""
    images = [one for one in site.input_types if isinstance(one, ImageType)]
    size = next((one.size for one in images if one.size), _ANY_SIZE)
    sized = [ImageType(one.format, size) if one in images else one for one in site.input_types]
    if not images or getattr(site.bound.output_types(*sized)[index], "size", None) != size:
        raise NotLowerable("its rule does not give its image the size of an input")
    return leader(*operands)
