"""Parts of an image, taken from its planes as they are."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.data.boxes import has_area
from vxpipe.data.formats import FORMATS
from vxpipe.data.geometry import Geometry
from vxpipe.data.image import Image, Rectangle


def cut(image: Image, rectangle: Rectangle) -> Image:
    """A view of a rectangle inside the image.

    One that starts within a chroma sample cannot be a view. It gets chroma of its own, as yuv4.
    """
    x1, y1, x2, _ = rectangle
    layout = FORMATS[image.format]
    whole = whole_samples(image.format, rectangle)
    planes = [plane[layout.plane_patch(index, whole)] for index, plane in enumerate(image.planes)]
    format, tags = image.format, (image.color_space, image.color_range)
    if whole != rectangle:
        full = Image(planes, format, *tags).convert("yuv4").planes
        planes = [plane[y1 - whole[1] :, x1 - whole[0] : x2 - whole[0]] for plane in full]
        format = "yuv4"
    return reframed(image, planes, format, image.geometry.cropped(rectangle))


def whole_samples(format: str, rectangle: Rectangle) -> Rectangle:
    """The least rectangle around this one that can be a view."""
    (x1, y1, x2, y2), layout = rectangle, FORMATS[format]
    across, down = layout.chroma_step
    return x1 - x1 % across, y1 - y1 % down, x2 + (x2 % 2 if layout.is_packed else 0), y2


def reframed(image: Image, planes: Sequence[Array], format: str, geometry: Geometry) -> Image:
    """`image` as cropped, flipped, padded or stretched, with its valid region moved along."""
    valid = None
    if image._valid is not None:
        moved = np.linalg.solve(geometry.matrix, image.geometry.matrix)
        corners = (np.reshape(image._valid, (2, 2)) @ moved[:2, :2].T + moved[:2, 2]).round(6)
        x1, y1 = np.ceil(corners.min(axis=0)).clip(0, geometry.size).astype(int).tolist()
        x2, y2 = np.floor(corners.max(axis=0)).clip((x1, y1), geometry.size).astype(int).tolist()
        valid = (x1, y1, x2, y2) if image._valid[0] < image._valid[2] else (0, 0, 0, 0)
    return Image(planes, format, *image._tags, geometry, valid)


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
