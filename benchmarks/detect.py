"""Times `vxpipe run pipelines/detect.yaml` beside the hand-written loop, on one provider.

Each contender is a whole process, from start-up to its last JSON line. They alternate, and swap
places in every other pair. One pair first warms the disk cache and checks that the answers agree.
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import cv2
import onnxruntime

from vxpipe.inference.cores import usable_cores
from vxpipe.inference.provider import PROVIDER_IDS

HERE = Path(__file__).parent
TARGET = 1.25
LEAST_AGREEMENT = 0.95


def seconds(command: list[str]) -> float:
    # With bytecode cached, as it is for any installed package.
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "PYTHONDONTWRITEBYTECODE": ""}
    start = time.perf_counter()
    finished = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if finished.returncode:
        sys.exit(finished.stderr)
    return time.perf_counter() - start


def iou(a: list[float], b: list[float]) -> float:
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    shared = max(width, 0) * max(height, 0)
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def found_again(frames: list[list[dict]], others: list[list[dict]]) -> list[bool]:
    """For each box scoring 0.5 or more, whether the other side has it, at IoU 0.8."""
    return [
        any(o["class_id"] == one["class_id"] and iou(o["box"], one["box"]) >= 0.8 for o in other)
        for frame, other in zip(frames, others, strict=True)
        for one in frame
        if one["score"] >= 0.5
    ]


def check_agreement(ours: Path, theirs: Path) -> int:
    """Returns the number of frames."""
    a, b = (
        [json.loads(line)["objects"] for line in p.read_bytes().splitlines()]
        for p in (ours, theirs)
    )
    matches = found_again(a, b) + found_again(b, a)
    if not matches:
        sys.exit("nothing was detected, so the answers cannot be compared")
    print(f"agreement: {statistics.mean(matches):.1%} of {len(matches)} boxes, counted both ways")
    if statistics.mean(matches) < LEAST_AGREEMENT:
        sys.exit("the contenders disagree, so their times cannot be compared")
    return len(a)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a YOLOX export with a fixed input size")
    parser.add_argument("video")
    parser.add_argument("--pairs", type=int, default=7)
    parser.add_argument("--provider", choices=PROVIDER_IDS, default="cpu")
    given = parser.parse_args()
    print(
        f"{platform.system()} {platform.machine()}, {usable_cores()} cores, ONNX Runtime "
        f"{onnxruntime.__version__} on {given.provider}, OpenCV {cv2.__version__}, "
        f"PyAV {version('av')}"
    )
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "vxpipe.jsonl"), Path(folder, "loop.jsonl")
        commands = {
            "loop": [
                sys.executable,
                str(HERE / "opencv_loop.py"),
                given.model,
                given.video,
                str(theirs),
                PROVIDER_IDS[given.provider],
            ],
            "vxpipe": [
                *(sys.executable, "-m", "vxpipe", "run", str(HERE / "../pipelines/detect.yaml")),
                *("--set", f"model={given.model}", "-i", given.video),
                *("-o", f"objects={ours}", "--provider", given.provider),
            ],
        }
        for command in commands.values():
            seconds(command)
        frames = check_agreement(ours, theirs)
        pairs = []
        for index in range(given.pairs):
            order = list(commands)[:: -1 if index % 2 else 1]
            pairs.append({name: seconds(commands[name]) for name in order})
            print(f"pair {index + 1}: " + ", ".join(f"{n} {pairs[-1][n]:.2f} s" for n in commands))

    for name in commands:
        median = statistics.median(pair[name] for pair in pairs)
        print(f"{name}: median {median:.2f} s, {frames / median:.1f} fps")
    ratios = [pair["loop"] / pair["vxpipe"] for pair in pairs]
    print(
        f"vxpipe is {statistics.median(ratios):.2f} times as fast "
        f"(pairs from {min(ratios):.2f} to {max(ratios):.2f}; the target is {TARGET})"
    )


if __name__ == "__main__":
    main()
