"""Checks that several ops' rules share."""

from __future__ import annotations

from vxpipe.data.formats import FORMATS
from vxpipe.data.types import ImageType
from vxpipe.errors import Mismatch


def require_8_bits(image: ImageType) -> None:
    if image.format is not None and FORMATS[image.format].dtype != "uint8":
        raise Mismatch("an image with 8 bits a sample", image, "convert it to u8 first", about="in")
