"""Times each OpenVX function at 1080p beside the nearest OpenCV call, on one thread.

vxpipe is called as a user would, `vx.ops.NAME(...)`, with its checks and wrapping counted. The two
alternate, and the least time of each is kept. Prints a Markdown table.
"""

from __future__ import annotations

import argparse
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

import vxpipe as vx

PHOTO = Path(__file__).parent.parent / "samples/photos/astronaut.png"
SIZE = (1920, 1080)
SAME, NEAREST = 1.2, 3.0
"""The targets: where OpenCV's call gives the standard's answer, and where it does not."""


class Case(NamedTuple):
    op: str
    inputs: tuple[Any, ...]
    params: dict[str, Any]
    call: str
    run: Callable[[], object]
    target: float = SAME


def cases() -> Iterator[Case]:
    rgb = cv2.resize(cv2.imread(str(PHOTO))[..., ::-1], SIZE, interpolation=cv2.INTER_CUBIC)
    a = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    b = np.roll(a, 3, axis=1)
    dx, dy = cv2.spatialGradient(a)
    one, two, color, *gradients = map(vx.Image.from_numpy, (a, b, rgb, dx, dy))
    pair, edge, square = (one, two), {"borderType": cv2.BORDER_REPLICATE}, np.ones((3, 3), np.uint8)
    table = np.arange(256, dtype=np.uint8)[::-1].copy()

    for op, call in {
        "abs_diff": cv2.absdiff,
        "add": cv2.add,
        "subtract": cv2.subtract,
        "multiply": cv2.multiply,
        "min": cv2.min,
        "max": cv2.max,
        "and": cv2.bitwise_and,
        "or": cv2.bitwise_or,
        "xor": cv2.bitwise_xor,
    }.items():
        yield Case(op, pair, {}, call.__name__, lambda call=call: call(a, b))
    yield Case("add", pair, {"policy": "wrap"}, "add", lambda: cv2.add(a, b), NEAREST)
    yield Case(
        "multiply",
        pair,
        {"scale": 1 / 256},
        "multiply",
        lambda: cv2.multiply(a, b, scale=1 / 256),
        NEAREST,
    )
    yield Case("not", (one,), {}, "bitwise_not", lambda: cv2.bitwise_not(a))
    yield Case(
        "weighted_average",
        pair,
        {"alpha": 0.3},
        "addWeighted",
        lambda: cv2.addWeighted(a, 0.3, b, 0.7, 0),
        NEAREST,
    )
    yield Case(
        "convert_depth",
        (gradients[0],),
        {"shift": 2},
        "convertScaleAbs",
        lambda: cv2.convertScaleAbs(dx, alpha=0.25),
        NEAREST,
    )
    yield Case("table_lookup", (one, table), {}, "LUT", lambda: cv2.LUT(a, table))
    yield Case("threshold", (one,), {}, "threshold", lambda: cv2.threshold(a, 127, 255, 0))
    yield Case("equalize_hist", (one,), {}, "equalizeHist", lambda: cv2.equalizeHist(a))
    for op, call in {"magnitude": cv2.magnitude, "phase": cv2.phase}.items():
        yield Case(
            op,
            tuple(gradients),
            {},
            f"{op}, from s16",
            lambda call=call: call(np.float32(dx), np.float32(dy)),
        )

    kernel, disk = (
        np.arange(25).reshape(5, 5) - 9,
        cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5)),
    )
    yield Case("box3x3", (one,), {}, "blur", lambda: cv2.blur(a, (3, 3), **edge))
    yield Case(
        "gaussian3x3", (one,), {}, "GaussianBlur", lambda: cv2.GaussianBlur(a, (3, 3), 0), NEAREST
    )
    yield Case("median3x3", (one,), {}, "medianBlur", lambda: cv2.medianBlur(a, 3))
    yield Case("erode3x3", (one,), {}, "erode", lambda: cv2.erode(a, square))
    yield Case("dilate3x3", (one,), {}, "dilate", lambda: cv2.dilate(a, square))
    yield Case(
        "non_linear_filter", (one, disk), {"function": "min"}, "erode", lambda: cv2.erode(a, disk)
    )
    yield Case(
        "non_linear_filter",
        (one,),
        {"pattern": "disk", "mask_size": 5},
        "medianBlur",
        lambda: cv2.medianBlur(a, 5),
        NEAREST,
    )
    yield Case(
        "sobel3x3",
        (one,),
        {},
        "Sobel, twice",
        lambda: [cv2.Sobel(a, cv2.CV_16S, x, 1 - x, **edge) for x in (0, 1)],
    )
    yield Case(
        "convolve",
        (one, kernel),
        {"scale": 64},
        "filter2D",
        lambda: cv2.filter2D(a, -1, kernel / 64, **edge),
        NEAREST,
    )
    for diameter, target in ((5, NEAREST), (9, SAME)):
        yield Case(
            "bilateral_filter",
            (one,),
            {"diameter": diameter},
            "bilateralFilter",
            lambda d=diameter: cv2.bilateralFilter(a, d, 20, 2, **edge),
            target,
        )

    yield Case("integral_image", (one,), {}, "integral", lambda: cv2.integral(a))
    yield Case(
        "histogram", (one,), {}, "calcHist", lambda: cv2.calcHist([a], [0], None, [256], [0, 256])
    )
    yield Case("mean_std_dev", (one,), {}, "meanStdDev", lambda: cv2.meanStdDev(a))
    yield Case("min_max_loc", (gradients[0],), {}, "minMaxLoc", lambda: cv2.minMaxLoc(dx), NEAREST)

    video = color.convert("iyuv")
    stacked = video.numpy("iyuv")
    yield Case(
        "channel_extract",
        (color,),
        {"channel": "g"},
        "extractChannel",
        lambda: cv2.extractChannel(rgb, 1),
    )
    yield Case("channel_combine", (one, two, one), {}, "merge", lambda: cv2.merge([a, b, a]))
    yield Case(
        "color_convert",
        (video,),
        {"to": "rgb"},
        "cvtColor",
        lambda: cv2.cvtColor(stacked, cv2.COLOR_YUV2RGB_I420),
        NEAREST,
    )
    yield Case(
        "color_convert",
        (color,),
        {"to": "iyuv"},
        "cvtColor",
        lambda: cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420),
        NEAREST,
    )
    yield Case(
        "color_convert",
        (color,),
        {"to": "u8"},
        "cvtColor",
        lambda: cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY),
        NEAREST,
    )

    turn = np.r_[cv2.getRotationMatrix2D((960, 540), 10, 1.1), [[1e-5, 0, 1]]]
    way = cv2.transform(np.dstack(np.indices(a.shape)[::-1]).astype(np.float32), turn[:2])
    inverse = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    yield Case(
        "scale_image", (one,), {"size": (1280, 720)}, "resize", lambda: cv2.resize(a, (1280, 720))
    )
    yield Case(
        "warp_affine",
        (one, turn[:2].T),
        {},
        "warpAffine",
        lambda: cv2.warpAffine(a, turn[:2], SIZE, flags=inverse),
    )
    yield Case(
        "warp_perspective",
        (one, turn.T),
        {},
        "warpPerspective",
        lambda: cv2.warpPerspective(a, turn, SIZE, flags=inverse),
    )
    yield Case("remap", (one, way), {}, "remap", lambda: cv2.remap(a, way, None, cv2.INTER_LINEAR))

    half = cv2.pyrDown(a)
    details = vx.ops.laplacian_pyramid(one, levels=1)
    detail = details.laplacian[0].numpy()
    yield Case("half_scale_gaussian", (one,), {}, "pyrDown", lambda: cv2.pyrDown(a))
    yield Case(
        "gaussian_pyramid",
        (one,),
        {"levels": 3},
        "pyrDown, and a copy",
        lambda: (a.copy(), cv2.pyrDown(cv2.pyrDown(a))),
    )
    yield Case(
        "laplacian_pyramid",
        (one,),
        {"levels": 1},
        "pyrDown, pyrUp, subtract",
        lambda: cv2.subtract(a, cv2.pyrUp(cv2.pyrDown(a)), dtype=cv2.CV_16S),
        NEAREST,
    )
    yield Case(
        "laplacian_reconstruct",
        tuple(details),
        {},
        "pyrUp, add",
        lambda: cv2.add(cv2.pyrUp(half), detail, dtype=cv2.CV_8U),
        NEAREST,
    )

    edges, fast = cv2.Canny(a, 80, 160), cv2.FastFeatureDetector.create(20)
    corners = vx.ops.harris_corners(one, strength_thresh=1e-7, max_corners=500)
    pyramids, points = (
        [vx.ops.gaussian_pyramid(image) for image in pair],
        corners.numpy()[:, :2].copy(),
    )
    patch = a[300:316, 900:916].copy()
    yield Case("canny_edge_detector", (one,), {}, "Canny", lambda: cv2.Canny(a, 80, 160))
    yield Case(
        "hough_lines_p",
        (edges,),
        {},
        "HoughLinesP",
        lambda: cv2.HoughLinesP(edges, 1, math.pi / 180, 50, None, 30, 5),
    )
    yield Case("fast_corners", (one,), {}, "FAST", lambda: fast.detect(a), NEAREST)
    yield Case(
        "harris_corners",
        (one,),
        {},
        "goodFeaturesToTrack",
        lambda: cv2.goodFeaturesToTrack(a, 0, 0.01, 5, useHarrisDetector=True),
    )
    yield Case(
        "optical_flow_pyr_lk",
        (*pyramids, corners),
        {},
        "calcOpticalFlowPyrLK",
        lambda: cv2.calcOpticalFlowPyrLK(a, b, points, None, winSize=(15, 15)),
    )
    yield Case(
        "non_max_suppression",
        (one,),
        {},
        "dilate, compare, and",
        lambda: cv2.bitwise_and(a, cv2.compare(a, cv2.dilate(a, square), cv2.CMP_EQ)),
        NEAREST,
    )
    yield Case(
        "lbp",
        (one,),
        {},
        "compare, 8 times",
        lambda: [cv2.compare(a, b, cv2.CMP_GE).size for _ in range(8)],
        NEAREST,
    )
    for method, target in (("l2", SAME), ("l1", NEAREST)):
        yield Case(
            "match_template",
            (one, patch),
            {"method": method},
            "matchTemplate",
            lambda: cv2.matchTemplate(a, patch, cv2.TM_SQDIFF),
            target,
        )

    def polar() -> object:
        return cv2.cartToPolar(*(cv2.Sobel(a, cv2.CV_32F, x, 1 - x, ksize=1) for x in (1, 0)))

    cells = vx.ops.hog_cells(one)
    features = vx.ops.hog_features(one, *cells).numpy()
    yield Case("hog_cells", (one,), {}, "Sobel, cartToPolar", polar, NEAREST)
    yield Case("hog_features", (one, *cells), {}, "a copy of the result", features.copy, NEAREST)

    t1, t2, wide = vx.Tensor.from_numpy(a), vx.Tensor.from_numpy(b), vx.Tensor.from_numpy(dx, "q78")
    for op, call in {"add": cv2.add, "subtract": cv2.subtract, "multiply": cv2.multiply}.items():
        yield Case(f"tensor_{op}", (t1, t2), {}, op, lambda call=call: call(a, b))
    yield Case(
        "tensor_convert_depth",
        (wide,),
        {"to": "u8", "norm": 0.5},
        "convertScaleAbs",
        lambda: cv2.convertScaleAbs(dx, alpha=1 / 128),
        NEAREST,
    )
    yield Case("tensor_table_lookup", (t1, table), {}, "LUT", lambda: cv2.LUT(a, table))
    yield Case("tensor_transpose", (t1,), {}, "transpose", lambda: cv2.transpose(a))
    yield Case(
        "tensor_matrix_multiply",
        (t1, t2),
        {"transpose_input2": True},
        "gemm, float32",
        lambda: cv2.gemm(np.float32(a), np.float32(b), 1, None, 0, flags=cv2.GEMM_2_T),
        NEAREST,
    )
    yield Case("copy", (one,), {}, "copyTo", lambda: cv2.copyTo(a, None))
    yield Case("select", (True, one, two), {}, "copyTo", lambda: cv2.copyTo(a, None))
    yield Case("scalar_operation", (2, 3), {}, "none", lambda: None, math.inf)


def least_seconds(contenders: list[Callable[[], object]], budget: float) -> list[float]:
    best, deadline, rounds = [math.inf] * len(contenders), time.perf_counter() + budget, 0
    while rounds < 5 or time.perf_counter() < deadline:
        for index, run in enumerate(contenders):
            start = time.perf_counter()
            run()
            best[index] = min(best[index], time.perf_counter() - start)
        rounds += 1
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", help="only these")
    parser.add_argument("--seconds", type=float, default=1.0, help="for each case")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    print("| Op | vxpipe, ms | OpenCV call | ms | Ratio | Target |\n|---|---|---|---|---|---|")
    for case in cases():
        if options.ops and case.op not in options.ops:
            continue
        ours = partial(vx.get_op(case.op), *case.inputs, **case.params)
        mine, theirs = least_seconds([ours, case.run], options.seconds)
        settings = ", ".join(f"{key} {value}" for key, value in case.params.items())
        cells = [f"`{case.op}` {settings}".strip(), f"{mine * 1000:.2f}", case.call, "", "", ""]
        if case.target < math.inf:
            verdict = f"{case.target:g}" + (", **missed**" if mine > case.target * theirs else "")
            cells[3:] = f"{theirs * 1000:.2f}", f"{mine / theirs:.2f}", verdict
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
