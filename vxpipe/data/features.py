"""Tensors with a meaning, which decides how they are drawn and written.

Their positions count as OpenVX's do, from pixel centres, and lie on the image that they were found
in. `to_list` and JSON give them in source pixels.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.data.tensor import Tensor


class _Rows(Tensor):
    def __len__(self) -> int:
        return len(self._array)

    def _in_source(self, points: Array) -> Array:
        """`points` in continuous source coordinates."""
        centres = points.astype(np.float64) + 0.5
        return centres if self.geometry is None else self.geometry.to_source(centres)


class Keypoints(_Rows):
    """`(N, 4)`: x, y, strength, and a tracking status that is 0 for a point that was lost."""

    def to_list(self) -> list[dict[str, Any]]:
        points = (self._in_source(self._array[:, :2]) - 0.5).round(2).tolist()
        return [
            {"x": x, "y": y, "strength": float(f"{strength:.6g}"), "tracking_status": int(status)}
            for (x, y), (strength, status) in zip(points, self._array[:, 2:].tolist(), strict=True)
        ]


class Lines(_Rows):
    """`(N, 4)`: the x and y of each segment's two ends."""

    def to_list(self) -> list[list[float]]:
        ends = self._in_source(self._array.reshape(-1, 2)) - 0.5
        return list(ends.reshape(-1, 4).round(2).tolist())


class Distribution(_Rows):
    """A histogram's counts."""
