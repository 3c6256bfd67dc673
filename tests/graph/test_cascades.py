import json
import tracemalloc

import numpy as np
import pytest
from support import boxes, load, means_model, node, photo, problems, write, write_model, yolox_model

import vxpipe as vx
from vxpipe.inference.session import Session

LEVELS = {"scale": 1, "softmax": False}


def patchwork(count):
    """A frame of 8-pixel squares, a box on each of the first `count`, and their colours."""
    colours = np.random.default_rng(count).integers(0, 256, (25, 25, 3), np.uint8)
    corners = np.argwhere(np.ones((25, 25)))[:count, ::-1] * 8
    frame = colours.repeat(8, axis=0).repeat(8, axis=1)
    return frame, boxes(*np.c_[corners, corners + 8]), colours.reshape(-1, 3)[:count]


def cascade(build):
    graph = vx.Graph()
    graph.output("out", build(graph.input("frame"), graph.input("objects", vx.Detections)))
    return vx.compile(graph)


@pytest.fixture
def batches(monkeypatch):
    """The size of each batch that reaches ONNX Runtime."""
    sizes, run = [], Session.run

    def noting(self, feeds, **options):
        sizes.append(len(next(iter(feeds.values()))))
        return run(self, feeds, **options)

    monkeypatch.setattr(Session, "run", noting)
    return sizes


@pytest.mark.parametrize("count", [0, 1, 5, 500])
@pytest.mark.parametrize(("batch", "step"), [("n", 16), (1, 1), (3, 3), (40, 40)])
def test_each_crop_gets_its_own_answer_in_batches(batches, count, batch, step):
    model = means_model(shape=(batch, 3, 8, 8))
    pipe = cascade(lambda f, found: vx.ops.classify(f, each=found, model=model, **LEVELS))
    frame, objects, colours = patchwork(count)
    answers = pipe(frame, objects)["out"].attributes["classify"]
    means = [answer.scores[np.argsort(answer.class_ids)] for answer in answers]
    np.testing.assert_allclose(np.reshape(means, (-1, 3)), colours, atol=1e-3)
    assert len(batches) == -(-count // step)


def test_memory_does_not_grow_with_the_number_of_crops():
    model = means_model(shape=("n", 3, 224, 224))
    pipe = cascade(lambda f, found: vx.ops.classify(f, each=found, model=model, **LEVELS))
    frame, objects, _ = patchwork(500)
    tracemalloc.start()
    pipe(frame, objects)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6  # all the tensors are 300 MB


def test_outputs_without_a_batch_axis_are_not_mistaken_for_one():
    nodes = [node("ReduceMean", "x", "y", axes=[0, 2, 3], keepdims=0)]
    model = write_model("m.onnx", nodes, {"x": ("f4", ("n", 3, 8, 8))}, {"y": ("f4", (3,))})
    pipe = cascade(lambda f, found: vx.ops.classify(f, each=found, model=model, k=1, **LEVELS))
    frame, objects, colours = patchwork(3)
    answers = pipe(frame, objects)["out"].attributes["classify"]
    assert [answer.scores[0] for answer in answers] == colours.max(axis=1).tolist()


@pytest.mark.parametrize("format", ["rgb", "u8", "nv12", "iyuv", "yuyv", "uyvy"])
def test_a_crop_is_exactly_the_frames_pixels(format):
    @vx.op
    def pixels(image: vx.Image) -> np.ndarray:
        return image.numpy("rgb")

    image = vx.Image.from_numpy(photo()[:99, :120]).convert(format)
    corners = np.random.default_rng(0).integers(0, 49, (30, 4)) + np.array([0, 0, 51, 51])
    crops = cascade(lambda f, found: pixels(f, each=found))(image, boxes(*corners))["out"]
    for (x1, y1, x2, y2), crop in zip(corners, crops.attributes["pixels"], strict=True):
        np.testing.assert_array_equal(crop, image.numpy("rgb")[y1:y2, x1:x2])


def test_odd_boxes_margins_and_classes():
    @vx.op
    def size(image: vx.Image) -> list:
        return list(image.size)

    rows = [[10, 10, 30, 20], [90, -9, 120, 9], [200, 0, 300, 9], [5, 5, 5, 9], [1.1, 1, 1.3, 2]]
    found = boxes(*rows, [np.nan, 0, 1, 1], class_ids=[0, 1, 1, 1, 1, 1], names=["a", "b"])
    frame = np.zeros((100, 100, 3), np.uint8)
    for options, expected in [
        ({}, [[20, 10], [10, 9], None, None, [1, 1], None]),
        ({"margin": 0.5, "classes": ["a"]}, [[40, 20], *[None] * 5]),
    ]:
        pipe = cascade(lambda f, each, options=options: size(f, each={"of": each, **options}))
        assert pipe(frame, found)["out"].attributes["size"] == expected
        assert size(frame, each={"of": found, **options}).attributes["size"] == expected


def test_a_pipeline_on_each_crop_answers_in_source_pixels_and_nests():
    yolox_model(objects=[((16, 16, 16, 16), 0, 0.9), ((60, 32, 16, 16), 2, 0.8)])
    means_model()
    write(
        "inner.yaml",
        """
        inputs: {crop: null}
        nodes:
          parts: {op: detect, in: crop, model: yolox.onnx}
          tint: {op: classify, in: crop, each: parts, model: means.onnx, scale: 1, k: 1}
          view: {op: draw, in: [crop, tint]}
        outputs: {tint: null, view: null}
        """,
    )
    pipe = load("""
        inputs: {frame: null, objects: {kind: detections}}
        nodes:
          small: {op: resize, in: frame, factor: 0.5}
          inside: {op: ./inner.yaml, in: small, each: objects}
          again: {op: classify, in: frame, each: inside, model: means.onnx, scale: 1, k: 1}
        outputs: {again: null}
    """)
    frame = np.zeros((400, 600, 3), np.uint8)
    frame[..., 0] = 99
    frame[116:148, 216:248] = 0, 255, 0
    result = pipe(frame, boxes([200, 100, 328, 228]))
    (row,) = json.loads(json.dumps(result.to_dict()))["again"]
    assert row["attributes"]["again"][0]["class_id"] == 0
    parts = row["attributes"]["inside"].pop("tint")
    assert row["attributes"]["inside"] == {}
    assert [part["box"] for part in parts] == [[216, 116, 248, 148], [304, 148, 328, 180]]
    assert [part["attributes"]["tint"][0]["class_id"] for part in parts] == [1, 0]
    view = result["again"].attributes["inside"][0]["view"]
    view.numpy()[...] = 0  # the caller's own
    assert load(vx.to_yaml(pipe.graph))(frame, boxes([0, 0, 9, 9]))["again"].attributes["inside"]


@pytest.mark.parametrize("workers", [1, 3])
def test_once_per_track(workers):
    calls = []

    @vx.op
    def level(image: vx.Image) -> int:
        calls.append(1)
        return int(image.numpy()[0, 0, 0])

    graph = vx.Graph()
    frame, tracks = graph.input("frame"), graph.input("tracks", vx.Detections)
    graph.output("out", level(frame, each={"of": tracks, "once_per_track": True}))
    ids = [[-1], [7], [7, 8], [], [8, 7], [-1, 9]]
    sources = {
        "frame": [np.full((9, 9, 3), index, np.uint8) for index in range(6)],
        "tracks": [boxes(*[[0, 0, 5, 5]] * len(row), track_ids=row) for row in ids],
    }
    results = vx.compile(graph, workers=workers).stream(sources)
    levels = [result["out"].attributes["level"] for result in results]
    assert levels == [[None], [1], [1, 2], [], [2, 1], [None, 5]]
    assert len(calls) == 3


def test_a_failure_names_the_inner_node_and_loses_no_track():
    @vx.op
    def fussy(image: vx.Image) -> int:
        return 1 // int(image.numpy()[0, 0, 0])

    pipe = cascade(lambda f, found: fussy(f, each={"of": found, "once_per_track": True}))
    tracks = boxes([0, 0, 5, 5], track_ids=[1])
    with pytest.raises(vx.NodeError, match=r"'fussy' failed on frame 0.*ZeroDivision"):
        pipe(np.zeros((9, 9, 3), np.uint8), tracks)
    assert pipe(np.ones((9, 9, 3), np.uint8), tracks)["out"].attributes["fussy"] == [1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("op: flip, in: frame, each: objcts", "did you mean 'objects'"),
        ("op: flip, in: frame, each: frame", "expected detections, a pyramid or a list, got image"),
        ("op: flip, in: frame, each: [objects]", "the name of one value"),
        ("op: flip, in: frame, each: {in: objects}", "under `of`"),
        ("op: flip, in: frame, each: {of: objects, margn: 1}", "did you mean 'margin'"),
        ("op: flip, in: frame, each: {of: objects, margin: -1}", "at least 0"),
        ("op: flip, in: frame, each: {of: objects, classes: [kar]}", "did you mean 'car'"),
        ("op: flip, in: frame, each: {of: objects, once_per_track: yes}", "put a track node"),
        ("op: motion, in: frame, each: objects", "without state"),
        ("op: track, in: objects, each: objects", "takes an image"),
        ("op: flip, in: frame, each: wrong", "cycle"),
    ],
)
def test_mistakes_are_found_before_the_first_frame(keys, message):
    yolox_model()
    (problem,) = problems(f"""
        inputs: {{frame: null}}
        nodes:
          objects: {{op: detect, in: frame, model: yolox.onnx}}
          wrong: {{{keys}}}
          view: {{op: draw, in: [frame, wrong]}}
        outputs: {{view: null}}
    """)
    assert (problem.location.line, message in str(problem)) == (4, True), problem
