"""Each benchmark runs, briefly, and its contenders agree. No time is judged."""

import re
import sys
from pathlib import Path

import cv2
import pytest
from servers import program
from support import ROOT, succeed, write_video, yolox_model

pytestmark = pytest.mark.slow


def benchmark(script, *arguments):
    return succeed(sys.executable, ROOT / "benchmarks" / script, *arguments)


def test_the_contenders_agree_on_a_trained_model(data):
    photo = cv2.imread(str(data / "models/shapes/wide-699x311.png"), cv2.IMREAD_COLOR_RGB)
    write_video("a.mp4", [photo[:310, :698]] * 4)
    flags = "--video", "a.mp4", "--rounds", "1", "--chart", "a.svg"
    report = benchmark("bench.py", data / "models/shapes-detect.onnx", *flags)
    assert "| 100.0% of" in next(line for line in report.splitlines() if "| vxpipe |" in line)
    for section in ("The limit", "Eight streams", "10 times as long", "The tunnel", "2,000 nodes"):
        assert section in report
    assert "vxpipe with trim" in Path("a.svg").read_text()


def test_fusion():
    assert "times as fast as OpenCV" in benchmark("fusion.py", "--rounds", "2")


def test_the_table_of_op_speeds_has_the_rows_that_are_measured():
    def names(table):
        return re.findall(r"^\| `(\w+)`", table, re.MULTILINE)

    measured = names(benchmark("vision_ops.py", "--seconds", "0"))
    assert len(measured) >= 61
    assert measured == names((ROOT / "docs/op-speeds.md").read_text("utf-8"))


def test_live():
    program("mediamtx"), program("ffmpeg")
    assert re.search(r"fairness: \[(\d+, ){7}\d+\]", benchmark("live.py", "fairness"))


@pytest.mark.xdist_group("ray")
def test_fleet():
    model = yolox_model("yolox.onnx", [((20, 10, 10, 8), 0, 0.9)])
    report = benchmark("fleet.py", model, write_video("a.mp4", 2), "--rounds", "1", "--many", "20")
    assert "20 files, 40 frames" in report
