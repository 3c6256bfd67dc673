"""Still images, upright and as 8-bit RGB or grey."""

from __future__ import annotations

import io
import logging
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ImageOps

from vxpipe.data.image import Image
from vxpipe.errors import Error, InputError
from vxpipe.limits import PIXELS, check_pixels

_log = logging.getLogger(__name__)


def read_still(source: Path | bytes) -> Image:
    """Decode a file, or the bytes of one."""
    name = source if isinstance(source, Path) else f"the {len(source)} bytes given"
    # Pillow has a limit of its own, which must not undercut ours.
    if PIL.Image.MAX_IMAGE_PIXELS and PIXELS.value > PIL.Image.MAX_IMAGE_PIXELS:
        PIL.Image.MAX_IMAGE_PIXELS = PIXELS.value
    try:
        with PIL.Image.open(source if isinstance(source, Path) else io.BytesIO(source)) as picture:
            check_pixels(*picture.size, name)
            # A phone's JPEG with a thumbnail or depth map inside opens as MPO.
            if getattr(picture, "is_animated", False) and picture.format != "MPO":
                _log.warning("%s: only the first of its pictures is read", name)
            return from_pillow(picture)
    except PIL.UnidentifiedImageError:
        raise InputError(
            f"cannot read {name}: not an image in a known format",
            "check that it is complete, or convert it to PNG or JPEG",
        ) from None
    except PIL.Image.DecompressionBombError:
        raise InputError(f"{name} has over {PIXELS.value:,} pixels", PIXELS.fix) from None
    except Error:
        raise
    except Exception as error:  # Pillow's decoders raise nearly anything on damaged data
        raise InputError(
            f"cannot read {name}: {getattr(error, 'strerror', '') or error}"
        ) from error


def from_pillow(picture: PIL.Image.Image) -> Image:
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I"):  # 16-bit grey, which Pillow's own conversion clips to white
        levels = np.clip(np.asarray(picture), 0, 65535) / 257
        return Image.from_numpy(levels.round().astype(np.uint8))
    if picture.mode == "F":
        raise InputError("its pixels are floats of unknown range; save it with 8 or 16 bits")
    is_grey = picture.mode in ("1", "L", "LA")
    if picture.mode == "CMYK" and picture.info.get("icc_profile"):
        from PIL import ImageCms

        profile, srgb = io.BytesIO(picture.info["icc_profile"]), ImageCms.createProfile("sRGB")
        picture = ImageCms.profileToProfile(picture, profile, srgb, outputMode="RGB") or picture
    if picture.has_transparency_data:
        # The colours under transparent pixels are arbitrary, and nobody has seen them.
        white = PIL.Image.new("RGBA", picture.size, "white")
        picture = PIL.Image.alpha_composite(white, picture.convert("RGBA"))
    mode = "L" if is_grey else "RGB"
    return Image.from_numpy(np.asarray(picture if picture.mode == mode else picture.convert(mode)))
