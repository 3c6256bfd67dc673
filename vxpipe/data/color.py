"""Colour matrices, and conversion between 8-bit pixel formats."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TypeAlias

import cv2
import numpy as np

from vxpipe.data.arrays import Array, read_only
from vxpipe.data.pixel_formats import ColorRange, ColorSpace, PixelFormat, yuv_components
from vxpipe.errors import Mismatch

Tags: TypeAlias = tuple[ColorSpace, ColorRange]
_Subsample: TypeAlias = Callable[[Array, tuple[int, int]], Array]

_STRIP_ROWS = 64
_RED_AND_BLUE_WEIGHTS = {
    "bt601": (0.299, 0.114),
    "bt709": (0.2126, 0.0722),
    "bt2020": (0.2627, 0.0593),
}
_RGB_CONVERSIONS = {
    ("rgb", "bgr"): cv2.COLOR_RGB2BGR,
    ("rgb", "rgbx"): cv2.COLOR_RGB2RGBA,
    ("rgb", "u8"): cv2.COLOR_RGB2GRAY,
    ("bgr", "rgb"): cv2.COLOR_BGR2RGB,
    ("bgr", "rgbx"): cv2.COLOR_BGR2RGBA,
    ("bgr", "u8"): cv2.COLOR_BGR2GRAY,
    ("rgbx", "rgb"): cv2.COLOR_RGBA2RGB,
    ("rgbx", "bgr"): cv2.COLOR_RGBA2BGR,
    ("rgbx", "u8"): cv2.COLOR_RGBA2GRAY,
    ("u8", "rgb"): cv2.COLOR_GRAY2RGB,
    ("u8", "bgr"): cv2.COLOR_GRAY2BGR,
    ("u8", "rgbx"): cv2.COLOR_GRAY2RGBA,
}


@cache
def rgb_to_yuv(tags: Tags) -> Array:
    """The 4x4 affine matrix from 8-bit RGB to 8-bit YUV."""
    space, levels = tags
    red, blue = _RED_AND_BLUE_WEIGHTS[space]
    luma = np.array([red, 1 - red - blue, blue])
    luma_span, chroma_span, black = (219, 224, 16) if levels == "limited" else (255, 255, 0)
    matrix = np.eye(4)
    matrix[0, :3] = luma * luma_span / 255
    matrix[1, :3] = (np.array([0, 0, 1]) - luma) / (2 * (1 - blue)) * chroma_span / 255
    matrix[2, :3] = (np.array([1, 0, 0]) - luma) / (2 * (1 - red)) * chroma_span / 255
    matrix[:3, 3] = black, 128, 128
    return read_only(matrix)


@cache
def yuv_to_rgb(tags: Tags) -> Array:
    """The 4x4 affine matrix from 8-bit YUV to 8-bit RGB."""
    return read_only(np.linalg.inv(rgb_to_yuv(tags)))


def plane_levels(format: PixelFormat, tags: Tags, rgb: Sequence[float]) -> list[tuple[int, ...]]:
    """A colour as the samples of one pixel in each plane. Not for yuyv and uyvy."""
    if format.model == "yuv":
        y, u, v = (rgb_to_yuv(tags)[:3] @ (*rgb, 1)).round().clip(0, 255).astype(int).tolist()
        interleaved = {"nv12": [(y,), (u, v)], "nv21": [(y,), (v, u)]}
        return list(interleaved.get(format.name, [(y,), (u,), (v,)]))
    levels = tuple(map(round, rgb))
    return [(levels[::-1] if format.name == "bgr" else (*levels, 255))[: format.channels[0]]]


def convert_rgb(pixels: Array, source: str, target: str) -> Array:
    """Convert among rgb, bgr, rgbx and u8. Grey is OpenCV's and Pillow's weighted sum."""
    return pixels if source == target else cv2.cvtColor(pixels, _RGB_CONVERSIONS[source, target])


def decode_yuv(components: Sequence[Array], tags: Tags, target: str) -> Array:
    """Turn Y, U and V of one size into rgb, bgr, rgbx or u8 pixels."""
    yuv = cv2.merge(components)
    if target == "bgr":
        return cv2.transform(yuv, yuv_to_rgb(tags)[[2, 1, 0]])
    # Grey goes through RGB, so that a colour has one grey whichever way it was coded.
    return convert_rgb(cv2.transform(yuv, yuv_to_rgb(tags)[:3]), "rgb", target)


def convert(
    planes: Sequence[Array],
    source: PixelFormat,
    tags: Tags,
    target: PixelFormat,
    new_tags: Tags,
    subsample: _Subsample | None = None,
) -> list[Array]:
    """The planes of the same picture in another format, or with other colour tags."""
    if source.dtype != "uint8" or target.dtype != "uint8":
        raise Mismatch(
            "a conversion between 8-bit formats",
            f"{source.name} to {target.name}",
            "scale the array from .numpy() yourself",
        )
    height, width = planes[0].shape[:2]
    target.check_width(width)

    if height > _STRIP_ROWS and "yuv" in (source.model, target.model):
        step = partial(
            convert, source=source, tags=tags, target=target, new_tags=new_tags, subsample=subsample
        )
        return _in_strips(step, planes, source, target)

    components: Sequence[Array]
    if source.model != "yuv":
        if target.model != "yuv":
            return [convert_rgb(planes[0], source.name, target.name)]
        rgb = convert_rgb(planes[0], source.name, "rgb")
        components = cv2.split(cv2.transform(rgb, rgb_to_yuv(new_tags)[:3]))
    else:
        components = yuv_components(source.name, planes)
        if (source.chroma_step, tags) == (target.chroma_step, new_tags) and target.model == "yuv":
            return pack(components, target)
        luma, *chroma = components
        components = [luma, *(_repeat(c, source.chroma_step)[:height, :width] for c in chroma)]
        if target.model != "yuv":
            return [decode_yuv(components, tags, target.name)]
        if tags != new_tags:
            recode = rgb_to_yuv(new_tags) @ yuv_to_rgb(tags)
            components = cv2.split(cv2.transform(cv2.merge(components), recode[:3]))
    luma, *chroma = components
    subsample = subsample or average_blocks
    return pack([luma, *(subsample(c, target.chroma_step) for c in chroma)], target)


def _in_strips(
    step: Callable[[Sequence[Array]], list[Array]],
    planes: Sequence[Array],
    source: PixelFormat,
    target: PixelFormat,
) -> list[Array]:
    """So that the several steps of a conversion find their data in the cache."""

    def strips(whole: Sequence[Array], format: PixelFormat, top: int) -> list[Array]:
        steps = (format.plane_step(index)[1] for index in range(len(whole)))
        return [p[top // s : (top + _STRIP_ROWS) // s] for p, s in zip(whole, steps, strict=True)]

    height, width = planes[0].shape[:2]
    result = [np.empty(shape, np.uint8) for shape in target.plane_shapes(width, height)]
    for top in range(0, height, _STRIP_ROWS):
        made = step(strips(planes, source, top))
        for strip, part in zip(strips(result, target, top), made, strict=True):
            strip[...] = part
    return result


def _repeat(plane: Array, step: tuple[int, int]) -> Array:
    # Repeated rather than interpolated, as OpenVX, OpenCV and FFmpeg all do it.
    if step == (1, 1):
        return plane
    # Several times as quick as a nearest-neighbour resize.
    doubled = cv2.merge([plane] * step[0]).reshape(len(plane), -1)
    return doubled.repeat(step[1], axis=0) if step[1] > 1 else doubled


def average_blocks(plane: Array, step: tuple[int, int]) -> Array:
    """Subsample by averaging. A last, partial block averages what it has."""
    if step == (1, 1):
        return plane
    height, width = plane.shape
    if height % step[1] or width % step[0]:
        plane = np.pad(plane, ((0, -height % step[1]), (0, -width % step[0])), mode="edge")
    return cv2.resize(plane, None, fx=1 / step[0], fy=1 / step[1], interpolation=cv2.INTER_AREA)


def pack(components: Sequence[Array], target: PixelFormat) -> list[Array]:
    height, width = components[0].shape
    planes = [np.empty(shape, np.uint8) for shape in target.plane_shapes(width, height)]
    for view, component in zip(yuv_components(target.name, planes), components, strict=True):
        view[...] = component
    return planes
