"""Pairs rows with columns so that the sum of their gains is greatest."""

from __future__ import annotations

import numpy as np

from vxpipe.data.arrays import Array


def assign(gains: Array) -> list[tuple[int, int]]:
    """The best pairs of row and column. A pair whose gain is not above 0 is never made."""
    import lap  # only a tracker needs it, and every op is imported to list them

    is_possible = gains > 0
    rows, columns = (np.flatnonzero(is_possible.any(axis=axis)) for axis in (1, 0))
    if not len(rows):
        return []
    _, chosen, _ = lap.lapjv(-gains[rows][:, columns].clip(0), extend_cost=True)
    pairs = zip(rows[chosen >= 0].tolist(), columns[chosen[chosen >= 0]].tolist(), strict=True)
    return [pair for pair in pairs if is_possible[pair]]
