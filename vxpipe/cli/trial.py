"""The clip that `vxpipe doctor` runs from end to end, in a process of its own."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

import av
import numpy as np
import onnx.parser
from numpy.typing import NDArray

import vxpipe
from vxpipe.cli.starter import SAMPLE

_MODEL = """
<ir_version: 8, opset_import: ["" : 13]>
means (float[1, 3, 480, 640] image) => (float[1, 3] means) {
    means = ReduceMean <axes = [2, 3], keepdims = 0> (image)
}
"""
_PIPELINE = """
inputs: frame
nodes:
  top: {op: classify, in: frame, model: means.onnx, labels: [red, green, blue],
        scale: 1, mean: 0, std: 1, softmax: false, k: 3}
  view: {op: draw, in: [frame, top]}
outputs: {top: top.jsonl, view: view.mp4}
"""
_LEVELS = 3
"""How far two conversions of one frame to RGB may differ in a channel's mean, out of 255."""


def _frames(path: str | Path) -> list[NDArray[np.generic]]:
    with av.open(str(path)) as video:
        return [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]


def _run() -> str:
    """The model gives each channel's mean, so NumPy can check its answers."""
    onnx.save(onnx.parser.parse_model(_MODEL), "means.onnx")
    Path("trial.yaml").write_text(_PIPELINE)
    with vxpipe.load("trial.yaml", provider="cpu") as pipeline:
        pipeline.run(SAMPLE)
    frames, drawn = _frames(SAMPLE), _frames("view.mp4")
    lines = [json.loads(line) for line in Path("top.jsonl").read_bytes().splitlines()]
    if not len(frames) == len(drawn) == len(lines):
        raise vxpipe.Error(f"{len(frames)} frames gave {len(drawn)} frames and {len(lines)} lines")
    for frame, line in zip(frames, lines, strict=True):
        scores = {row["label"]: row["score"] for row in line["top"]}
        given = [scores[channel] for channel in ("red", "green", "blue")]
        expected = frame.reshape(-1, 3).mean(axis=0).round()
        if not np.allclose(given, expected, atol=_LEVELS):
            raise vxpipe.Error(f"the model should give {expected.tolist()}, and gave {given}")
    return f"{len(frames)} frames decoded, classified, drawn on, encoded and read back"


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    try:
        print(_run())
    except Exception as error:
        cause = str(error) if isinstance(error, vxpipe.Error) else repr(error)
        sys.exit(" ".join(cause.split()))
