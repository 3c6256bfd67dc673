"""The functions that give numbers, points and tensors, against their formulas or a known truth."""

import cv2
import formulas
import numpy as np
import pytest
from formulas import fit
from hypothesis import given
from hypothesis import strategies as st
from pictures import POLICIES, assert_near, pictures
from scipy import ndimage
from support import photo

import vxpipe as vx

FORMATS = {"u8": np.uint8, "s8": np.int8, "q78": np.int16}


def grey():
    return cv2.cvtColor(photo("astronaut"), cv2.COLOR_RGB2GRAY)


@given(pictures(), st.integers(1, 256), st.integers(0, 255), st.floats(0, 1))
def test_statistics(draw, span, offset, fineness):
    pixels, count = draw(), max(1, int(span * fineness))
    inside = pixels[(pixels >= offset) & (pixels.astype(int) < offset + span)].astype(int)
    got = vx.ops.histogram(pixels, num_bins=count, offset=offset, range=span)
    assert_near(got, np.bincount((inside - offset) * count // span, minlength=count))
    assert vx.ops.mean_std_dev(pixels) == pytest.approx((pixels.mean(), pixels.std()), abs=1e-4)
    for levels in (pixels, draw(np.int16)):
        lows, highs = (
            np.argwhere(levels == level)[:, ::-1].tolist() for level in (levels.min(), levels.max())
        )
        got = [np.asarray(value).tolist() for value in vx.ops.min_max_loc(levels)]
        assert got == [levels.min(), levels.max(), lows, highs, len(lows), len(highs)]


def test_counts_and_sums_stay_exact_past_float32():
    pixels = np.full((4097, 4099), 255, np.uint8)
    assert vx.ops.histogram(pixels).numpy()[255] == pixels.size
    assert vx.ops.integral_image(pixels).numpy()[-1, -1] == 255 * pixels.size


@given(pictures(), st.integers(0, 60), st.booleans())
def test_fast_corners(draw, threshold, suppresses):
    pixels = draw() // 32 * 32
    ring = [(y, x) for y, x in np.ndindex(7, 7) if 2.8 < np.hypot(y - 3, x - 3) < 3.2]
    ring = np.array(sorted(ring, key=lambda point: np.arctan2(point[0] - 3, point[1] - 3)))
    apart = formulas.windows(pixels, (7, 7))[..., ring[:, 0], ring[:, 1]] - pixels[..., None]
    arcs = apart[..., (np.arange(16)[:, None] + np.arange(9)) % 16]
    strengths = np.maximum(arcs.min(axis=3), (-arcs).min(axis=3)).max(axis=2) - 1
    is_corner = np.zeros(pixels.shape, bool)
    is_corner[3:-3, 3:-3] = strengths[3:-3, 3:-3] >= threshold
    if suppresses:
        is_corner &= formulas.beats(np.where(is_corner, strengths, -1))
    got = vx.ops.fast_corners(pixels, strength_thresh=threshold, nonmax_suppression=suppresses)
    assert got.numpy().tolist() == [[x, y, strengths[y, x], 1] for y, x in np.argwhere(is_corner)]


@given(pictures(), st.sampled_from([3, 5, 7]), st.sampled_from([3, 5, 7]), st.floats(0, 9))
def test_harris_corners(draw, gradient, block, distance):
    pixels, margin = draw(), gradient // 2 + block // 2 + 1
    dx, dy = formulas.sobel(pixels, gradient)
    xx, xy, yy = (
        formulas.windows(product, (block, block)).sum(axis=(2, 3))
        / (2 ** (gradient - 1) * block * 255) ** 2
        for product in (dx * dx, dx * dy, dy * dy)
    )
    scores, expected = xx * yy - xy**2 - 0.04 * (xx + yy) ** 2, []
    peaks = (
        np.argwhere((formulas.beats(scores) & (scores > 1e-4))[margin:-margin, margin:-margin])
        + margin
    )
    for y, x in sorted(peaks.tolist(), key=lambda point: -scores[tuple(point)]):
        if all(np.hypot(x - a, y - b) >= distance for a, b, *_ in expected):
            expected.append([x, y, scores[y, x], 1])
    sizes = {"gradient_size": gradient, "block_size": block}
    got = vx.ops.harris_corners(pixels, strength_thresh=1e-4, min_distance=distance, **sizes)
    np.testing.assert_allclose(got, np.reshape(expected, (-1, 4)), rtol=1e-3)


@pytest.mark.parametrize("op", ["fast_corners", "harris_corners"])
def test_max_corners_keeps_the_strongest(op):
    strengths = [sorted(vx.call(op, grey(), max_corners=n).numpy()[:, 2]) for n in (None, 10)]
    assert strengths[1] == strengths[0][-10:]


@pytest.mark.parametrize(("size", "gain"), [(3, 1), (5, 12), (7, 160)])
@pytest.mark.parametrize("norm", ["l1", "l2"])
def test_canny(size, gain, norm):
    pixels, (lower, upper) = grey()[30:230:, 101:330], (80 * gain, 200 * gain)
    dx, dy = formulas.sobel(pixels, size)
    strength = np.abs(dx) + np.abs(dy) if norm == "l1" else np.hypot(dx, dy).round()
    octant = np.round(np.arctan2(dy, dx) * 4 / np.pi).astype(int) % 4
    around, (y, x) = formulas.windows(strength), np.indices(pixels.shape)
    down, right = np.array([0, 1, 1, 1])[octant], np.array([1, 1, 0, -1])[octant]
    is_ridge = (strength > around[y, x, 1 - down, 1 - right]) & (
        strength >= around[y, x, 1 + down, 1 + right]
    )
    expected = ndimage.binary_propagation(
        is_ridge & (strength > upper), np.ones((3, 3)), is_ridge & (strength > lower)
    )
    got = vx.ops.canny_edge_detector(
        pixels, lower=lower, upper=upper, gradient_size=size, norm=norm
    )
    assert expected.sum() > 1000
    assert ((got.numpy() == 255) != expected)[4:-4, 4:-4].sum() < 0.03 * expected.sum()


def test_hough_finds_drawn_lines_within_its_angles():
    pixels = np.zeros((101, 131), np.uint8)
    pixels[20, 10:120] = pixels[35:95, 30] = pixels[np.arange(40, 95), np.arange(60, 115)] = 1

    def found(**angles):
        lines = vx.ops.hough_lines_p(pixels[:, :], threshold=30, **angles).numpy()
        return sorted(sorted(line.reshape(2, 2).tolist()) for line in lines)

    level, upright, slanted = [[10, 20], [119, 20]], [[30, 35], [30, 94]], [[60, 40], [114, 94]]
    assert found() == [level, upright, slanted]
    assert found(theta_max=0.1) == found(theta_min=3.1) == [upright]
    assert found(theta_min=2.2, theta_max=2.5) == [slanted]


@pytest.mark.parametrize(("scale", "levels"), [("half", 4), ("orb", 9)])
def test_optical_flow_follows_a_known_shift(scale, levels):
    old, new = grey()[20:420, 20:420], grey()[26:426, 11:411]
    pyramids = [vx.ops.gaussian_pyramid(image, scale=scale, levels=levels) for image in (old, new)]
    points = vx.ops.harris_corners(old, max_corners=60).numpy()
    points[0, 3], points[1, :2], points[2, 0] = 0, (399, 0), np.nan
    moved = vx.ops.optical_flow_pyr_lk(*pyramids, points).numpy()
    assert moved[:3, 3].tolist() == [0, 0, 0]
    assert (moved[3:] - points[3:] == [9, -6, 0, 0]).all(axis=1).mean() > 0.9
    flat = [[image] for image in (old, new)]
    guessed = vx.ops.optical_flow_pyr_lk(
        *flat, points, moved + 1, use_initial_estimate=True, window_dimension=5
    )
    assert (guessed.numpy()[3:, :2] == moved[3:, :2]).all(axis=1).mean() > 0.9


@given(pictures([(1, 1), (4, 1), (2, 2)]))
def test_tiny_images_have_no_features(draw):
    pixels = draw()
    pyramid = vx.ops.gaussian_pyramid(pixels)
    assert vx.ops.canny_edge_detector(pixels).size == pixels.shape[::-1]
    assert vx.ops.hough_lines_p(pixels).shape == (0, 4)
    assert vx.ops.optical_flow_pyr_lk(pyramid, pyramid, vx.ops.fast_corners(pixels)).shape == (0, 4)
    assert vx.ops.optical_flow_pyr_lk(pyramid, pyramid, [[0, 0, 1, 1]]).shape == (1, 4)


@given(
    pictures([(16, 16), (21, 37), (70, 33)]),
    st.sampled_from([(2, 2), (4, 2), (4, 4)]),
    st.integers(1, 12),
)
def test_hog(draw, cell, count):
    pixels, (width, height) = draw(), cell
    around = formulas.windows(pixels)
    dx, dy = around[..., 1, 2] - around[..., 1, 0], around[..., 2, 1] - around[..., 0, 1]
    expected = np.zeros((len(pixels) // height, pixels.shape[1] // width, count))
    for y, x in np.ndindex(len(expected) * height, expected.shape[1] * width):
        degrees = round(np.degrees(np.arctan2(dy[y, x], dx[y, x])), 9) % 360
        expected[y // height, x // width, int(degrees * count / 360)] += np.hypot(
            dx[y, x], dy[y, x]
        ) // (width * height)
    cells = {"cell_width": width, "cell_height": height, "num_bins": count}
    magnitudes, bins = vx.ops.hog_cells(pixels, **cells)
    assert_near(bins, expected)
    assert_near(magnitudes, expected.sum(axis=2))

    def block(top, left):
        part = expected[top // height : (top + 8) // height, left // width : (left + 8) // width]
        capped = np.trunc(256 * np.minimum(part.ravel() / np.linalg.norm(part.sum(axis=2)), 0.2))
        return np.trunc(256 * capped / np.linalg.norm(capped))

    sizes = {
        "block_width": 8,
        "block_height": 8,
        "block_stride": 4,
        "window_width": 16,
        "window_height": 12,
    }
    got = vx.ops.hog_features(pixels, magnitudes, bins, **cells, **sizes)
    windows = [
        [
            np.concatenate([block(top + y, left + x) for y in (0, 4) for x in (0, 4, 8)])
            for left in range(0, pixels.shape[1] - 15, 8)
        ]
        for top in range(0, len(pixels) - 11, 8)
    ]
    assert_near(got, windows)


@given(pictures(), st.sampled_from([4, 8]))
def test_connected_components(draw, connectivity):
    mask = draw() > 160
    labels, _ = ndimage.label(mask, np.ones((3, 3)) if connectivity == 8 else None)
    expected = [
        ([x.start, y.start, x.stop, y.stop], area)
        for (y, x), area in zip(
            ndimage.find_objects(labels), np.bincount(labels.ravel())[1:], strict=True
        )
        if area >= 2
    ]
    found = vx.ops.connected_components(mask.view(np.uint8), connectivity=connectivity, min_area=2)
    assert sorted(zip(found.boxes.tolist(), found.attributes["area"], strict=True)) == sorted(
        expected
    )
    assert found.attributes["area"] == sorted(found.attributes["area"], reverse=True)


@given(
    pictures(),
    st.sampled_from(list(FORMATS)),
    st.sampled_from(list(FORMATS)),
    POLICIES,
    st.sampled_from([1, 0.5, 0.3, 2**-6]),
    st.booleans(),
)
def test_tensors(draw, format, other, policy, scale, broadcasts):
    dtype, one = FORMATS[format], 256 if format == "q78" else 1
    a, b = np.stack([draw(dtype), draw(dtype)]), np.stack([draw(dtype), draw(dtype)])
    b = b[:1, :, :1] if broadcasts else b
    first, second, wide = (
        vx.Tensor.from_numpy(a, format),
        vx.Tensor.from_numpy(b, format),
        a.astype(int),
    )
    assert_near(vx.ops.tensor_add(first, second, policy=policy), fit(wide + b, dtype, policy))
    assert_near(vx.ops.tensor_subtract(second, first, policy=policy), fit(b - wide, dtype, policy))
    for rounding, rounded in (("to_zero", np.trunc), ("to_nearest_even", np.rint)):
        got = vx.ops.tensor_multiply(first, second, scale=scale, policy=policy, rounding=rounding)
        assert_near(got, fit(rounded(wide * b * scale / one), dtype, policy))
    got = vx.ops.tensor_convert_depth(first, to=other, policy=policy, norm=scale, offset=1.5)
    assert got.format == other
    assert_near(
        got,
        fit((wide / one - 1.5) / scale * (256 if other == "q78" else 1), FORMATS[other], policy),
    )
    assert_near(vx.ops.tensor_convert_depth(first, to="f32"), wide / one)
    assert_near(vx.ops.tensor_transpose(first, dimension1=0, dimension2=2), a.T)
    if format != "s8":
        table = np.arange(2 ** (8 * a.itemsize))[::-1] % 251
        assert_near(
            vx.ops.tensor_table_lookup(first, table), table[wide + 32768 * (format == "q78")]
        )

    x, y, z = draw(dtype) >> 4, draw(dtype) >> 4, np.resize(draw(dtype), (a.shape[1],) * 2)
    matrices = [vx.Tensor.from_numpy(matrix, format) for matrix in (x, y, z)]
    assert_near(vx.ops.tensor_transpose(matrices[0]), x.T)
    got = vx.ops.tensor_matrix_multiply(*matrices, transpose_input2=True, transpose_input3=True)
    assert_near(got, fit(x.astype(int) @ y.T / one + z.T, dtype))


@pytest.mark.parametrize(
    ("a", "operation", "b", "to", "expected"),
    [
        (True, "and", False, None, False),
        (True, "or", False, None, True),
        (True, "xor", True, None, False),
        (True, "nand", False, None, True),
        (np.int16(-5), "equal", np.uint8(251), None, False),
        (1, "notequal", 1.0, None, False),
        (np.int16(-5), "less", np.uint8(251), None, True),
        (2, "lesseq", 2, None, True),
        (2, "greater", 2, None, False),
        (2.5, "greatereq", 2, None, True),
        (200, "add", 100, None, 300),
        (True, "add", True, None, 2),
        (np.uint8(200), "add", np.uint8(100), None, 44),
        (np.uint8(200), "max", 300, None, 300),
        (3, "subtract", 500, "s8", 15),
        (2.5, "multiply", -3, None, -7.5),
        (99.9, "multiply", 4, "u8", 255),
        (-7, "divide", 2, None, -3),
        (-7.0, "divide", 2, None, -3.5),
        (-7.0, "divide", 2, "s16", -3),
        (-7, "modulus", 3, None, -1),
        (7.5, "modulus", -2, None, 1.5),
        (np.int8(-9), "min", np.uint16(400), None, -9),
        (1.5, "max", 4, None, 4.0),
    ],
)
def test_scalars(a, operation, b, to, expected):
    got = vx.ops.scalar_operation(a, b, operation=operation, to=to)
    assert (got, type(got)) == (expected, type(expected))


def test_copy_select_and_uniform_give_values_of_their_own():
    image, other = (
        vx.Image.from_numpy(photo()),
        vx.ops.uniform_image(size=[3, 2], format="rgb", value=[200, 30, 30]),
    )
    for got in (vx.ops.copy(image), vx.ops.select(True, image, other)):
        assert_near(got, image.numpy())
        assert not np.shares_memory(got.numpy(), image.numpy())
    assert_near(
        vx.ops.select(False, image, other).numpy("rgb"), np.tile([200, 30, 30], (2, 3, 1)), 1
    )
    assert_near(vx.ops.uniform_image(image, format="s16", value=-3), np.full((300, 451), -3))
    assert vx.ops.select(np.array(False), 1, 2.5) == 2.5
    with pytest.raises(vx.Error, match="divisor"):
        vx.ops.scalar_operation(1, 0, operation="divide")
