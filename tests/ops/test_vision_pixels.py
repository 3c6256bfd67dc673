"""The functions from images to images, against their formulas, at awkward sizes and strides."""

import colorsys
import itertools

import cv2
import formulas
import numpy as np
import pytest
from formulas import fit
from hypothesis import given, settings
from hypothesis import strategies as st
from pictures import BORDERS, POLICIES, assert_near, pictures
from support import photo

import vxpipe as vx

DEPTHS = st.sampled_from([np.uint8, np.int16])


@given(
    pictures(),
    DEPTHS,
    DEPTHS,
    st.booleans(),
    POLICIES,
    st.sampled_from(["to_zero", "to_nearest_even"]),
    st.sampled_from([1, 0.5, 2, 1 / 255, 2**-15, 0.3, 0]),
)
@settings(max_examples=300)
def test_add_subtract_multiply(draw, first, second, widen, policy, rounding, scale):
    a, b = draw(first), draw(second)
    to, dtype = ("u8", np.uint8) if first == second == np.uint8 and not widen else ("s16", np.int16)
    wide = a.astype(np.int64)
    assert_near(vx.ops.add(a, b, policy=policy, to=to), fit(wide + b, dtype, policy))
    assert_near(vx.ops.subtract(a, b, policy=policy, to=to), fit(wide - b, dtype, policy))
    product = (np.trunc if rounding == "to_zero" else np.rint)(wide * b * scale)
    got = vx.ops.multiply(a, b, scale=scale, policy=policy, rounding=rounding, to=to)
    assert_near(got, fit(product, dtype, policy))


@given(pictures(), DEPTHS, st.floats(0, 1, width=32))
def test_other_pairs(draw, dtype, alpha):
    a, b = draw(dtype), draw(dtype)
    assert_near(vx.ops.abs_diff(a, b), fit(np.abs(a.astype(int) - b), dtype))
    assert_near(vx.ops.min(a, b), np.minimum(a, b))
    assert_near(vx.ops.max(a, b), np.maximum(a, b))
    a, b, share = draw(), draw(), np.float32(alpha)
    assert_near(vx.ops.and_(a, b), a & b)
    assert_near(vx.ops.or_(a, b), a | b)
    assert_near(vx.ops.xor(a, b), a ^ b)
    assert_near(vx.ops.not_(a), 255 - a)
    assert_near(vx.ops.weighted_average(a, b, alpha=alpha), np.trunc((1 - share) * b + share * a))


@given(pictures(), POLICIES, st.integers(0, 7), st.integers(-300, 300), st.integers(-300, 300))
def test_levels(draw, policy, shift, lower, upper):
    narrow, wide = draw(), draw(np.int16)
    assert_near(vx.ops.convert_depth(narrow, shift=shift), narrow.astype(int) << shift)
    assert_near(
        vx.ops.convert_depth(wide, shift=shift, policy=policy), fit(wide >> shift, np.uint8, policy)
    )
    table = np.random.default_rng(shift).integers(0, 256, 256)
    assert_near(vx.ops.table_lookup(narrow, table), table[narrow])
    assert_near(vx.ops.table_lookup(wide >> 9, -table[:201]), -table[(wide >> 9) + 100])
    for pixels in (narrow, wide >> 6):
        levels = pixels.astype(int)
        assert_near(vx.ops.threshold(pixels, value=lower), 255 * (levels > lower))
        got = vx.ops.threshold(pixels, lower=lower, upper=upper, true_value=7, false_value=200)
        assert_near(got, np.where((lower <= levels) & (levels <= upper), 7, 200))
    below = np.cumsum(np.bincount(narrow.ravel()))
    first = below[narrow.min()]
    spread = (
        narrow if first == narrow.size else 255 * (below[narrow] - first) / (narrow.size - first)
    )
    assert_near(vx.ops.equalize_hist(narrow), spread, 0.501)
    assert_near(vx.ops.integral_image(narrow), narrow.astype(int).cumsum(0).cumsum(1))


@given(pictures(), BORDERS)
def test_3x3_filters(draw, border):
    pixels = draw()
    around = formulas.windows(pixels, **border)
    assert_near(vx.ops.box3x3(pixels, **border), around.sum(axis=(2, 3)) // 9, 1)
    assert_near(vx.ops.gaussian3x3(pixels, **border), formulas.binomial(pixels, 3, **border))
    for op, reduce in (("median3x3", np.median), ("erode3x3", np.min), ("dilate3x3", np.max)):
        assert_near(vx.call(op, pixels, **border), reduce(around, axis=(2, 3)))
    for got, expected in zip(
        vx.ops.sobel3x3(pixels, **border), formulas.sobel(pixels, **border), strict=True
    ):
        assert_near(got, expected)


SIDES = st.sampled_from([1, 3, 5, 7, 9])


@given(
    pictures(),
    BORDERS,
    SIDES,
    SIDES,
    st.integers(0, 16),
    st.sampled_from([9, 300, 32767]),
    st.integers(0, 999),
)
@settings(max_examples=150)
def test_masks_and_kernels(draw, border, rows, columns, bits, largest, seed):
    pixels, random = draw(), np.random.default_rng(seed)
    mask = random.random((rows, columns)) < random.random() * 1.2
    mask.flat[random.integers(mask.size)] = True
    ranked = np.sort(formulas.windows(pixels, mask.shape, **border)[..., mask])
    for function, rank in (("min", 0), ("median", mask.sum() // 2), ("max", -1)):
        got = vx.ops.non_linear_filter(pixels, mask * 255, function=function, **border)
        assert_near(got, ranked[..., rank])
    kernel = random.integers(-largest, largest + 1, (rows, columns))
    sums = formulas.weighted(pixels, kernel[::-1, ::-1], **border) / 2**bits
    assert_near(vx.ops.convolve(pixels, kernel, scale=2**bits, **border), fit(sums, np.uint8))
    assert_near(
        vx.ops.convolve(pixels, kernel, scale=2**bits, to="s16", **border), fit(sums, np.int16), 1
    )


@pytest.mark.parametrize(("pattern", "count"), [("box", 25), ("cross", 9), ("disk", 21)])
def test_patterns(pattern, count):
    dot = np.pad(np.uint8([[1]]), 4)
    assert (
        vx.ops.non_linear_filter(dot, function="max", pattern=pattern, mask_size=5).numpy().sum()
        == count
    )


@given(
    pictures(), BORDERS, st.sampled_from([3, 5, 7, 9]), st.floats(1, 20), st.floats(3, 20), DEPTHS
)
def test_bilateral_filter(draw, border, diameter, space, values, dtype):
    pixels = (draw() // 4 + 90).astype(dtype)
    around, reach = formulas.windows(pixels, (diameter,) * 2, **border), diameter // 2
    squares = np.square(np.indices((diameter,) * 2) - reach).sum(axis=0)
    alike = np.square(around - pixels[..., None, None])
    weights = np.exp(-squares / 2 / space**2 - alike / 2 / values**2) * (squares <= reach**2)
    tensor = vx.Tensor.from_numpy(pixels, "u8" if dtype == np.uint8 else "q78")
    got = vx.ops.bilateral_filter(
        tensor, diameter=diameter, sigma_space=space, sigma_values=values, **border
    )
    assert_near(got, (weights * around).sum(axis=(2, 3)) / weights.sum(axis=(2, 3)), 0.51)


@given(pictures())
def test_magnitude_and_phase(draw):
    x, y = draw(np.int16), draw(np.int16)
    assert_near(vx.ops.magnitude(x, y), fit(np.hypot(x, y, dtype=float) + 0.5, np.int16), 1)
    apart = (vx.ops.phase(x, y).numpy() - np.floor(np.arctan2(y, x) * 128 / np.pi + 0.5)) % 256
    assert np.isin(apart, [0, 1, 255]).all()


@given(pictures(), DEPTHS, st.sampled_from([1, 3, 5]), st.booleans())
def test_non_max_suppression(draw, dtype, side, has_mask):
    pixels, mask = draw(dtype) // 60, (draw() > 200) & has_mask
    is_kept = formulas.beats(np.where(mask, -np.inf, pixels), side) | mask
    got = vx.ops.non_max_suppression(
        pixels, mask.view(np.uint8) if has_mask else None, win_size=side
    )
    assert_near(got, np.where(is_kept, pixels, np.iinfo(dtype).min))


@given(pictures(), st.sampled_from([("lbp", 3), ("lbp", 5), ("mlbp", 5), ("ulbp", 3), ("ulbp", 5)]))
def test_lbp(draw, kind):
    pixels, (format, size) = draw() // 32, kind
    ring = np.array([(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)])
    ring[slice(None) if format == "mlbp" else slice(1, None, 2)] *= size // 2
    around = formulas.windows(pixels, (5, 5))[..., ring[:, 0] + 2, ring[:, 1] + 2]
    bits = around >= pixels[..., None]
    if format == "mlbp":
        bits = around > (around.sum(axis=2, keepdims=True) + 1) // 8
    is_odd = (format == "ulbp") & ((bits != np.roll(bits, 1, axis=2)).sum(axis=2) > 2)
    assert_near(
        vx.ops.lbp(pixels, format=format, kernel_size=size),
        np.where(is_odd, 9, bits @ 2 ** np.arange(8)),
    )


@given(pictures(), st.floats(0, 1), st.floats(0, 1))
def test_match_template(draw, down, across):
    pixels = draw() | 1
    patch = draw()[: 1 + int(down * 14), : 1 + int(across * 14)] | 1
    under, t = (
        np.lib.stride_tricks.sliding_window_view(pixels.astype(int), patch.shape),
        patch.astype(int),
    )
    norm = np.sqrt(np.square(under).sum(axis=(2, 3)) * np.square(t).sum()) / patch.size
    for method, terms, gain in [
        ("l1", np.abs(under - t), 1),
        ("hamming", under ^ t, 1),
        ("l2", np.square(under - t), 1),
        ("ccorr", under * t, 1),
        ("l2_norm", np.square(under - t), 32768 / norm),
        ("ccorr_norm", under * t, 32768 / norm),
    ]:
        got = vx.ops.match_template(pixels, patch, method=method)
        slack = 0 if method in ("l1", "hamming") else 1 + np.asarray(gain) * 0.02
        assert_near(got, fit(terms.mean(axis=(2, 3)) * gain, np.int16), slack)


@given(pictures(), BORDERS, st.integers(1, 60), st.integers(1, 60), st.integers(1, 5))
def test_scale_image(draw, border, width, height, factor):
    pixels = draw()
    rows, columns = pixels.shape
    y, x = np.meshgrid(
        formulas.source_positions(rows, height),
        formulas.source_positions(columns, width),
        indexing="ij",
    )
    got = vx.ops.scale_image(pixels, size=[width, height], **border)
    assert_near(got, formulas.bilinear(pixels, x, y, **border), 1, wrong=0.02)
    large = pixels.repeat(factor, axis=0).repeat(factor, axis=1)
    for interpolation in ("nearest", "area"):
        assert_near(
            vx.ops.scale_image(pixels, size=large.shape[::-1], interpolation=interpolation), large
        )
    large = np.resize(pixels, (3 * rows, 3 * columns))
    assert_near(
        vx.ops.scale_image(large, size=[columns, rows], interpolation="nearest"), large[1::3, 1::3]
    )
    means = large.reshape(rows, 3, columns, 3).mean(axis=(1, 3))
    assert_near(vx.ops.scale_image(large, size=[columns, rows], interpolation="area"), means, 0.51)


@given(
    pictures(),
    BORDERS,
    st.integers(0, 999),
    st.sampled_from(["warp_affine", "warp_perspective", "remap"]),
)
def test_warps(draw, border, seed, op):
    pixels = draw()
    # In quarters of a pixel and sixteenths of a step, which every OpenCV holds exactly.
    matrix = np.eye(3) + np.random.default_rng(seed).integers(-9, 9, (3, 3)) * [
        [1 / 16],
        [1 / 16],
        [1 / 4],
    ]
    matrix[:, 2] = 0, 0, 1
    rows, columns = np.indices((11, 14))
    table = (np.dstack([columns, rows, np.ones_like(rows)]) @ matrix)[..., :2]
    way = {"warp_affine": matrix[:, :2], "warp_perspective": 2 * matrix, "remap": table}[op]
    outside = {"border": "constant"} if border["border"] == "undefined" else border
    x, y = np.moveaxis(table, 2, 0)
    assert_near(
        vx.call(op, pixels, way, size=[14, 11], **border),
        formulas.bilinear(pixels, x, y, **outside),
        1,
    )
    got = vx.call(op, pixels, way, size=[14, 11], interpolation="nearest", **border).numpy()
    is_clear = (table % 1 != 0.5).all(axis=2)
    assert_near(got[is_clear], formulas.bilinear(pixels, x.round(), y.round(), **outside)[is_clear])


@given(pictures(), BORDERS, st.sampled_from([1, 3, 5]), st.sampled_from(["half", "orb"]))
def test_gaussian_pyramids(draw, border, taps, scale):
    def check(got, larger, size, taps):
        x1, y1, x2, y2 = got.valid_region
        expected = formulas.nearest(formulas.binomial(larger, taps, **border), *size)
        assert got.size == size
        assert_near(
            got.numpy()[y1:y2, x1:x2], expected[y1:y2, x1:x2], border["border"] == "undefined"
        )

    pixels = draw()
    sizes = [
        tuple(np.ceil(np.divide(pixels.shape[::-1], 2 ** (k / 4))).astype(int)) for k in range(17)
    ]
    check(vx.ops.half_scale_gaussian(pixels, kernel_size=taps, **border), pixels, sizes[4], taps)
    pyramid = vx.ops.gaussian_pyramid(pixels, levels=5, scale=scale, **border)
    assert_near(pyramid[0], pixels)
    for k in range(1, 5):
        check(pyramid[k], pyramid[k - 1].numpy(), sizes[k * (4 if scale == "half" else 1)], 5)


@given(pictures(), st.integers(1, 4))
def test_laplacian_pyramids_lose_nothing(draw, levels):
    pixels = level = draw()
    details, rest = vx.ops.laplacian_pyramid(pixels, levels=levels, border="replicate")
    for detail in details:
        smaller = formulas.nearest(
            formulas.binomial(level, 5), *(-(-side // 2) for side in level.shape[::-1])
        )
        assert_near(detail, level - formulas.enlarged(smaller, level.shape))
        level = smaller
    assert_near(rest, level)
    assert_near(vx.ops.laplacian_reconstruct(details, rest), pixels)


def halved(samples, across, down):
    samples = np.pad(
        samples,
        [(0, -n % step) for n, step in zip(samples.shape, (down, across), strict=True)],
        "edge",
    )
    return samples.reshape(len(samples) // down, down, -1, across).sum(axis=(1, 3)) // (
        across * down
    )


STEPS = {
    "yuv4": (1, 1),
    "iyuv": (2, 2),
    "nv12": (2, 2),
    "nv21": (2, 2),
    "yuyv": (2, 1),
    "uyvy": (2, 1),
}


@given(pictures(), st.sampled_from(list(STEPS)), st.sampled_from([1, 7]))
def test_colours(draw, format, tall):
    (across, down), is_packed = STEPS[format], format in ("yuyv", "uyvy")
    r, g, b = (np.tile(draw(), (tall, 1 + is_packed)) for _ in range(3))
    rgb = vx.ops.channel_combine(r, g, b)
    assert_near(rgb, np.dstack([r, g, b]))
    assert_near(vx.ops.channel_extract(vx.ops.channel_combine(r, g, b, to="bgr"), channel="r"), r)
    assert_near(vx.ops.channel_extract(vx.ops.color_convert(rgb, to="rgbx"), channel="a"), r | 255)

    luma = np.trunc(0.2126 * r + 0.7152 * g + 0.0722 * b)
    chroma = [
        (128 + np.trunc(np.dstack([r, g, b]) @ w)).clip(0, 255)
        for w in ([-0.1146, -0.3854, 0.5], [0.5, -0.4542, -0.0458])
    ]
    yuv = vx.ops.color_convert(rgb, to=format)
    y, u, v = (vx.ops.channel_extract(yuv, channel=name).numpy() for name in "yuv")
    assert_near(y, luma, 1)
    assert_near(vx.ops.color_convert(rgb, to="u8"), luma, 1)
    assert_near(np.array([u, v]), np.array([halved(one, across, down) for one in chroma]), 1)

    again = vx.ops.channel_combine(y, u, v, to=format)
    if is_packed:
        assert_near(vx.ops.color_convert(again, to="iyuv").planes[1], halved(u.astype(int), 1, 2))
    u, v = (one.repeat(down, 0).repeat(across, 1)[: len(y), : y.shape[1]] - 128.0 for one in (u, v))
    back = np.dstack([y + 1.5748 * v, y - 0.1873 * u - 0.4681 * v, y + 1.8556 * u])
    assert_near(vx.ops.color_convert(again, to="rgb"), fit(back, np.uint8), 1)


def test_hsv_and_gaussian_blur():
    rgb = photo("astronaut")[::16, ::16]
    expected = np.array([colorsys.rgb_to_hsv(*pixel) for pixel in rgb.reshape(-1, 3) / 255]) * [
        180,
        255,
        255,
    ]
    got = np.dstack([channel.numpy() for channel in vx.ops.hsv(rgb)]).reshape(-1, 3)
    assert np.abs((got - expected + 90) % 180 - 90).max() < 1
    for params, format in itertools.product(
        [{"size": 15}, {"sigma": 4}, {}], ["rgb", "nv12", "yuyv"]
    ):
        image = vx.Image.from_numpy(photo()[:, :450]).convert(format)
        side = params.get("size", 0 if params else 5)
        expected = cv2.GaussianBlur(image.numpy("rgb"), (side, side), params.get("sigma", 0))
        assert (
            np.abs(vx.ops.gaussian_blur(image, **params).numpy("rgb") - expected.astype(int)).mean()
            < 1
        )
