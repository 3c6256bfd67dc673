"""Draws keypoints, line segments and histograms."""

from __future__ import annotations

import numpy as np

from vxpipe.data.features import Distribution, Keypoints, Lines, Points
from vxpipe.ops.drawing.painter import DARK, WHITE, Painter, even, palette


def draw_features(painter: Painter, found: Keypoints | Points | Distribution) -> None:
    canvas, rows = painter.canvas, found.numpy()
    if isinstance(found, Distribution):
        _draw_bars(painter, found)
    elif isinstance(found, Lines):
        ends = canvas.geometry.from_source(found._in_source(rows.reshape(-1, 2, 2)))
        for segment in np.nan_to_num(ends):
            canvas.path(segment, palette(1), painter.thickness)
    else:
        shown = rows[rows[:, 3] != 0, :2] if isinstance(found, Keypoints) else rows
        points = np.nan_to_num(canvas.geometry.from_source(found._in_source(shown)))
        canvas.discs(points, painter.thickness + 2, DARK)
        canvas.discs(points, painter.thickness + 1, palette(0))


def _draw_bars(painter: Painter, counts: Distribution) -> None:
    """At the bottom left, with the fullest bin at full height."""
    canvas, values = painter.canvas, counts.numpy().astype(float)
    width, height = canvas.size[0] // 3, canvas.size[1] // 4
    if not (width and height and values.size):
        return
    # Where bins are narrower than pixels, a pixel shows the fullest of its bins.
    columns = np.maximum.reduceat(values, np.arange(width) * len(values) // width)
    bars = np.arange(height)[::-1, None] < columns / (values.max() or 1) * height
    margin = even(painter.font_size // 4)
    left, top = 2 * margin, even(max(0, canvas.size[1] - height - 2 * margin))
    canvas.fill((left - margin, top - margin, left + width + margin, top + height + margin), DARK)
    canvas.blend(bars * np.uint8(255), left, top, WHITE)
