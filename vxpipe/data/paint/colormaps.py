"""Colours for classes, and for maps of classes or numbers."""

from __future__ import annotations

import colorsys
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.data.paint.canvas import Color

_CLASS_OPACITY, _HEAT_OPACITY = 128, 215
_BACKGROUNDS = ("background", "__background__")
_GOLDEN_RATIO = 0.618034


@lru_cache(1024)
def palette(index: int) -> Color:
    red, green, blue = colorsys.hsv_to_rgb((0.13 + index * _GOLDEN_RATIO) % 1, 0.62, 255)
    return round(red), round(green), round(blue)


def heat_map(values: Array) -> Array:
    """RGBA pixels, over the values' own range."""
    is_known = np.isfinite(values)
    sample = values[::4, ::4][is_known[::4, ::4]]
    low, high = np.percentile(sample, [1, 99]).tolist() if sample.size else (0, 1)
    levels = np.nan_to_num((values - low) * (255 / ((high - low) or 1))).clip(0, 255)
    bgr = cv2.applyColorMap(levels.astype(np.uint8), cv2.COLORMAP_INFERNO)
    colored: Array = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGBA)
    colored[..., 3] = is_known * np.uint8(_HEAT_OPACITY)
    return colored


def class_map(values: Array, names: Sequence[str]) -> tuple[Array, list[tuple[int, str]]]:
    """RGBA pixels, and the classes in them, largest first. The background stays clear."""
    ids = values if values.dtype in (np.uint8, np.uint16) else values.astype(np.uint16)
    counts = np.bincount(ids.ravel())
    table = np.zeros((len(counts), 4), np.uint8)
    present = [
        class_id
        for class_id in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
        if class_id < len(names) or class_id not in (0, np.iinfo(ids.dtype).max)
    ]
    named = [(i, names[i] if i < len(names) else f"class {i}") for i in present]
    named = [(class_id, name) for class_id, name in named if name.lower() not in _BACKGROUNDS]
    for class_id, _ in named:
        table[class_id] = *palette(class_id), _CLASS_OPACITY
    return table.view(np.uint32)[ids].view(np.uint8), named
