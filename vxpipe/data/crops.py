"""Parts of an image, taken from its planes as they are."""

from __future__ import annotations

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.data.boxes import has_area
from vxpipe.data.image import Image, Rectangle
from vxpipe.data.pixel_formats import FORMATS


def cut(image: Image, rectangle: Rectangle) -> Image:
    """A view of a rectangle inside the image.

    One that starts within a chroma sample cannot be a view. It gets chroma of its own, as yuv4.
    """
    x1, y1, x2, _ = rectangle
    whole = FORMATS[image.format].whole_samples(rectangle)
    view = image.roi(whole)
    if whole == rectangle:
        return view
    full = view.convert("yuv4").planes
    planes = [plane[y1 - whole[1] :, x1 - whole[0] : x2 - whole[0]] for plane in full]
    return image.reframed(planes, "yuv4", image.geometry.cropped(rectangle))


def visible_parts(image: Image, boxes: Array) -> Array:
    """Source boxes on the image's grid, clipped to it."""
    return image.geometry.boxes_from_source(boxes).clip(0, [*image.size] * 2)


def cut_source_boxes(image: Image, boxes: Array) -> list[Image | None]:
    """What the image shows of each box in source pixels; None where that is nothing."""
    exact = visible_parts(image, boxes)
    shows = has_area(exact)
    edges = np.floor(np.nan_to_num(exact) + 0.5).astype(int)
    edges[:, :2] = np.minimum(edges[:, :2], np.subtract(image.size, 1))
    edges[:, 2:] = np.maximum(edges[:, 2:], edges[:, :2] + 1)
    return [
        cut(image, tuple(rectangle)) if is_shown else None
        for rectangle, is_shown in zip(edges.tolist(), shows, strict=True)
    ]


def cut_format(format: str | None) -> str | None:
    """The format of any part of an image, if that is certain."""
    return format if format and FORMATS[format].chroma_step == (1, 1) else None
