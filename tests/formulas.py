"""OpenVX's arithmetic, stated as plainly as NumPy allows, in wide numbers."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def windows(pixels, shape=(3, 3), border="replicate", border_value=0):
    """Each pixel's neighbourhood, on the last two axes."""
    mode = {"constant_values": border_value} if border == "constant" else {"mode": "edge"}
    framed = np.pad(pixels.astype(np.int64), [(side // 2,) * 2 for side in shape], **mode)
    return sliding_window_view(framed, shape)


def weighted(pixels, weights, **border):
    return (windows(pixels, np.shape(weights), **border) * weights).sum(axis=(2, 3))


def binomial(pixels, size, **border):
    taps = {1: [1], 3: [1, 2, 1], 5: [1, 4, 6, 4, 1]}[size]
    return weighted(pixels, np.outer(taps, taps), **border) // sum(taps) ** 2


def fit(values, dtype, policy="saturate"):
    limits, whole = np.iinfo(dtype), np.trunc(values).astype(np.int64)
    if policy == "saturate":
        return whole.clip(limits.min, limits.max)
    return (whole - limits.min) % 2**limits.bits + limits.min


def source_positions(before, after):
    return (np.arange(after) + 0.5) * before / after - 0.5


def nearest(pixels, width, height):
    pairs = zip(pixels.shape, (height, width), strict=True)
    return pixels[
        np.ix_(*(np.floor(source_positions(*pair) + 0.5 + 1e-9).astype(int) for pair in pairs))
    ]


def bilinear(pixels, x, y, border="replicate", border_value=0):
    total, (height, width) = 0, pixels.shape
    for column, row in [(np.floor(x) + i, np.floor(y) + j) for i, j in np.ndindex(2, 2)]:
        tap = pixels[row.clip(0, height - 1).astype(int), column.clip(0, width - 1).astype(int)]
        if border == "constant":
            is_inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
            tap = np.where(is_inside, tap, border_value)
        total = total + tap * (1 - np.abs(x - column)) * (1 - np.abs(y - row))
    return np.floor(total)


def beats(values, side=3):
    """At least the neighbours before it in raster order, and more than those after it."""
    framed = np.pad(values.astype(float), side // 2, constant_values=-np.inf)
    around = sliding_window_view(framed, (side, side)).reshape(*values.shape, -1)
    own, middle = values[..., None], side * side // 2
    return (own >= around[..., :middle]).all(axis=2) & (own > around[..., middle + 1 :]).all(axis=2)


def sobel(pixels, size=3, **border):
    slope, smooth = {
        3: ([-1, 0, 1], [1, 2, 1]),
        5: ([-1, -2, 0, 2, 1], [1, 4, 6, 4, 1]),
        7: ([-1, -4, -5, 0, 5, 4, 1], [1, 6, 15, 20, 15, 6, 1]),
    }[size]
    return [
        weighted(pixels, np.outer(*pair), **border) for pair in ((smooth, slope), (slope, smooth))
    ]


def enlarged(pixels, shape):
    spread = np.kron(np.pad(pixels, 1, mode="edge"), [[1, 0], [0, 0]])
    return 4 * binomial(spread, 5)[2 : 2 + shape[0], 2 : 2 + shape[1]]
