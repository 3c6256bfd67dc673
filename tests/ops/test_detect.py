import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, iou, pipeline, yolox_model

import vxpipe as vx
from vxpipe.ops.tasks.suppression import suppress

FRAME = np.zeros((320, 640, 3), np.uint8)  # ten times the model's 64 pixels, padded below
OBJECTS = [
    ((20, 10, 10, 8), 0, 0.9),
    ((21, 10, 10, 8), 0, 0.8),  # the same person again
    ((20, 10, 10, 9), 16, 0.7),  # a dog in the same place
    ((60, 30, 20, 10), 2, 0.6),  # partly outside the frame
    ((30, 50, 4, 4), 2, 0.5),  # wholly in the padding
    ((40, 10, 4, 4), 2, 0.2),
]


@pytest.mark.parametrize("export", [{}, {"decoded": True}, {"strides": (8, 16, 32, 64)}])
def test_yolox_boxes_are_in_source_pixels(export):
    found = vx.ops.detect(FRAME, model=yolox_model(objects=OBJECTS, **export))
    assert found.labels == ["person", "dog", "car"]
    np.testing.assert_allclose(found.scores, [0.9, 0.7, 0.6], rtol=1e-5)
    expected = [[150, 60, 250, 140], [150, 55, 250, 145], [500, 250, 640, 320]]
    np.testing.assert_allclose(found.boxes, expected, atol=0.01)


@pytest.mark.parametrize(
    ("settings", "class_ids"),
    [
        ({"threshold": 0.1}, [0, 16, 2, 2]),
        ({"threshold": 0.95}, []),
        ({"iou": 0.9}, [0, 0, 16, 2]),
        ({"agnostic": True}, [0, 2]),
        ({"max_detections": 1}, [0]),
    ],
)
def test_thresholds(settings, class_ids):
    found = vx.ops.detect(FRAME, model=yolox_model(objects=OBJECTS), **settings)
    assert found.class_ids.tolist() == class_ids
    assert found.boxes.shape == (len(class_ids), 4)


@given(st.integers(0, 2**32 - 1), st.integers(1, 400), st.sampled_from([0.1, 0.45, 0.7]))
def test_suppression_agrees_with_opencv(seed, count, limit):
    random = np.random.default_rng(seed)
    corners, sizes = random.uniform(0, 60, (count, 2)), random.uniform(5, 40, (count, 2))
    groups, scores = random.integers(0, 3, count), np.linspace(1, 0.1, count)
    expected = cv2.dnn.NMSBoxesBatched(np.c_[corners, sizes], scores, groups, 0, limit)
    assert suppress(np.c_[corners, corners + sizes], groups, limit, count).tolist() == list(
        expected
    )


def test_classes_are_filtered_by_name_or_id_before_the_limit():
    model = yolox_model(objects=OBJECTS)
    assert vx.ops.detect(FRAME, model=model, classes=["car", 16]).labels == ["dog", "car"]
    assert vx.ops.detect(FRAME, model=model, classes="car", max_detections=1).labels == ["car"]
    with pytest.raises(vx.GraphError, match="did you mean 'person'"):
        pipeline(lambda frame: vx.ops.detect(frame, model=model, classes=["persons"]))
    with pytest.raises(vx.Error, match="a class that the model has, got 80"):
        vx.ops.detect(FRAME, model=model, classes=[80])


@pytest.mark.parametrize("region", [[0.5, 0, 1, 0.5], [320, 0, 640, 160], [[320, -5], [999, 160]]])
def test_a_region_gives_source_pixels_clipped_to_it(region):
    found = vx.ops.detect(FRAME, model=yolox_model(objects=OBJECTS), region=region)
    expected = [[395, 30, 445, 70], [395, 27.5, 445, 72.5], [570, 125, 640, 160]]
    np.testing.assert_allclose(found.boxes, expected, atol=0.01)


@pytest.mark.slow
def test_real_yolox_agrees_with_its_reference_for_any_number_of_workers(data):
    expected = json.loads((data / "models/expected/yolox_nano.json").read_text())
    params = {"model": data / "models/yolox_nano.onnx"}
    runs = []
    for workers in (1, 2, 4):
        with vx.load(
            ROOT / "pipelines/detect.yaml", params=params, workers=workers, provider="cpu"
        ) as pipe:
            found = (r["objects"] for r in pipe.stream(data / "video/street-1080p.mp4"))
            runs.append([np.c_[one.boxes, one.scores, one.class_ids].tolist() for one in found])
    assert runs[0] == runs[1] == runs[2]
    matched = [
        any(
            row[5] == box["class_id"] and iou(row[:4], box["box"]) >= 0.8
            for row in runs[0][int(frame)]
        )
        for frame, boxes in expected["frames"].items()
        for box in boxes
        if box["score"] >= 0.5
    ]
    print(f"{sum(matched)} of {len(matched)} reference boxes found")
    assert np.mean(matched) >= 0.95
