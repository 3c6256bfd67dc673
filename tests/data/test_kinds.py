"""Result types of a plugin's own, through public names only."""

import csv
import json
from collections import UserDict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
from servers import web_server
from support import cli, load, pipeline, problems, write, write_image

import vxpipe as vx

PLUGIN = """
    from dataclasses import dataclass

    import numpy as np
    import vxpipe as vx

    @vx.kind
    @dataclass(frozen=True)
    class Spot:
        x: int
        y: int
        level: float

        def draw(self, painter):
            painter.dots([[self.x, self.y]], (255, 0, 0), radius=4)

    @vx.op
    def brightest(image: vx.Image) -> Spot:
        grey = image.numpy("u8")
        y, x = np.unravel_index(grey.argmax(), grey.shape)
        return Spot(x, y, grey.max() / 255)

    @vx.op
    def glare(spot: Spot) -> vx.Events:
        return vx.Events([{"label": "glare", "x": spot.x}] if spot.level > 0.5 else [])
"""
HEAD = "plugins: [spots.py]\ninputs: [frame]\n"


@pytest.fixture
def spots():
    write("spots.py", PLUGIN)


def lit(x=10, y=20, level=255):
    pixels = np.zeros((48, 64, 3), np.uint8)
    pixels[y, x] = level
    return pixels


def table(name):
    with open(name, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def written(value):
    """The header and rows of one value in CSV, from the column after `output`."""
    pipeline(kind=type(value)).run([value], outputs={"out": "out.csv"})
    return [row[4:] for row in table("out.csv")]


def painted(paint, image=None):
    @vx.kind(override=True)
    class Sketch:
        def draw(self, painter):
            paint(painter)

    return vx.ops.draw(np.zeros((96, 128, 3), np.uint8) if image is None else image, Sketch())


def test_a_dataclass_gives_json_and_columns_of_its_own(spots):
    pipe = load(HEAD + "nodes: {spot: {op: brightest, in: frame}}\noutputs: [spot]")
    pipe.run([lit(), lit(3, 4, 51)], outputs={"spot": ["out.csv", "out.jsonl"]})
    header, *rows = table("out.csv")
    assert header == ["source", "frame", "time", "output", "x", "y", "level", "value"]
    assert [row[3:] for row in rows] == [
        ["spot", "10", "20", "1.0", ""],
        ["spot", "3", "4", "0.2", ""],
    ]
    lines = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert next(lines)["spot"] == {"x": 10, "y": 20, "level": 1}


def test_kinds_that_share_a_table_fill_each_others_columns(spots):
    load(f"""{HEAD}nodes: {{spot: {{op: brightest, in: frame}}, alert: {{op: glare, in: spot}}}}
outputs: {{spot: out.csv, alert: out.csv}}""").run([lit(), lit(level=9)])
    header, *rows = table("out.csv")
    cells = [dict(zip(header, row, strict=True)) for row in rows]
    assert [(one["output"], one["label"], one["x"], one["value"]) for one in cells] == [
        ("spot", "", "10", ""),
        ("alert", "glare", "10", ""),
        ("spot", "", "10", ""),
    ]


def test_rows_lose_nothing_and_overwrite_nothing():
    @vx.kind(columns=["word", "time", "a,b", "ok"])
    class Words:
        def to_rows(self):
            yield {"word": "=1+1", "time": 7, "a,b": np.arange(2), "ok": True, "more": np.nan}
            yield "bare"

    assert written(Words()) == [
        ["word", "a,b", "ok", "value"],
        ["'=1+1", "[0, 1]", "true", '{"time": 7, "more": null}'],
        ["", "", "", "bare"],
    ]
    assert table("out.csv")[1][2] == "0.0"


def test_to_json_replaces_the_fields_and_is_asked_for_where_they_will_not_do():
    @vx.kind
    @dataclass
    class Shot:
        picture: vx.Image
        track_id: int

    class Described(Shot):
        def to_json(self):
            return {"track_id": np.int64(self.track_id)}

    picture = vx.Image.from_numpy(lit())
    assert pipeline(kind=Shot)(Described(picture, 3)).to_dict()["out"] == {"track_id": 3}
    with pytest.raises(vx.Error, match=r"got Image\n.*to_json"):
        pipeline(kind=Shot)(Shot(picture, 3)).to_dict()


def test_a_kind_without_json_is_left_out_of_records():
    @vx.kind(json=False)
    class Cloud: ...

    assert "out" not in pipeline(kind=Cloud)(Cloud()).to_dict()
    with pytest.raises(vx.Error, match="JSON lines can hold, got cloud"):
        pipeline(kind=Cloud).run([Cloud()], outputs={"out": "out.jsonl"})


def test_its_name_is_in_messages_and_files(spots):
    (problem,) = problems(HEAD + "nodes: {alert: {op: glare, in: frame}}\noutputs: [alert]")
    assert "expected spot, got image" in problem.message
    text = "plugins: [spots.py]\ninputs: {spot: {kind: %s}}\noutputs: [spot]"
    assert problems(text % "spto")[0].fix == "did you mean 'spot'?"

    graph = vx.Graph()
    graph.output("out", graph.input("spot", type(vx.ops.brightest(lit()))))
    assert "kind: spot" in vx.to_yaml(graph)
    assert vx.from_json(vx.to_json(graph)).inputs["spot"].kind is graph.inputs["spot"].kind
    cli("check", write("fresh.yaml", vx.to_yaml(graph)))


def test_a_plugin_takes_a_built_ins_name_but_not_another_plugins():
    @vx.kind
    class Lines: ...

    assert load("inputs: {a: {kind: lines}}\noutputs: [a]").graph.inputs["a"].kind is Lines
    assert "kind: any" in vx.to_yaml(pipeline(kind=vx.Lines).graph)
    with pytest.raises(vx.Error, match=r"already registered.*\n.*@vx.kind\(override=True"):
        vx.kind("lines")(type("Other", (), {}))


def test_mistakes_in_a_declaration_come_with_the_fix():
    for options, members, words in [
        ({}, {"draw": lambda self: None}, r"draw\(self, painter\)"),
        ({}, {"empty": lambda self: True}, "a classmethod"),
        ({"held": False}, {}, "subclass vx.Events"),
        ({"columns": "xy"}, {}, "a list of names"),
    ]:
        with pytest.raises(vx.Error, match=words):
            vx.kind(**options)(type("Wrong", (), members))
    with pytest.raises(vx.Error, match=r"use @vx\.op"):
        vx.kind(lambda: None)
    with pytest.raises(vx.Error, match="a dict for each event"):
        vx.Events({"label": "fire"})


def test_fields_may_have_the_names_of_methods():
    @vx.kind
    @dataclass
    class Bay:
        empty: bool = True
        shared: bool = False

    assert written(Bay()) == [["empty", "shared", "value"], ["true", "false", ""]]


def test_methods_of_a_class_that_is_not_declared_are_not_called():
    class Table(UserDict):
        def to_json(self):
            return "in a form of its own"

    assert pipeline(kind=Table)(Table(a=1)).to_dict()["out"] == {"a": 1}


@pytest.mark.parametrize("slots", [False, True])
def test_arrays_in_fields_are_read_only_to_ops_and_writable_to_the_caller(slots):
    @vx.kind
    @dataclass(frozen=True, slots=slots)
    class Trail:
        points: np.ndarray
        picture: vx.Image

    @vx.op
    def look(trail: Trail) -> Trail:
        assert np.shares_memory(trail.points, given.points)
        assert not trail.points.flags.writeable
        assert not trail.picture.numpy().flags.writeable
        return trail

    given = Trail(np.ones(3), vx.Image.from_numpy(lit()))
    result = pipeline(look, Trail)(given)["out"]
    result.points[:] = result.picture.numpy()[:] = 7
    assert (given.points.tolist(), given.picture.numpy().sum()) == ([1, 1, 1], 3 * 255)


def test_what_a_stateful_op_returns_is_copied_to_any_depth():
    @vx.kind
    @dataclass
    class History:
        seen: list = field(default_factory=list)

    @vx.op
    class Remember:
        def __init__(self):
            self.history = History()

        def __call__(self, number: int) -> History:
            self.history.seen.append(number)
            return self.history

    pipe = pipeline(Remember, int)
    assert [result["out"].seen for result in (pipe(1), pipe(2))] == [[1], [1, 2]]


def test_a_gate_gives_the_empty_value_until_its_node_runs_and_then_holds():
    @vx.kind
    @dataclass
    class Reading:
        text: str

        @classmethod
        def empty(cls):
            return cls("nothing yet")

    @vx.op
    def read(wanted: bool) -> Reading:
        return Reading("read")

    pipe = pipeline(lambda wanted: read(wanted, when=wanted), bool)
    results = [pipe(wanted) for wanted in (False, True, False)]
    assert [one["out"].text for one in results] == ["nothing yet", "read", "read"]
    assert [one.held for one in results] == [("out",), (), ("out",)]


@pytest.mark.parametrize(("on_spot", "on_alert"), [("", ", every: 3"), (", every: 3", "")])
def test_events_are_not_repeated_behind_a_gate_or_after_one(spots, on_spot, on_alert):
    pipe = load(f"""{HEAD}nodes:
  spot: {{op: brightest, in: frame{on_spot}}}
  alert: {{op: glare, in: spot{on_alert}}}
outputs: [alert]""")
    results = [pipe(lit()) for _ in range(5)]
    assert [len(result["alert"]) for result in results] == [1, 0, 0, 1, 0]
    assert not any(result.held for result in results)


def test_a_stateful_op_may_raise_events_while_its_inputs_are_held():
    @vx.kind(columns=["overdue"])
    class Alarms(vx.Events): ...

    @vx.op
    class Watchdog:
        def __call__(self, number: int, *, held: bool) -> Alarms:
            return Alarms([{"overdue": number}] * held)

    same = vx.op("same")(lambda number: number)
    pipe = pipeline(lambda number: Watchdog(same(number, every=2)), int)
    pipe.run([5, 6, 7, 8], outputs={"out": "out.csv"})
    assert [(row[1], *row[4:]) for row in table("out.csv")] == [
        ("frame", "overdue", "value", "held"),
        ("1", "5", "", "false"),
        ("3", "7", "", "false"),
    ]


def test_messages_are_sent_only_on_frames_with_an_event(spots):
    bodies = []

    def keep(request):
        bodies.append(json.loads(request.rfile.read(int(request.headers["Content-Length"]))))
        request.send_response(204)
        request.end_headers()

    with web_server(keep) as url:
        load(f"""{HEAD}nodes: {{spot: {{op: brightest, in: frame}}, alert: {{op: glare, in: spot}}}}
outputs: {{alert: "{url}/in", spot: "{url}/in"}}""").run([lit(level=9), lit(), lit(level=9)])
    assert [(body["frame"], body["alert"]) for body in bodies] == [
        (1, [{"label": "glare", "x": 10}])
    ]


def test_it_is_drawn_in_source_pixels_from_the_command_line(spots):
    write_image("lit.png", lit())
    text = """
        plugins: [spots.py]
        inputs: {frame: lit.png}
        nodes:
          spot: {op: brightest, in: frame}
          large: {op: resize, in: frame, size: [128, 96]}
          view: {op: draw, in: [large, spot]}
        outputs: {view: view.npy}
    """
    cli("run", write("spots.yaml", text))
    rows, columns = np.nonzero((np.load("view.npy").reshape(96, 128, 3) == (255, 0, 0)).all(axis=2))
    np.testing.assert_allclose([columns.mean() + 0.5, rows.mean() + 0.5], [20, 40], atol=0.5)


def test_it_is_drawn_where_a_cascade_attached_it(spots):
    load(HEAD + "outputs: [frame]")
    found = vx.Detections(boxes=[[0, 0, 64, 48]]).with_attribute("at", [vx.ops.brightest(lit())])
    assert vx.ops.draw(lit(), found, labels=False).numpy()[21, 11].tolist() == [255, 0, 0]


def test_a_kind_without_a_drawing_is_refused_by_verify():
    @vx.kind
    class Plain: ...

    @vx.op
    def plain(image: vx.Image) -> Plain: ...

    with pytest.raises(vx.GraphError, match=r"got plain(.|\n)*draw\(self, painter\)"):
        pipeline(lambda frame: vx.ops.draw(frame, plain(frame)))


def test_lower_layers_are_painted_first():
    def disc(name, color, layer):
        draw = lambda self, painter: painter.dots([[9, 9]], color, radius=5)  # noqa: E731
        return vx.kind(layer=layer)(type(name, (), {"draw": draw}))()

    drawn = vx.ops.draw(lit(), disc("Top", (0, 255, 0), 1), disc("Below", (0, 0, 255), -1))
    assert drawn.numpy()[9, 9].tolist() == [0, 255, 0]


RED = (255, 0, 0)
SQUARE = [[40, 30], [80, 30], [80, 60], [40, 60]]


@pytest.mark.parametrize(
    ("paint", "extent"),
    [
        (lambda p: p.boxes([[40, 30, 80, 60], [np.nan] * 4], RED), (40, 30, 80, 60)),
        (lambda p: p.line([[40, 30], [np.inf, 0], [80, 60]], list(RED)), (40, 30, 80, 60)),
        (lambda p: p.segments([SQUARE[:2], SQUARE[2:]], RED), (40, 30, 80, 60)),
        (lambda p: p.polygon(SQUARE, RED, fill=0.5), (40, 30, 80, 60)),
        (lambda p: p.dots([[50, 40]], RED, radius=10), (40, 30, 60, 50)),
        (lambda p: p.mask(np.ones((30, 40)), np.array(RED), at=(40, 30)), (40, 30, 80, 60)),
        (lambda p: p.arrow((40, 30), (0, 1000), RED), (35, 30, 45, 47)),
        (lambda p: p.map([[0, 0], [0, 1]]), (64, 48, 128, 96)),
    ],
)
def test_shapes_follow_a_flipped_image(paint, extent):
    mirrored = vx.ops.flip(np.zeros((96, 128, 3), np.uint8), axis="horizontal")
    pixels = painted(paint, mirrored).numpy()[:, ::-1].copy()
    pixels[:24] = 0  # the map's legend
    rows, columns = np.nonzero(pixels.max(axis=2) > 30)
    found = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    np.testing.assert_allclose(found, extent, atol=1.5)


def test_nothing_to_paint_paints_nothing():
    def paint(painter):
        for method in (painter.boxes, painter.line, painter.polygon, painter.dots, painter.bars):
            method([])
        painter.segments([])
        painter.arrow((9, 9), (0, 0))
        painter.label("lost", (np.nan, 0))

    assert not painted(paint).numpy().any()


@pytest.mark.parametrize(
    ("paint", "words"),
    [
        (lambda p: p.boxes([1, 2, 3, 4]), r"boxes: expected shape \(N, 4\)"),
        (lambda p: p.boxes([[1, 2, 3, 4]], labels=["a", "b"]), "one for each of 1 boxes"),
        (lambda p: p.boxes([[1, 2, 3, 4]], "red"), "color: expected"),
        (lambda p: p.line([1, 2]), r"points: expected shape \(N, 2\)"),
        (lambda p: p.dots([[1, 2]], "red"), "red, green and blue"),
        (lambda p: p.note("hot", (300, 0, 0)), "from 0 to 255"),
        (lambda p: p.map([1, 2]), "values: expected shape"),
    ],
)
def test_a_painter_says_what_it_expected(paint, words):
    with pytest.raises(vx.Error, match=words):
        painted(paint)


def test_an_attribute_is_added_to_a_twin():
    found = vx.Detections(boxes=[[0, 0, 4, 4], [1, 1, 5, 5]])
    rows = found.with_attribute("speed", np.array([1.5, 2])).to_list()
    assert [row["attributes"] for row in rows] == [{"speed": 1.5}, {"speed": 2}]
    assert found.attributes == {}
    with pytest.raises(vx.Mismatch, match="speed: expected one for each of 2 boxes, got 1"):
        found.with_attribute("speed", [1])


def test_concatenation_matches_classes_by_name_and_fills_what_a_part_lacks():
    masks = np.random.default_rng(0).random((3, 6, 8)) > 0.5
    pets = vx.Detections(
        boxes=[[0, 0, 1, 1]], class_ids=[1], names=["cat", "dog"], track_ids=[7], masks=masks[:1]
    )
    others = vx.Detections(
        boxes=[[0, 0, 2, 2], [0, 0, 3, 3]],
        class_ids=[0, 1],
        names=["fox", "cat"],
        masks=masks[1:],
        attributes={"age": [2, 3]},
        source_size=(8, 6),
    )
    both = vx.Detections.concatenate([vx.Detections(), pets, others])
    assert (both.names, both.class_ids.tolist()) == (("cat", "dog", "fox"), [1, 2, 0])
    assert (both.boxes[:, 2].tolist(), both.track_ids.tolist()) == ([1, 2, 3], [7, -1, -1])
    assert (both.attributes, both.source_size) == ({"age": [None, 2, 3]}, (8, 6))
    np.testing.assert_array_equal(both.masks, masks)
    assert len(vx.Detections.concatenate([])) == 0


@pytest.mark.parametrize(
    ("one", "other", "words"),
    [
        ({"names": ["cat"]}, {}, "a name for every class"),
        ({"keypoints": np.zeros((1, 5, 3))}, {}, "keypoints: .*got none"),
        ({"masks": np.ones((1, 2, 2), bool)}, {"masks": np.ones((1, 3, 3), bool)}, "masks: "),
        ({"source_size": (8, 6)}, {"source_size": (9, 6)}, "one frame"),
    ],
)
def test_parts_that_do_not_go_together_are_refused(one, other, words):
    with pytest.raises(vx.Mismatch, match=words):
        vx.Detections.concatenate(vx.Detections(boxes=[[0, 0, 1, 1]], **k) for k in (one, other))


@pytest.mark.parametrize(
    "nothing",
    [
        vx.Detections(),
        vx.Detections(boxes=[[900, 900, 910, 910]]),
        vx.Keypoints(np.zeros((0, 4))),
        vx.Lines(np.zeros((0, 4))),
    ],
    ids=["no rows", "out of sight", "keypoints", "lines"],
)
def test_nothing_to_draw_leaves_the_picture_as_it_is(nothing):
    frame = np.full((32, 32, 3), 90, np.uint8)
    assert (vx.ops.draw(frame, nothing).numpy("rgb") == frame).all()
