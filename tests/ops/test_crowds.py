"""However many objects there are, each is returned unless the node asks for fewer."""

import tracemalloc

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import canned_model, photo, pipeline
from test_export import exported
from test_families import SQUARE, ultralytics

import vxpipe as vx
from vxpipe.data.boxes import touching_pairs
from vxpipe.ops.tasks.suppression import suppress_rotated
from vxpipe.ops.tasks.tiles import merge_tiles

SEEDS = st.integers(0, 2**32 - 1)


def crowd_model(side, task="detect"):
    """It sees `side` times `side` separate objects, best first."""
    centres = (np.indices((side, side)).reshape(2, -1) + 0.5) * 56 / side + 4
    ones = np.ones((1, side**2))
    rows = [centres, ones * 32 / side, ones * 32 / side, np.linspace(0.9, 0.5, side**2), ones * 0]
    table = np.vstack([*rows, *[ones * 0.3] * (task == "obb")])
    model = canned_model("m.onnx", {"output0": table[None]}, metadata=ultralytics(task))
    return model, centres.T * 10


@pytest.mark.parametrize("task", ["detect", "obb"])
@pytest.mark.parametrize("way", ["host", "steps", "device", "export"])
def test_no_object_is_dropped(request, task, way):
    if way == "device":
        request.getfixturevalue("gpu")
    model, centres = crowd_model(35, task)

    def build(frame):
        if way == "steps":
            raw = vx.ops.infer(vx.ops.image_to_tensor(frame, size=64), model=model)
            return vx.ops.decode_detections(raw, model=model)
        return vx.ops.detect(frame, model=model)

    pipe = pipeline(build, provider="cuda" if way == "device" else "cpu")
    boxes = exported(pipe)(SQUARE)["out.boxes"] if way == "export" else pipe(SQUARE)["out"].boxes
    np.testing.assert_allclose((boxes[:, :2] + boxes[:, 2:]) / 2, centres, atol=0.01)


def test_no_object_is_dropped_from_a_tile():
    model, _ = crowd_model(20)
    frame = np.hstack([SQUARE, SQUARE])
    assert len(vx.ops.detect(frame, model=model, tile=640, overlap=0)) == 800
    assert len(vx.ops.detect(frame, model=model, tile=640, overlap=0, max_detections=7)) == 14


def test_400_faces_are_found_as_opencv_finds_them(data):
    face = cv2.resize(photo("astronaut")[40:210, 140:310], (64, 64), interpolation=cv2.INTER_AREA)
    crowd, model = np.tile(face, (20, 20, 1)), data / "models/yunet_n_dynamic.onnx"
    reference = cv2.FaceDetectorYN.create(str(model), "", (1280, 1280), 0.6, 0.3, 50_000)
    expected = reference.detect(np.ascontiguousarray(crowd[..., ::-1]))[1]
    assert len(vx.ops.detect(crowd, model=model)) == len(expected) == 400


def prob_iou(one, other):
    """From the paper's formula, for rectangles as OpenCV has them."""
    covariances = []
    for _, sides, degrees in (one, other):
        turn = cv2.getRotationMatrix2D((0, 0), -degrees, 1)[:, :2]
        covariances.append(turn @ np.diag(np.square(sides) / 12) @ turn.T)
    mean, apart = sum(covariances) / 2, np.subtract(one[0], other[0])
    distance = apart @ np.linalg.solve(mean, apart) / 8
    distance += np.log(np.linalg.det(mean) / np.sqrt(np.linalg.det(covariances).prod())) / 2
    return 1 - np.sqrt(1 - np.exp(-distance))


@given(SEEDS, st.sampled_from([0, 0.01, 0.3, 0.7, 1]))
def test_rotated_suppression_overlooks_no_pair(seed, limit):
    random = np.random.default_rng(seed)
    shapes = [
        (random.uniform(0, 50, 2), random.uniform(1, 40, 2), random.uniform(0, 180))
        for _ in range(12)
    ]
    expected = [
        row for row, one in enumerate(shapes) if all(prob_iou(one, b) < limit for b in shapes[:row])
    ]
    corners = np.array([cv2.boxPoints(one) for one in shapes])
    assert suppress_rotated(corners, None, limit, 12).tolist() == expected


@given(SEEDS, st.integers(0, 300), st.integers(0, 30))
def test_touching_pairs_are_all_found(seed, count, others):
    random = np.random.default_rng(seed)
    these, those = (
        np.sort(random.integers(0, 40, (n, 2, 2)), axis=1).reshape(n, 4) for n in (count, others)
    )
    expected = [
        (i, j)
        for i, a in enumerate(these.tolist())
        for j, b in enumerate(those.tolist())
        if max(a[0], b[0]) <= min(a[2], b[2]) and max(a[1], b[1]) <= min(a[3], b[3])
    ]
    assert sorted(zip(*touching_pairs(these, those), strict=True)) == expected


def test_tiles_are_merged_without_a_table_of_all_against_all():
    corners = np.indices((50, 40)).reshape(2, -1).T * 30 + 50
    seen = vx.Detections(boxes=np.c_[corners, corners + 20])
    tiles = vx.Detections(boxes=[[0, 0, 2000, 2000]] * 2, attributes={"found": [seen, seen]})
    tracemalloc.start()
    try:
        assert len(merge_tiles(tiles, agnostic=False, names=None)) == 2000
        assert tracemalloc.get_traced_memory()[1] < 2000 * 2000 * 4
    finally:
        tracemalloc.stop()
