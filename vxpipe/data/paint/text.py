"""Text as coverage masks, in the best font at hand that has all of its characters."""

from __future__ import annotations

import gzip
import io
import logging
import threading
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from vxpipe.data.arrays import Array, read_only

MAX_LENGTH = 120

# Pillow looks these up in the system's font folders: Linux, Windows, then macOS.
_SYSTEM_FONTS = (
    "DejaVuSans.ttf",
    "NotoSansCJK-Regular.ttc",
    "segoeui.ttf",
    "msyh.ttc",
    "malgun.ttf",
    "Nirmala.ttf",
    "Helvetica.ttc",
    "Arial Unicode.ttf",
)
_LAST_RESORT = Path(__file__).with_name("fonts") / "unifont.otf.gz"
"""Plain, but it covers Unicode's whole basic plane on machines that have no fonts."""
_NO_CHARACTER = "\U0010fffd"

_freetype = threading.Lock()  # a face must not be used by two threads at once
_log = logging.getLogger(__name__)


@lru_cache(512)
def text_mask(text: str, size: int, font_file: Path | None) -> Array:
    """One line, as high as the font's lines are."""
    text = " ".join(text.split())
    if len(text) > MAX_LENGTH:
        text = text[: MAX_LENGTH - 3] + "..."
    with _freetype:
        font = _font_for(frozenset(text) - set(" 0123456789."), size, font_file)
        mask = PIL.Image.new("L", (max(1, round(font.getlength(text)) + 1), round(size * 1.25)))
        ImageDraw.Draw(mask).text((0, round(size * 0.97)), text, 255, font, anchor="ls")
    return read_only(np.asarray(mask))


@lru_cache(256)
def _font_for(
    characters: frozenset[str], size: int, font_file: Path | None
) -> ImageFont.FreeTypeFont:
    for font in _fonts(size, font_file, all(character.isascii() for character in characters)):
        blank = _glyph(font, _NO_CHARACTER)
        missing = "".join(c for c in characters if not c.isascii() and _glyph(font, c) == blank)
        if not missing:
            return font
    _log.warning("no font at hand has '%s'; give draw one with `font:`", missing)
    return font


def _fonts(size: int, font_file: Path | None, is_ascii: bool) -> Iterator[ImageFont.FreeTypeFont]:
    if font_file is not None:
        yield ImageFont.truetype(font_file, size)
    # Pillow's own font makes the common case look the same on every machine.
    if is_ascii and isinstance(default := ImageFont.load_default(size), ImageFont.FreeTypeFont):
        yield default
    for name in _SYSTEM_FONTS:
        if font := _system_font(name, size):
            yield font
    yield _last_resort(size)


@lru_cache(64)
def _system_font(name: str, size: int) -> ImageFont.FreeTypeFont | None:
    try:
        return ImageFont.truetype(name, size)
    except OSError:
        return None


@lru_cache(4)
def _last_resort(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(io.BytesIO(_last_resort_bytes()), size)


@cache
def _last_resort_bytes() -> bytes:
    return gzip.decompress(_LAST_RESORT.read_bytes())


def _glyph(font: ImageFont.FreeTypeFont, character: str) -> bytes:
    """A font draws everything that it lacks as the same box."""
    return bytes(font.getmask(character))
