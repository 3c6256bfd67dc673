"""Pairs rows with columns so that the sum of their gains is greatest."""

from __future__ import annotations

import numpy as np

from vxpipe.data.arrays import Array


def assign(gains: Array) -> list[tuple[int, int]]:
    """The best pairs of row and column. A pair whose gain is not above 0 is never made."""
    is_possible = gains > 0
    choices_in_row, choices_in_column = is_possible.sum(axis=1), is_possible.sum(axis=0)
    # Most objects have one candidate, which has no other. Only the rest need the search.
    is_sole = is_possible & (choices_in_row[:, None] == 1) & (choices_in_column == 1)
    pairs = list(zip(*np.nonzero(is_sole), strict=True))
    contested = is_possible & ~is_sole
    rows, columns = np.flatnonzero(contested.any(axis=1)), np.flatnonzero(contested.any(axis=0))
    costs = -np.maximum(gains[np.ix_(rows, columns)], 0)
    if len(rows) <= len(columns):
        pairs += zip(rows, columns[_cheapest(costs)], strict=True)
    else:
        pairs += zip(rows[_cheapest(costs.T)], columns, strict=True)
    return [(int(row), int(column)) for row, column in pairs if is_possible[row, column]]


def _cheapest(costs: Array) -> Array:
    """Each row's column, by shortest augmenting paths. There are no more rows than columns."""
    count, width = costs.shape
    column_of, row_of = np.full(count, -1), np.full(width, -1)
    row_prices, column_prices = np.zeros(count), np.zeros(width)
    for start in range(count):
        distances, came_from = np.full(width, np.inf), np.full(width, -1)
        is_open = np.ones(width, bool)
        row, reached = start, 0.0
        while row >= 0:
            through = reached + costs[row] - row_prices[row] - column_prices
            is_shorter = is_open & (through < distances)
            distances[is_shorter], came_from[is_shorter] = through[is_shorter], row
            column = int(np.where(is_open, distances, np.inf).argmin())
            is_open[column], reached, row = False, distances[column], row_of[column]
        passed = np.flatnonzero(~is_open & (row_of >= 0))
        row_prices[start] += reached
        row_prices[row_of[passed]] += reached - distances[passed]
        column_prices[passed] -= reached - distances[passed]
        while column >= 0:
            row = row_of[column] = came_from[column]
            column_of[row], column = column, column_of[row]
    return column_of
