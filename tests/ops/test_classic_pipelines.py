"""The ready pipelines that need no model."""

from pathlib import Path

import cv2
import numpy as np
from support import (
    ROOT,
    cli,
    decode,
    iou,
    json_lines,
    photo,
    write_video,
)

import vxpipe as vx


def run(name, frames):
    vx.load(ROOT / f"pipelines/{name}.yaml").run(write_video("a.mp4", frames))
    (video,) = (Path("out")).glob("*.mp4")
    return [json_lines(path) for path in video.parent.glob("*.jsonl")], [
        rgb for _, rgb in decode(video)
    ]


def test_the_corners_pipeline_follows_a_pan():
    frames = [photo("astronaut")[100:340, 2 * n : 2 * n + 320] for n in range(12)]
    (lines,), views = run("corners", frames)
    moves = [
        (last["x"] - first["x"], last["y"] - first["y"])
        for first, last in zip(lines[0]["corners"], lines[-1]["corners"], strict=True)
        if last["tracking_status"]
    ]
    assert len(moves) > 30
    np.testing.assert_allclose(np.median(moves, axis=0), [-22, 0], atol=0.3)
    point = lines[0]["corners"][0]
    red, _, blue = views[0][round(point["y"]), round(point["x"])].astype(int)
    assert red > blue + 60


def test_the_other_pipelines_that_need_no_model():
    frames = [np.full((240, 320, 3), (40, 60, 90), np.uint8) for _ in range(3)]
    for n, frame in enumerate(frames):
        cv2.rectangle(
            frame, (40 + 100 * (n > 1), 50), (119 + 100 * (n > 1), 149), (220, 170, 140), -1
        )
    for name in ("edges", "skin-tone", "frame-difference"):
        cli("run", ROOT / f"pipelines/{name}.yaml", "-i", write_video("a.mp4", frames))
    first = json_lines("out/a-edges.jsonl")[0]
    assert (len(first["lines"]), len(first["levels"]), sum(first["levels"])) == (4, 32, 240 * 320)
    assert decode("out/a-edges.mp4")[0][1][200:230, :100].max() > 200  # the histogram's bars
    skin = decode("out/a-skin.mp4")[0][1][..., 0] > 127
    assert skin[52:148, 42:118].all()
    assert skin.sum() < 8400
    moving = [line["moving"] for line in json_lines("out/a-moving.jsonl")]
    assert moving[:2] == [[], []]
    left, came = sorted(blob["box"] for blob in moving[2])
    assert min(iou(left, [40, 50, 120, 150]), iou(came, [140, 50, 220, 150])) > 0.65
