"""Pixel formats: how each lays out its planes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.errors import Mismatch, show, suggest

ColorSpace: TypeAlias = Literal["bt601", "bt709", "bt2020"]
ColorRange: TypeAlias = Literal["limited", "full"]


@dataclass(frozen=True)
class PixelFormat:
    """One pixel format. Names are OpenVX's, with `bgr` added."""

    name: str
    model: Literal["gray", "rgb", "yuv"]
    channels: tuple[int, ...] = (1,)
    """Interleaved channels in each plane."""
    chroma_step: tuple[int, int] = (1, 1)
    """Pixels per chroma sample, across and down."""
    dtype: str = "uint8"

    @property
    def is_packed(self) -> bool:
        """Whether luma and chroma share one plane, in pairs of pixels."""
        return self.channels == (2,)

    def plane_step(self, plane: int) -> tuple[int, int]:
        return self.chroma_step if plane else (1, 1)

    def plane_patch(self, plane: int, rectangle: Sequence[int]) -> tuple[slice, slice]:
        """The rows and columns of a plane that the pixels x1, y1, x2, y2 have a share in."""
        (x1, y1, x2, y2), (across, down) = rectangle, self.plane_step(plane)
        return slice(y1 // down, -(-y2 // down)), slice(x1 // across, -(-x2 // across))

    def whole_samples(self, rectangle: Sequence[int]) -> tuple[int, int, int, int]:
        """The least rectangle around this one that can be a view."""
        (x1, y1, x2, y2), (across, down) = rectangle, self.chroma_step
        return x1 - x1 % across, y1 - y1 % down, x2 + (x2 % 2 if self.is_packed else 0), y2

    def chroma_size(self, size: tuple[int, int]) -> tuple[int, int]:
        across, down = self.chroma_step
        return -(-size[0] // across), -(-size[1] // down)

    def plane_shapes(self, width: int, height: int) -> list[tuple[int, ...]]:
        """Subsampled planes round up, as FFmpeg's do, so odd sizes lose nothing."""
        shapes: list[tuple[int, ...]] = []
        for plane, channels in enumerate(self.channels):
            step_x, step_y = self.plane_step(plane)
            grid = (-(-height // step_y), -(-width // step_x))
            shapes.append(grid if channels == 1 else (*grid, channels))
        return shapes

    def check(self, planes: Sequence[Array]) -> None:
        """Raise unless `planes` hold a picture in this format."""
        shapes = [plane.shape for plane in planes]
        if not planes or planes[0].ndim < 2 or planes[0].size == 0:
            raise Mismatch("at least one row and column of pixels", f"shapes {shapes}")
        height, width = shapes[0][:2]
        if shapes != (wanted := self.plane_shapes(width, height)):
            raise Mismatch(f"{self.name} planes of shapes {wanted}", shapes)
        for plane in planes:
            if plane.dtype != self.dtype:
                raise Mismatch(
                    f"{self.dtype} pixels for {self.name}",
                    plane.dtype,
                    f"scale and convert them, as in array.astype('{self.dtype}')",
                )
        self.check_width(width)

    def check_width(self, width: int, fix: str = "", about: str = "") -> None:
        if self.is_packed and width % 2:
            raise Mismatch(f"an even width for {self.name}", width, fix, about=about)

    def unstack(self, array: Array) -> list[Array]:
        """View the planes of one buffer that holds them one after another, as OpenCV's does."""
        if len(self.channels) == 1:
            return [array[..., 0] if self.channels == (1,) and array.shape[2:] == (1,) else array]
        rows_per_row = 3 if self.chroma_step == (1, 1) else 1.5
        if array.ndim != 2 or array.shape[0] % 3 or array.shape[1] % self.chroma_step[0]:
            raise Mismatch(
                f"a list of {self.name} planes, or one array of (height * {rows_per_row}, width)",
                f"shape {array.shape}",
            )
        height = int(array.shape[0] / rows_per_row)
        shapes = self.plane_shapes(array.shape[1], height)[1:]
        chroma = array[height:]
        try:
            return [array[:height], *np.reshape(chroma, (len(shapes), *shapes[0]), copy=False)]
        except ValueError:
            raise Mismatch(
                f"a contiguous {self.name} array", "padded rows", "pass a list of its planes"
            ) from None


FORMATS = {
    pixel_format.name: pixel_format
    for pixel_format in (
        PixelFormat("u8", "gray"),
        PixelFormat("u16", "gray", dtype="uint16"),
        PixelFormat("s16", "gray", dtype="int16"),
        PixelFormat("u32", "gray", dtype="uint32"),
        PixelFormat("s32", "gray", dtype="int32"),
        PixelFormat("rgb", "rgb", (3,)),
        PixelFormat("bgr", "rgb", (3,)),
        PixelFormat("rgbx", "rgb", (4,)),
        PixelFormat("nv12", "yuv", (1, 2), (2, 2)),
        PixelFormat("nv21", "yuv", (1, 2), (2, 2)),
        PixelFormat("iyuv", "yuv", (1, 1, 1), (2, 2)),
        PixelFormat("yuv4", "yuv", (1, 1, 1)),
        PixelFormat("yuyv", "yuv", (2,), (2, 1)),
        PixelFormat("uyvy", "yuv", (2,), (2, 1)),
    )
}

FULL_LEVELS = ((np.arange(256) - 16) * 255 / 219).round().clip(0, 255).astype(np.uint8)
"""The full-range level of each limited-range luma."""


def pixel_format(name: str) -> PixelFormat:
    if name not in FORMATS:
        raise Mismatch("a pixel format", show(name), suggest(name, FORMATS, "formats"))
    return FORMATS[name]


def format_of(array: Array) -> str:
    """The format of an array that came without one. Three channels are RGB, never BGR."""
    if array.ndim == 3 and array.shape[2] in (3, 4):
        return "rgb" if array.shape[2] == 3 else "rgbx"
    if array.ndim == 2 or array.shape[2:] == (1,):
        return next((name for name, f in FORMATS.items() if array.dtype == f.dtype), "u8")
    raise Mismatch(
        "pixels shaped (height, width) or (height, width, 3)",
        f"shape {array.shape}",
        "put channels last and drop the batch axis",
    )


def luma_or_pixels(name: str, planes: Sequence[Array]) -> Array:
    """The Y of a YUV format, and the one plane of any other."""
    return yuv_components(name, planes)[0] if FORMATS[name].model == "yuv" else planes[0]


def yuv_components(name: str, planes: Sequence[Array]) -> tuple[Array, Array, Array]:
    """Views of Y, U and V in the planes of any YUV format."""
    first = planes[0]
    match name:
        case "nv12":
            return first, planes[1][..., 0], planes[1][..., 1]
        case "nv21":
            return first, planes[1][..., 1], planes[1][..., 0]
        case "yuyv":
            return first[..., 0], first[:, 0::2, 1], first[:, 1::2, 1]
        case "uyvy":
            return first[..., 1], first[:, 0::2, 0], first[:, 1::2, 0]
    return first, planes[1], planes[2]


def channel_names(format: str) -> str:
    return {"rgb": "rgb", "bgr": "bgr", "rgbx": "rgba", "u8": ""}.get(format, "yuv")
