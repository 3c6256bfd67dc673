"""Times pipelines/skin-tone.yaml at 1080p beside the same OpenCV calls in sequence, on one thread.

The contenders alternate, on the same RGB frame, and their pixels must be identical.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import time
from pathlib import Path

import cv2
import numpy as np

import vxpipe as vx

ROOT = Path(__file__).parent.parent
TARGET = 5


def opencv(rgb: np.ndarray) -> np.ndarray:
    def above(plane: np.ndarray, level: int) -> np.ndarray:
        return cv2.threshold(plane, level, 255, cv2.THRESH_BINARY)[1]

    r, g, b = (cv2.extractChannel(rgb, index) for index in range(3))
    is_bright = cv2.bitwise_and(cv2.bitwise_and(above(r, 95), above(g, 40)), above(b, 20))
    is_reddish = cv2.bitwise_and(above(cv2.subtract(r, g), 15), above(cv2.subtract(r, b), 0))
    return cv2.bitwise_and(is_bright, is_reddish)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    rounds = parser.parse_args().rounds
    cv2.setNumThreads(1)
    photo = cv2.imread(str(ROOT / "samples/photos/astronaut.png"), cv2.IMREAD_COLOR_RGB)
    rgb = cv2.resize(photo, (1920, 1080), interpolation=cv2.INTER_CUBIC)
    fused, plain = (vx.load(ROOT / "pipelines/skin-tone.yaml", optimize=on) for on in (True, False))
    contenders = {
        "OpenCV": lambda: opencv(rgb),
        "vxpipe, optimize: false": lambda: plain(rgb)["skin"].numpy(),
        "vxpipe, fused": lambda: fused(rgb)["skin"].numpy(),
    }
    if not all(np.array_equal(run(), opencv(rgb)) for run in contenders.values()):
        sys.exit("the pixels differ, so the times cannot be compared")
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            start = time.perf_counter()
            run()
            times[name].append(1000 * (time.perf_counter() - start))
    for name, taken in times.items():
        low, middle, high = statistics.quantiles(taken)
        print(f"{name}: median {middle:.2f} ms, quartiles {low:.2f} and {high:.2f}")
    ratio = statistics.median(times["OpenCV"]) / statistics.median(times["vxpipe, fused"])
    print(f"fused is {ratio:.1f} times as fast as OpenCV (the target is {TARGET})")


if __name__ == "__main__":
    main()
