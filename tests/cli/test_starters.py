"""`vxpipe init`, and the pipelines that come with the project."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import (
    PHOTOS,
    ROOT,
    canned_model,
    cli,
    decode,
    json_lines,
    means_model,
    photo,
    write_video,
    yolox_model,
)

import vxpipe as vx
from vxpipe.cli.starter import starter_pipeline

ANY_SIZE = {"x": ("float32", ("n", 3, "h", "w"))}


def run_as_printed(text):
    assert len(text.splitlines()) <= 26
    Path("elsewhere").mkdir(exist_ok=True)
    Path("elsewhere/starter.yaml").write_text(text, "utf-8")
    with vx.load("elsewhere/starter.yaml") as pipe:
        report = pipe.run(max_frames=2)
        assert report.files
        return [node.op for node in pipe.graph.nodes.values()]


@pytest.mark.parametrize("inputs", [None, ANY_SIZE])
@pytest.mark.parametrize(
    ("outputs", "op"),
    [
        ({"y": np.zeros((1, 10))}, "classify"),
        ({"last_hidden_state": np.ones((1, 5, 8))}, "embed"),
        ({"logits": np.zeros((1, 21, 16, 16))}, "segment"),
        ({"predicted_depth": np.ones((1, 16, 16))}, "depth"),
        ({"y": np.ones((1, 1, 16, 16))}, "depth"),
        ({"y": np.ones((1, 3, 64, 64))}, "image_to_image"),
        ({"a:0": np.ones((1, 2)), "yes": np.ones((1, 7, 2))}, "infer"),
    ],
)
def test_init_for_each_kind_of_model(outputs, op, inputs, caplog):
    model = canned_model("my $models: #1/é.onnx", outputs, inputs)
    text = starter_pipeline(model, None, None, None, [])
    assert op in run_as_printed(text)
    assert "scale: 1/255" in text
    assert not caplog.records  # what is assumed is written down


def test_init_on_the_command_line():
    text = cli("init", yolox_model(objects=[((20, 10, 10, 8), 0, 0.9)]), "-i", PHOTOS[0]).stdout
    run_as_printed(text.replace("# classes", "classes"))
    assert json_lines("out/astronaut.jsonl")[0]["objects"][0]["label"] == "person"
    assert Path("out/astronaut-view.jpg").exists()
    assert "no model file" in cli("init", "nope.onnx", status=2).stderr
    assert "nope.mp4" in cli("init", "yolox.onnx", "-i", "nope.mp4", status=2).stderr


def test_init_for_every_real_export(data):
    models = sorted((data / "models").glob("*.onnx"))
    assert models
    for model in models:
        assert run_as_printed(starter_pipeline(str(model), None, None, None, [])) == [
            "detect",
            "draw",
        ]


def first_line(name, source=None, **params):
    with vx.load(ROOT / f"pipelines/{name}.yaml", params=params) as pipe:
        files = pipe.run(source, max_frames=1).files
    assert len(decode(next(file for file in files if file.endswith(".mp4")))) == 1
    return json_lines(next(file for file in files if file.endswith(".jsonl")))[0]


@pytest.mark.hub
@pytest.mark.slow
def test_the_ready_pipelines_that_need_nothing():
    assert first_line("detect")["objects"][0]["label"] == "cat"
    assert "cat" in first_line("detect-classify")["kind"][0]["attributes"]["kind"][0]["label"]
    assert first_line("two-models").keys() >= {"objects", "top"}
    assert first_line("count-line")["passed.totals"]["in"] == 0


@pytest.mark.parametrize(("name", "key"), [("segment", "mask"), ("pose", "keypoints")])
def test_the_ready_pipelines_that_need_a_model(data, name, key):
    model, picture = data / f"models/shapes-{name}.onnx", data / "models/shapes/odd-453x517.png"
    assert key in first_line(name, picture, model=model)["objects"][0]
    assert "model" in cli("check", ROOT / f"pipelines/{name}.yaml", status=2).stderr


def test_counting_real_detections(data):
    frames = [np.full((256, 256, 3), 140, np.uint8) for _ in range(30)]
    for index, frame in enumerate(frames):
        frame[10 + 6 * index :][:60, 30:90] = 220, 30, 30
        frame[186 - 6 * index :][:60, 160:220] = 30, 30, 220
    params = {"model": data / "models/shapes-detect.onnx", "interval": 2, "threshold": 0.5}
    vx.load(ROOT / "pipelines/count-line.yaml", params=params).run(write_video("a.mp4", frames))
    lines = json_lines("out/a-counts.jsonl")
    events = [(e["label"], e["direction"]) for line in lines for e in line["passed.events"]]
    assert sorted(events) == [("blue", "out"), ("red", "in")]


def test_a_blurred_face_is_no_face(data):
    model = data / "models/yunet_n_dynamic.onnx"
    vx.load(ROOT / "pipelines/blur-faces.yaml", params={"model": model}).run()
    ((_, blurred),) = decode("out/astronaut-blurred.mp4")
    assert len(vx.ops.detect(photo("astronaut"), model=model)) == 1
    assert len(vx.ops.detect(blurred, model=model)) == 0


@pytest.mark.slow
def test_the_live_samples_and_the_deployment_configs(monkeypatch):
    model = f"model={yolox_model()}"
    sample = ROOT / "samples/multi_camera_counter.yaml"
    cli("run", sample, "--set", model, "--max-frames", 12, "--listen", 0)
    assert "passed.totals" in json_lines("out/south-counts.jsonl")[0]

    monkeypatch.setenv("CAMERA_PASSWORD", "hunter2")
    monkeypatch.setenv("VXPIPE_TOKEN", "open-sesame")
    # Checking connects to nothing, and listens nowhere.
    cli("check", ROOT / "configs/multi-camera.yaml", "--set", model)
    settings = "--set", f"model={means_model()}", "--provider", "cpu", "-i", PHOTOS[0]
    for name in ("cuda", "directml"):
        cli("check", ROOT / f"configs/{name}.yaml", *settings, "-o", "top=-")


@pytest.mark.hub
@pytest.mark.slow
def test_the_camera_classifier():
    command = [sys.executable, ROOT / "samples/camera_classifier.py", ROOT / "samples/tour.mp4"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert ["Egyptian cat" in lines[0], "espresso" in lines[-2]] == [True, True]
    assert lines[-1] == "90 frames seen, 0 dropped"
