"""Resizes a picture plane by plane, so that colour is converted only at the small size."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import cv2
import numpy as np

from vxpipe.data import color
from vxpipe.data.arrays import Array
from vxpipe.data.image import Image
from vxpipe.data.pixel_formats import FORMATS, yuv_components
from vxpipe.inference.preprocessing import PILLOW_FILTERS
from vxpipe.ops.tensor.fit import Placement
from vxpipe.ops.tensor.taps import Interpolation

Extent: TypeAlias = tuple[float, float]
"""How much of a plane the picture covers: half a sample short, in the chroma of an odd size."""

OPENCV_FILTERS = {
    "nearest": cv2.INTER_NEAREST,
    "bilinear": cv2.INTER_LINEAR,
    "bicubic": cv2.INTER_CUBIC,
    "area": cv2.INTER_AREA,
    "lanczos": cv2.INTER_LANCZOS4,
}
_PILLOW_NUMBERS = {name: number for number, name in PILLOW_FILTERS.items()}

_WORTH_COMPILING = 640 * 480
"""Pixels. Below this, as for crops, Pillow is done before the tables would be."""
_MAX_RESIZED_PER_KEPT = 16
"""Past this, resizing all of a picture to keep a window of it costs too much time and memory."""


@dataclass(frozen=True)
class Sampler:
    placement: Placement
    interpolation: Interpolation
    antialias: bool

    def sample(self, image: Image, target: str) -> Array:
        """The visible window of the resized image, as rgb, bgr or u8 pixels."""
        layout = FORMATS[image.format]
        if layout.model != "yuv":
            # Pillow would take a fourth channel for alpha, and weigh the others by it.
            image = image.convert("rgb") if image.format == "rgbx" and self.antialias else image
            is_large = self.antialias and image.width * image.height >= _WORTH_COMPILING
            pixels = (self._mix if is_large else self._resize)(image.planes[0], image.size)
            return color.convert_rgb(pixels, image.format, target)
        luma, *chroma = yuv_components(image.format, image.planes)
        extent = image.width / layout.chroma_step[0], image.height / layout.chroma_step[1]
        # Warping a single plane is up to three times as quick as resizing it, and within a level.
        resize = self._warp if self.interpolation == "bilinear" else self._resize
        if self.antialias:
            resize = (
                partial(self._mix, is_yuv=True) if luma.size >= _WORTH_COMPILING else self._resize
            )
        small = [resize(luma, image.size), *(resize(plane, extent) for plane in chroma)]
        return color.decode_yuv(small, (image.color_space, image.color_range), target)

    def _resize(self, plane: Array, extent: Extent) -> Array:
        x1, y1, x2, y2 = self.placement.window
        scaled = self.placement.scaled
        if extent == scaled:
            return plane[y1:y2, x1:x2]
        step_x, step_y = extent[0] / scaled[0], extent[1] / scaled[1]
        size = x2 - x1, y2 - y1
        if self.antialias:
            import PIL.Image

            box = x1 * step_x, y1 * step_y, min(x2 * step_x, extent[0]), min(y2 * step_y, extent[1])
            resample = _PILLOW_NUMBERS[self.interpolation]
            return np.asarray(PIL.Image.fromarray(plane).resize(size, resample, box))
        if scaled[0] * scaled[1] > _MAX_RESIZED_PER_KEPT * size[0] * size[1]:
            return self._warp(plane, extent)
        flag = OPENCV_FILTERS[self.interpolation]
        if extent == plane.shape[1::-1]:
            resized = cv2.resize(plane, scaled, interpolation=flag)
        else:
            resized = cv2.resize(plane, None, fx=1 / step_x, fy=1 / step_y, interpolation=flag)
        return resized[y1:y2, x1:x2]

    def _mix(self, plane: Array, extent: Extent, is_yuv: bool = False) -> Array:
        from vxpipe.ops.tensor.antialiasing import resize

        if self.interpolation in ("nearest", "area"):  # which round their borderline pixels apart
            return self._resize(plane, extent)
        mixed = resize(plane, extent, self.placement, self.interpolation, columns_first=not is_yuv)
        return self._resize(plane, extent) if mixed is None else mixed

    def _warp(self, plane: Array, extent: Extent) -> Array:
        x1, y1, x2, y2 = self.placement.window
        scaled = self.placement.scaled
        step_x, step_y = extent[0] / scaled[0], extent[1] / scaled[1]
        to_plane = np.array(
            [[step_x, 0, (x1 + 0.5) * step_x - 0.5], [0, step_y, (y1 + 0.5) * step_y - 0.5]]
        )
        flags = OPENCV_FILTERS[self.interpolation] | cv2.WARP_INVERSE_MAP
        size = x2 - x1, y2 - y1
        return cv2.warpAffine(plane, to_plane, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
