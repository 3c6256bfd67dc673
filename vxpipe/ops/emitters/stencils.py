"""The ops that make each pixel from its neighbourhood."""

from __future__ import annotations

from functools import reduce
from typing import Any

import cv2
import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.data.tensor import Tensor
from vxpipe.ops.emitters.operands import Picture, saturated, whole
from vxpipe.ops.emitters.per_pixel import pixel_of
from vxpipe.ops.emitters.recipe import NotLowerable
from vxpipe.ops.emitters.site import Site, emits
from vxpipe.ops.pointwise.terms import levels
from vxpipe.ops.vision import edges, filters
from vxpipe.ops.vision.pixels import whole_numbers

_SMOOTHING, _DIFFERENCE = np.array([1, 2, 1]), np.array([-1, 0, 1])
_MAX_BLUR_SIDE = 63


@emits(filters.box3x3)
def box3x3(_: Site, picture: Picture, **border: Any) -> Picture:
    return _grey(picture, whole(_sums(picture, np.ones((3, 3)), border) * (1 / 9)))


@emits(filters.gaussian3x3)
def gaussian3x3(_: Site, picture: Picture, **border: Any) -> Picture:
    return _grey(picture, np.floor(_sums(picture, np.outer(_SMOOTHING, _SMOOTHING), border) / 16))


@emits(filters.dilate3x3)
def dilate3x3(_: Site, picture: Picture, **border: Any) -> Picture:
    return _grey(picture, _framed(picture, (1, 1), **border).then("MaxPool", kernel_shape=[3, 3]))


@emits(filters.erode3x3)
def erode3x3(_: Site, picture: Picture, **border: Any) -> Picture:
    negative = -_framed(picture, (1, 1), **border)
    return _grey(picture, -negative.then("MaxPool", kernel_shape=[3, 3]))


@emits(filters.median3x3)
def median3x3(_: Site, picture: Picture, **border: Any) -> Picture:
    """With the columns sorted: the median of the greatest low, middle middle and least high."""
    thirds = slice(None, -2), slice(1, -1), slice(2, None)
    framed = _framed(picture, (1, 1), **border)
    low, middle, high = (
        [level[..., third] for third in thirds]
        for level in _sorted(*(framed[..., third, :] for third in thirds))
    )
    finalists = reduce(np.maximum, low), _sorted(*middle)[1], reduce(np.minimum, high)
    return _grey(picture, _sorted(*finalists)[1])


@emits(edges.sobel3x3)
def sobel3x3(_: Site, picture: Picture, **border: Any) -> list[Picture]:
    across = np.outer(_SMOOTHING, _DIFFERENCE)
    return [_grey(picture, _sums(picture, kernel, border), "s16") for kernel in (across, across.T)]


@emits(filters.convolve)
def convolve(
    _: Site, picture: Picture, conv: Any, *, scale: int, to: str, **border: Any
) -> Picture:
    if not isinstance(conv, Tensor):
        raise NotLowerable("its kernel is no constant")
    kernel = whole_numbers(conv.numpy(), np.int16, "conv")[::-1, ::-1].astype(np.float64)
    if np.abs(kernel).sum() * 255 >= 1 << 23:
        raise NotLowerable("its sums are too large for float32")
    scaled = _sums(picture, kernel, border) * (1 / scale)
    limits = levels(to)
    return _grey(
        picture, saturated(np.floor(scaled) if to == "u8" else scaled, limits[0], limits[-1]), to
    )


@emits(filters.gaussian_blur)
def gaussian_blur(_: Site, picture: Picture, *, size: int | None, sigma: float | None) -> Picture:
    pixel = picture.pixel
    reach = 3 if len(levels(pixel.format)) == 256 else 4  # OpenCV's, in sigmas
    side = size or (round(sigma * reach * 2 + 1) | 1 if sigma else 5)
    if side > _MAX_BLUR_SIDE:
        raise NotLowerable(f"its kernel is wider than {_MAX_BLUR_SIDE} pixels")
    taps, blurred = cv2.getGaussianKernel(side, sigma or 0), []
    for term in pixel.channels:
        framed = _mirrored(picture, term.code[:, None], side // 2)
        blurred.append(whole(_correlated(_correlated(framed, taps), taps.T))[:, 0])
    return picture.holding(pixel_of(pixel.format, blurred))


def _mirrored(picture: Picture, planes: Any, reach: int) -> Any:
    """On the CPU, where exports mostly run, Pad refuses to mirror more than the picture holds."""
    if picture.frame is None:
        return planes.then("Pad", [0, 0, reach, reach] * 2, mode="reflect")
    for axis in (2, 3):
        length = planes.side(axis)
        places, period = abs((length + 2 * reach).arange() - reach), np.maximum(2 * length - 2, 1)
        places = places - places // period * period
        planes = np.take(planes, np.minimum(places, period - places).astype(np.int32), axis=axis)
    return planes


def _framed(picture: Picture, reach: tuple[int, int], *, border: str, border_value: int) -> Any:
    """The ops here take only u8, so that is what a picture of unknown format must be."""
    plane = (picture.planes[0] if picture.known is None else picture.known.level.code)[:, None]
    pads = [0, 0, reach[1], reach[0]] * 2
    if border == "constant":
        return plane.then("Pad", pads, plane.like(border_value))
    return plane.then("Pad", pads, mode="edge")


def _sums(picture: Picture, kernel: Array, border: dict[str, Any]) -> Any:
    """Rounded, as a GPU may convolve by transforms that are not exact."""
    reach = kernel.shape[1] // 2, kernel.shape[0] // 2
    return whole(_correlated(_framed(picture, reach, **border), kernel))


def _correlated(planes: Any, kernel: Any) -> Any:
    return planes.then("Conv", planes.like(kernel[None, None]), kernel_shape=list(kernel.shape))


def _sorted(a: Any, b: Any, c: Any) -> tuple[Any, Any, Any]:
    low, high = np.minimum(a, b), np.maximum(a, b)
    return np.minimum(low, c), np.maximum(low, np.minimum(high, c)), np.maximum(high, c)


def _grey(like: Picture, planes: Any, format: str = "u8") -> Picture:
    return like.holding(pixel_of(format, [planes[:, 0]]))
