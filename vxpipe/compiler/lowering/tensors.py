"""The tunnel, models, and the small steps around them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vxpipe.compiler.lowering.pixels import stacked, transformed
from vxpipe.compiler.lowering.recipe import MODEL, NotLowerable
from vxpipe.compiler.lowering.values import Fields, Frame, Numbers, Picture, saturated, total
from vxpipe.data.types import TensorType
from vxpipe.inference.runner import Runner
from vxpipe.ops.tensor.fitting import Pair
from vxpipe.ops.tensor.planes import AXES
from vxpipe.ops.tensor.tunnel import per_channel, pixel_coding

_GREY = np.array([[0.299, 0.587, 0.114, 0]])


@dataclass(frozen=True)
class Sampling:
    """`table` gives the `sampling_tables`. The size is the tensor's."""

    table: Callable[[str], Any]
    size: Pair | None
    frame: Frame | None = None


def resampled(channels: Any, table: Callable[[str], Any], grid: str, antialias: bool) -> Any:
    """Pillow goes across first and rounds between; otherwise rows first is less to gather."""
    for axis in AXES if antialias else AXES[::-1]:
        indices, weights = (table(f"{grid} {axis} {part}") for part in ("indices", "weights"))
        if axis == "rows":
            channels = np.sum(np.take(channels, indices, axis=2) * weights[..., None], axis=3)
        else:
            channels = np.sum(np.take(channels, indices, axis=3) * weights, axis=4)
        if antialias or axis == "columns":
            channels = saturated(channels)
    return channels


def image_to_tensor(picture: Picture, sampling: Sampling, params: Mapping[str, Any]) -> Numbers:
    table, order, antialias = sampling.table, params["order"], params["antialias"]
    if picture.known is None:
        luma, *others = picture.planes
        planes = {"full": luma[:, None], "chroma": np.stack(others, axis=1)}
        small = [resampled(channels, table, grid, antialias) for grid, channels in planes.items()]
        pixels = transformed(np.concatenate(small, axis=1), picture.table("to_rgb"))
    else:
        pixels = resampled(stacked(picture), table, "full", antialias)
    if picture.known is None or picture.known.format != "u8":  # grey is broadcast below
        if order == "gray":
            pixels = transformed(pixels, _GREY)
        elif order == "bgr":
            pixels = np.take(pixels, [2, 1, 0], axis=1)
    if params["fit"] in ("letterbox", "pad"):
        fill = np.reshape(
            [round(x) for x in per_channel("fill", params["fill"], order)], (-1, 1, 1)
        )
        pixels = (pixels - fill) * (table("rows")[:, None] * table("columns")) + fill
    coding = pixel_coding(order, params["scale"], params["mean"], params["std"])
    mean, std = (np.reshape(part, (-1, 1, 1)) for part in (coding.mean, coding.std))
    numbers = pixels * (coding.scale / std) - mean / std
    if np.dtype(params["dtype"]).kind != "f":
        numbers = saturated(numbers, np.iinfo(params["dtype"]).min, np.iinfo(params["dtype"]).max)
    numbers = numbers.transpose(0, 2, 3, 1) if params["layout"] == "nhwc" else numbers
    return Numbers(numbers.astype(params["dtype"]), sampling.size, sampling.frame)


def infer(inputs: Sequence[Numbers], types: Sequence[Any], runner: Runner) -> list[Numbers]:
    """A model with a fixed batch above 1 runs on copies of the one picture."""
    model, fixed, feeds = runner.model, runner.fixed_batch or 1, []
    for given, described, port in zip(inputs, types, model.inputs, strict=True):
        symbol = given.symbol
        if (
            symbol.dtype != port.dtype
            and not np.can_cast(symbol.dtype, str(port.dtype))
            and "float" not in str(port.dtype)
        ):
            raise NotLowerable(f"input '{port.name}' would have to be narrowed")
        if not described.shape or described.shape[0] != 1:
            raise NotLowerable(f"input '{port.name}' is not known to be a batch of one")
        if fixed > 1:
            symbol = symbol.expand(fixed, *[1] * (len(described.shape) - 1))
        feeds.append(symbol.astype(str(port.dtype)))
    outputs = feeds[0].recipe.add(MODEL, feeds, [str(p.dtype) for p in model.outputs], model=model)
    origin = next((given for given in inputs if given.size is not None), inputs[0])
    return [Numbers(one[:1] if fixed > 1 else one, origin.size, origin.frame) for one in outputs]


def side_input(pixels: Numbers, *, name: str, shape: Sequence[int | None], dtype: str) -> Numbers:
    if pixels.size is None:
        raise NotLowerable("the size of its picture is not known")
    (width, height), symbol = pixels.size, pixels.symbol
    if name == "orig_target_sizes":
        sizes = symbol.recipe.add("Identity", [symbol.sizes(width, height)], [np.int64])[0]
        return Numbers(sizes.astype(dtype).expand(symbol.shape[0], 2))
    rows, columns = (None, None, *shape)[-2:]
    one = symbol.recipe.constant(1, dtype)
    return Numbers(one.expand(symbol.shape[0], rows or height, columns or width))


def top_k(
    scores: Numbers, described: TensorType, *, k: int, softmax: Any, labels: object
) -> tuple[Fields, Any]:
    """With its part of `Lowering.totals`, as `vector` too."""
    if not described.shape or None in described.shape:
        raise NotLowerable("the number of classes is not known")
    count = math.prod(filter(None, described.shape))
    rows = scores.symbol.astype(np.float32).reshape(-1, count)
    best, class_ids = rows.best(min(k, count))
    # Any but the best may be -inf. WebGPU gives the lowest float for that, whose square overflows.
    checked = total(rows) + best[:, :1] * best[:, :1]
    if softmax is True or (softmax == "auto" and count > 1):
        top = best[:, :1]
        shares = np.exp(best - top) / np.sum(np.exp(rows - top), axis=1, keepdims=True)
        if softmax == "auto":
            summed, least = (reduce(rows, axis=1, keepdims=True) for reduce in (np.sum, np.min))
            shares = np.where((least >= 0) & (abs(summed - 1) < 0.01), best, shares)
        best = shares
    return Fields({"scores": best, "class_ids": class_ids}), checked


def vector(
    raw: Numbers, described: TensorType, *, layout: str, pool: str, normalize: bool
) -> tuple[Numbers, Any]:
    if described.shape is None:
        raise NotLowerable("the shape of its input is not known")
    values = raw.symbol.astype(np.float32)
    if len(described.shape) == 4:
        values = values if layout == "nchw" else values.transpose(0, 3, 1, 2)
        values = values.then("GlobalAveragePool").reshape(0, -1)
    elif described.shape[2:] == (1,):
        values = values[..., 0]
    elif len(described.shape) == 3:
        count = values.side(1).astype(np.float32)
        values = values[:, 0] if pool == "first" else np.sum(values, axis=1) / count
    length = np.sqrt(squares := np.sum(values * values, axis=1, keepdims=True))
    return Numbers(values / np.where(length > 0, length, 1) if normalize else values), squares
