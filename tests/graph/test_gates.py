import csv
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest
from support import boxes, iou, json_lines, load, photo, pipeline, problems, write

import vxpipe as vx

NUMBERS = """
    plugins: [numbers.py]
    inputs: {n: {kind: int}}
    nodes:
      odd: {op: is_odd, in: n}
      seen: {op: listed, in: n, %s}
      length: {op: total, in: seen}
    outputs: {seen: null, length: null, n: null}
"""


@pytest.fixture(autouse=True)
def _numbers():
    write(
        "numbers.py",
        """
        import vxpipe as vx

        @vx.op
        def is_odd(n: int) -> bool:
            return n % 2 == 1

        @vx.op
        def listed(n: int) -> list:
            return [n // (n != 13)]

        @vx.op
        def total(numbers: list) -> int:
            return sum(numbers)
        """,
    )


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("every: 3", [0, 0, 0, 3, 3, 3, 6, 6, 6, 9]),
        ("when: odd", [None, 1, 1, 3, 3, 5, 5, 7, 7, 9]),
        ("when: odd, every: 4", [None] * 4 + [4] * 4 + [8] * 2),
        ("when: null, every: 1", list(range(10))),
    ],
)
def test_the_last_result_is_held_and_marked(keys, expected, workers):
    pipe = load(NUMBERS % keys, workers=workers)
    for pipe in (pipe, load(vx.to_yaml(pipe.graph))):  # noqa: B020
        results = list(pipe.stream(range(10)))
        assert [r["seen"] for r in results] == [[] if n is None else [n] for n in expected]
        for n, result in enumerate(results):
            held = [] if expected[n] == n else ["seen", "length"]
            assert list(result.held) == result.to_dict().get("held", []) == held


def test_a_value_with_no_empty_form_is_computed_on_the_first_frame():
    pipe = load(NUMBERS.replace("in: seen", "in: seen, when: odd") % "")
    assert [pipe(n)["length"] for n in (4, 6, 7, 8)] == [4, 4, 7, 7]


def test_streams_hold_their_own_and_callers_cannot_spoil_it():
    pipe = load(NUMBERS % "every: 3")
    pipe(1, stream="a")["seen"].clear()
    assert pipe(2, stream="b")["seen"] == [2]
    pipe(3, stream="a")["seen"].clear()
    assert pipe(4, stream="a")["seen"] == [1]


def test_a_failed_frame_leaves_nothing_wrong_to_hold():
    pipe = load(NUMBERS % "every: 3")
    with pytest.raises(vx.NodeError):
        pipe(13)
    assert pipe(14)["seen"] == [14]
    pipe = load(NUMBERS % "when: odd")
    pipe(11)
    with pytest.raises(vx.NodeError):
        pipe(13)
    assert pipe(14)["seen"] == [14]


def test_gates_nest_and_count_the_frames_that_reach_them():
    write("inner.yaml", NUMBERS % "every: 2")
    pipe = load("""
        plugins: [numbers.py]
        inputs: {n: {kind: int}}
        nodes: {outer: {op: ./inner.yaml, in: n, every: 2}}
        outputs: {outer.seen: null, outer.n: null}
    """)
    results = list(pipe.stream(range(6)))
    assert [(r["outer.seen"][0], r["outer.n"]) for r in results] == [
        *[(0, 0)] * 2,
        *[(0, 2)] * 2,
        *[(4, 4)] * 2,
    ]
    assert [len(r.held) for r in results] == [0, 2, 1, 2, 0, 2]


def test_sinks_mark_what_is_held():
    load(NUMBERS % "every: 2").run(
        range(2), outputs={"length": ["a.jsonl", "a.csv"], "n": "b.jsonl"}
    )
    assert [line.get("held") for line in json_lines("a.jsonl")] == [None, ["length"]]
    assert [line.get("held") for line in json_lines("b.jsonl")] == [None, None]
    rows = csv.DictReader(Path("a.csv").read_text().splitlines())
    assert [row["held"] for row in rows] == ["false", "true"]


def test_skipped_frames_do_not_keep_the_workers_from_real_work():
    both = threading.Barrier(2)

    @vx.op
    def meet(n: int) -> int:
        both.wait(timeout=60)
        return n

    pipe = pipeline(lambda n: meet(n, every=3), int, workers=2)
    assert [result["out"] for result in pipe.stream(range(6))] == [0, 0, 0, 3, 3, 3]


def test_events_are_never_held():
    def count(objects):
        return vx.ops.count_line(objects, line=[[0, 50], [99, 50]], every=2).events

    pipe = pipeline(count, vx.Detections)
    results = [pipe(boxes([10, y, 20, y + 9], track_ids=[1])) for y in (0, 0, 80, 80, 80)]
    assert [len(result["out"]) for result in results] == [0, 0, 1, 0, 0]
    assert not any(result.held for result in results)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("every: 0", "at least 1"),
        ("every: 2.5", "whole number"),
        ("every: yes", "whole number"),
        ("when: n", "true or false, got int"),
        ("when: od", "did you mean 'odd'"),
        ("when: [odd]", "one value"),
    ],
)
def test_mistakes(keys, message):
    (problem,) = problems(NUMBERS % keys)
    assert (problem.location.line, message in str(problem)) == (5, True), problem


def test_a_call_on_data_has_no_frames_to_skip():
    with pytest.raises(vx.Error, match="need a graph"):
        vx.ops.flip(photo(), every=2)


def scene(x=None, seed=0, format="rgb"):
    frame = photo("coffee") * 0.6 + np.random.default_rng(seed).normal(0, 8, (400, 600, 3))
    if x is not None:
        frame[100:130, x : x + 30] = 255
    return vx.Image.from_numpy(frame.clip(0, 255).astype(np.uint8)).convert(format)


@pytest.mark.parametrize("format", ["rgb", "u8", "nv12", "yuyv"])
def test_motion_ignores_noise_and_sees_a_small_thing_come_and_go(format):
    pipe = pipeline(vx.ops.motion)
    places = [None, None, None, 50, 50, 90, None, None]
    moved = [pipe(scene(x, seed, format))["out"] for seed, x in enumerate(places)]
    assert moved == [True, False, False, True, False, True, True, False]


def test_motion_adds_up_a_creep_lingers_and_starts_again_at_a_new_size():
    pipe = pipeline(vx.ops.motion)
    assert 3 <= sum(pipe(scene(x))["out"] for x in range(50, 90)) <= 6
    assert pipe(np.zeros((1, 1, 3), np.uint8))["out"]
    pipe = pipeline(lambda frame: vx.ops.motion(frame, linger=1))
    assert [pipe(scene(), time=time)["out"] for time in (5, 5.9, 6.1)] == [True, True, False]


def test_motion_sees_a_fine_pattern_move():
    pipe, squares = (
        pipeline(vx.ops.motion),
        np.random.default_rng(0).integers(0, 2, (90, 161)) * 255,
    )
    frames = [
        cv2.resize(squares[:, x : x + 160].astype("u1"), (640, 360), interpolation=0)
        for x in (0, 1)
    ]
    assert [pipe(frame)["out"] for frame in frames] == [True, True]


@pytest.mark.slow
def test_the_gate_spares_inferences_on_real_footage(data):
    model = data / "models/yolox_nano.onnx"
    graph = vx.Graph()
    frame = graph.input("frame")
    graph.output("always", vx.ops.detect(frame, model=model))
    graph.output("gated", vx.ops.detect(frame, model=model, when=vx.ops.motion(frame)))
    results = list(vx.compile(graph).stream(data / "video/one-by-one-person.mp4"))

    def f1(keep):
        matched = total = 0
        for result in results:
            always, gated = (found[keep(found)] for found in result.values())
            total += len(always) + len(gated)
            for box, class_id in zip(always.boxes, always.class_ids, strict=True):
                matched += any(iou(box, b) >= 0.5 for b in gated.boxes[gated.class_ids == class_id])
        return 2 * matched / total

    runs = sum(not result.held for result in results)
    sure, people = f1(lambda found: found.scores >= 0.5), f1(lambda found: found.class_ids == 0)
    print(
        f"{runs} of {len(results)}; F1 {sure:.3f}, people {people:.3f}, all {f1(lambda _: ...):.3f}"
    )
    assert len(results) / runs >= 4
    assert min(sure, people) >= 0.98
