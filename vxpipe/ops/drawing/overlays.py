"""Draws what covers the scene: class maps, depth, and the lines and zones that count."""

from __future__ import annotations

import cv2
import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.data.counts import Totals
from vxpipe.data.geometry import Geometry
from vxpipe.data.tensor import Tensor
from vxpipe.ops.drawing.canvas import Color
from vxpipe.ops.drawing.painter import DARK, WHITE, Painter, covering, even, palette
from vxpipe.ops.tensor.regridding import regrid

_CLASS_OPACITY, _HEAT_OPACITY, _ZONE_OPACITY = 128, 215, 50
_ACCENT: Color = (0, 229, 255)
_BACKGROUNDS = ("background", "__background__")
_LEGEND_LINES = 8


def draw_map(painter: Painter, tensor: Tensor) -> None:
    """Whole numbers are classes. Others are a heat map over their own range."""
    canvas, values = painter.canvas, tensor.numpy()
    size = values.shape[1], values.shape[0]
    grid = (tensor.geometry or Geometry.identity(canvas.geometry.source_size)).resized(size)
    colored = _heat(values) if values.dtype.kind == "f" else _classes(painter, tensor)
    is_aligned = size == canvas.size and grid._table is canvas.geometry._table
    if not (is_aligned and np.allclose(grid.matrix, canvas.geometry.matrix)):
        colored = regrid(colored, grid, canvas.geometry, 0, nearest=True)
    opacity = np.ascontiguousarray(colored[..., 3])
    canvas.blend(opacity, 0, 0, cv2.cvtColor(colored, cv2.COLOR_RGBA2RGB))


def _heat(values: Array) -> Array:
    is_known = np.isfinite(values)
    sample = values[::4, ::4][is_known[::4, ::4]]
    low, high = np.percentile(sample, [1, 99]).tolist() if sample.size else (0, 1)
    levels = np.nan_to_num((values - low) * (255 / ((high - low) or 1))).clip(0, 255)
    bgr = cv2.applyColorMap(levels.astype(np.uint8), cv2.COLORMAP_INFERNO)
    colored: Array = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGBA)
    colored[..., 3] = is_known * np.uint8(_HEAT_OPACITY)
    return colored


def _classes(painter: Painter, tensor: Tensor) -> Array:
    """RGBA pixels, and a legend of the largest classes. The background stays clear."""
    values, names = tensor.numpy(), tensor.labels or ()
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
    for class_id, name in named[:_LEGEND_LINES]:
        painter.note(name, palette(class_id))
    return table.view(np.uint32)[ids].view(np.uint8)


def draw_totals(painter: Painter, totals: Totals) -> None:
    canvas, text = painter.canvas, " | ".join(f"{key} {totals[key]}" for key in totals._shown)
    if totals._outline is None:
        painter.note(text)
        return
    points = canvas.geometry.from_source(totals._outline)
    if len(points) == 2:
        x, y = _draw_line(painter, points, totals._outline)
    else:
        _tint(painter, points)
        canvas.path(points, _ACCENT, painter.thickness, closed=True)
        x, y = points[points.sum(axis=1).argmin()]
    painter.tag(covering((x, y, x, y), canvas.size), text, DARK, WHITE)


def _draw_line(painter: Painter, ends: Array, in_source: Array) -> Array:
    """The line, and an arrow in its first direction. Returns a place for the counts."""
    canvas, (dx, dy) = painter.canvas, in_source[1] - in_source[0]
    middle = ends.mean(axis=0)
    # Found in the source and then mapped, since a mirrored image swaps left and right.
    rightwards = canvas.geometry.from_source(in_source.mean(axis=0) + np.r_[-dy, dx]) - middle
    ahead = rightwards / np.linalg.norm(rightwards) * painter.font_size / 2
    aside, tip = np.r_[-ahead[1], ahead[0]], middle + 3 * ahead
    canvas.path(ends, _ACCENT, painter.thickness)
    canvas.path(np.array([middle, tip]), _ACCENT, painter.thickness)
    head = np.array([tip - ahead + aside * 0.8, tip, tip - ahead - aside * 0.8])
    canvas.path(head, _ACCENT, painter.thickness)
    return np.asarray(middle + np.array([1.2, -0.3]) * painter.font_size / 2)


def _tint(painter: Painter, corners: Array) -> None:
    x1, y1, x2, y2 = covering([*corners.min(axis=0), *corners.max(axis=0)], painter.canvas.size)
    left, top = even(x1), even(y1)
    if x1 < x2 and y1 < y2:
        coverage = np.zeros((y2 - top, x2 - left), np.uint8)
        vertices = (corners - (left, top)).clip(-1e6, 1e6).astype(np.int32)
        cv2.fillPoly(coverage, [vertices], (_ZONE_OPACITY,))
        painter.canvas.blend(coverage, left, top, _ACCENT)
