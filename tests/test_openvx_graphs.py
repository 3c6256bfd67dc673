"""The vision functions in graphs: verify, real frames, and OpenVX's semantics."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from support import (
    ROOT,
    cli,
    decode,
    iou,
    json_lines,
    load,
    means_model,
    photo,
    pipeline,
    write,
    write_image,
    write_video,
    yolox_model,
)

import vxpipe as vx
from vxpipe.inference.session import Session

GREY = np.random.default_rng(0).integers(0, 256, (40, 60), np.uint8)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("op: gaussian3x3, in: frame", "{op: color_convert, in: ..., to: u8}"),
        ("op: box3x3, in: slopes.output_x", "{op: convert_depth, in: ..., to: u8}"),
        ("op: magnitude, in: [grey, grey]", "an image in s16"),
        ("op: add, in: [grey, half]", "64x32 in in1 and 32x16 in in2"),
        ("op: add, in: [grey, slopes.output_x], to: u8", "as an input is s16"),
        ("op: max, in: [grey, slopes.output_x]", "one format"),
        ("op: convolve, in: [grey, two_by_three]", "odd sides"),
        ("op: hough_lines_p, in: grey, rho: 500", "within the size"),
        ("op: convolve, in: [grey, [[1, 2, 1]]]", "op: constant"),
        ("op: warp_affine, in: [grey, two_by_three]", "inverted and transposed"),
        ("op: remap, in: [grey, two_by_three]", "[height, width, 2]"),
        ("op: table_lookup, in: [grey, two_by_three]", "a list of levels"),
        ("op: threshold, in: grey, value: 3, lower: 2", "some of each"),
        ("op: channel_extract, in: frame, channel: u", "to: yuv4"),
        ("op: channel_combine, in: [grey, grey, grey], to: nv12", "32x16 for nv12"),
        ("op: match_template, in: [half, grey]", "a template that fits"),
        ("op: laplacian_reconstruct, in: [levels, half]", "in s16"),
        ("op: optical_flow_pyr_lk, in: [grey, levels, two_by_three]", "expected pyramid"),
        ("op: tensor_add, in: [two_by_three, two_by_three]", "give a constant a `dtype`"),
        ("op: select, in: [fractions, grey, grey]", "a single value"),
        ("op: array_item, in: levels, index: 4", "one of 4 items"),
        ("op: not, in: grey, each: levels", "name it under `in` too"),
        ("op: magnitude, in: [levels, levels], each: levels", "an image in s16"),
        ("op: delay, in: wrong", "a delay that has an `initial`"),
        ("op: delay, in: half, initial: grey", "like its `initial`, which is image u8 64x32"),
        ("op: delay, in: grey, initial: 0", "like its `initial`"),
        ("op: delay, in: grey, initial: gray", "did you mean 'grey'"),
        ("op: delay, initial: grey", "nothing feeds"),
        ("op: delay, in: grey, initial: grey, every: 2", "takes no `every`"),
    ],
)
def test_mistakes_are_found_before_the_first_frame(keys, message):
    write_image("a.png")
    with pytest.raises(vx.GraphError) as raised:
        load(f"""
            inputs: {{frame: a.png}}
            nodes:
              wrong: {{{keys}}}
              grey: {{op: color_convert, in: frame, to: u8}}
              half: {{op: half_scale_gaussian, in: grey}}
              slopes: {{op: sobel3x3, in: grey}}
              levels: {{op: gaussian_pyramid, in: grey}}
              two_by_three: {{op: constant, value: [[1, 0, 0], [0, 1, 0]]}}
              fractions: {{op: constant, value: [[0.5, 0, 0.5]]}}
            outputs: {{grey: null}}
        """).run()
    (problem,) = raised.value.problems
    assert (problem.location.line, message in str(problem)) == (3, True), problem


@pytest.mark.parametrize("space", ["ITU601", "ITU709"])
@pytest.mark.parametrize("full", [False, True])
def test_a_videos_tags_win(space, full):
    colours = np.uint8([[0, 0, 0], [255, 255, 255], [200, 30, 30]])
    video = write_video(
        "a.mp4", [colours.repeat(16, axis=0)[None].repeat(16, axis=0)], space=space, full=full
    )
    for to, expected in {"rgb": colours, "u8": [0, 255, 81 if space == "ITU601" else 66]}.items():
        (result,) = pipeline(lambda frame, to=to: vx.ops.color_convert(frame, to=to)).stream(video)
        np.testing.assert_allclose(result["out"].numpy()[8, 8::16], expected, atol=3)


def lens():
    offsets = np.dstack(np.indices((150, 200))[::-1]) - [99.5, 74.5]
    return (
        offsets * (1.1 + 8e-6 * np.square(offsets).sum(axis=2, keepdims=True)) + [120, 90]
    ).astype(np.float32)


WARPS = {
    "scale_image": lambda image: vx.ops.scale_image(image, size=[333, 200]),
    "rotate": lambda image: vx.ops.rotate(vx.ops.rotate(image, degrees=180)),
    "turn": lambda image: vx.ops.rotate(image, degrees=90),
    "affine": lambda image: vx.ops.warp_affine(image, [[0.8, 0.3], [-0.3, 0.8], [60, -10]]),
    "perspective": lambda image: vx.ops.warp_perspective(
        image, [[1, 0.1, 1e-3], [0, 1, 5e-4], [5, 2, 1]]
    ),
    "remap": lambda image: vx.ops.flip(vx.ops.remap(vx.ops.pad(image, left=9), lens())),
    "pyramid": lambda image: vx.ops.array_item(
        vx.ops.gaussian_pyramid(vx.ops.color_convert(image, to="u8")), index=2
    ),
}


@pytest.mark.parametrize("warp", WARPS)
def test_results_behind_a_warp_are_in_source_pixels(warp):
    distances = np.indices((180, 240))[::-1] + 0.5 - np.reshape([170.3, 60.8], (2, 1, 1))
    spot = (255 * np.exp(-np.square(distances).sum(axis=0) / 72)).astype(np.uint8)
    graph = vx.Graph()
    warped = vx.ops.color_convert(WARPS[warp](graph.input("frame")), to="u8")
    graph.output("warped", warped)
    graph.output("blobs", vx.ops.connected_components(vx.ops.threshold(warped, value=60)))
    graph.output(
        "restored",
        vx.ops.tensor_to_image(vx.ops.image_to_tensor(warped, order="gray"), restore=True),
    )
    result = vx.compile(graph)(vx.Image.from_numpy(spot).convert("nv12"))
    weights, geometry = result["warped"].numpy().astype(float), result["warped"].geometry
    centre = (np.indices(weights.shape)[::-1] * weights).sum(axis=(1, 2)) / weights.sum() + 0.5
    np.testing.assert_allclose(geometry.to_source(centre), [170.3, 60.8], atol=0.3)
    np.testing.assert_allclose(geometry.from_source(geometry.to_source(centre)), centre, atol=1e-3)
    np.testing.assert_allclose(
        result["blobs"].boxes.reshape(2, 2).mean(axis=0), [170.3, 60.8], atol=2
    )
    assert np.abs(result["restored"].numpy() - spot.astype(int)).max() < (
        70 if warp == "pyramid" else 15
    )


def test_a_detector_behind_a_warp():
    model = yolox_model(objects=[((20, 10, 10, 8), 0, 0.9)])
    shifted = vx.ops.warp_affine(photo(), [[2, 0], [0, 2], [100.5, 50.5]], size=64)
    assert vx.ops.detect(shifted, model=model).boxes.tolist() == [[130, 62, 150, 78]]


def test_valid_regions():
    image = vx.Image.from_numpy(GREY, valid_region=(10, 0, 60, 40))
    blurred = vx.ops.gaussian3x3(image)
    assert blurred.valid_region == (11, 1, 59, 39)
    assert vx.ops.gaussian3x3(image, border="replicate").valid_region == (10, 0, 60, 40)
    assert vx.ops.add(image, vx.ops.convolve(GREY, [[1, 1, 1, 1, 1]])).valid_region == (
        10,
        0,
        58,
        40,
    )
    assert vx.ops.scale_image(blurred, size=[30, 20]).valid_region == (6, 1, 29, 19)
    assert vx.ops.flip(vx.ops.color_convert(blurred, to="rgb")).valid_region == (1, 1, 49, 39)
    assert vx.ops.crop(blurred, region=[5, 5, 30, 40]).valid_region == (6, 0, 25, 34)
    assert vx.ops.warp_affine(blurred, np.eye(3, 2)).valid_region == (0, 0, 60, 40)
    inside = blurred.numpy()[1:39, 11:59]
    assert vx.ops.histogram(blurred).numpy().sum() == inside.size
    assert vx.ops.mean_std_dev(blurred).mean == pytest.approx(inside.mean())
    x, y = vx.ops.min_max_loc(blurred).max_loc.numpy()[0]
    assert blurred.numpy()[y, x] == inside.max()
    assert vx.ops.fast_corners(image).numpy()[:, 0].min() == 13
    with pytest.raises(vx.Error, match="border: replicate"):
        vx.ops.mean_std_dev(vx.ops.box3x3(GREY[:2, :2]))


def test_a_region_of_interest_is_a_view():
    image = vx.Image.from_numpy(GREY.copy())
    part = image.roi((10, 20, 30, 40))
    with part.map("write") as view:
        view[...] = 7
    assert (image.numpy()[20:, 10:30] == 7).all()
    assert vx.ops.dilate3x3(part).numpy().max() == 7
    assert part.geometry.to_source([0, 0]).tolist() == [10, 20]
    with pytest.raises(vx.MapError, match="whole chroma samples"):
        image.convert("nv12").roi((1, 0, 9, 8))


def test_constants_from_yaml_and_files_survive_to_yaml():
    np.save("table.npy", np.arange(256, dtype=np.uint8)[::-1])
    pipe = load("""
        inputs: {frame: null}
        nodes:
          table: {op: constant, file: table.npy}
          inverted: {op: table_lookup, in: [frame, table]}
          back: {op: not, in: inverted}
          both: {op: and, in: {in1: back, in2: frame}}
          half: {op: constant, value: [128], dtype: q78}
          quarter: {op: tensor_multiply, in: [half, half]}
          counts: {op: histogram, in: both, num_bins: 2}
        outputs: {both: null, quarter: null, counts.distribution: null}
    """)
    result = load(vx.to_yaml(pipe.graph))(GREY)
    np.testing.assert_array_equal(result["both"], GREY)
    assert result.to_dict()["quarter"] == [64]
    assert result.to_dict()["counts.distribution"] == [(GREY < 128).sum(), (GREY >= 128).sum()]


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("", [5, 5, 6, 7]),
        ("frames: 2", [5, 5, 5, 6]),
        ("initial: -1, frames: 2", [-1, -1, 5, 6]),
        ("initial: n", [5, 5, 6, 7]),
    ],
)
def test_delays(keys, expected, workers):
    text = (
        f"inputs: {{n: {{kind: int}}}}\nnodes: {{old: {{op: delay, in: n, {keys}}}}}\noutputs: old"
    )
    pipe = load(vx.to_yaml(load(text).graph), workers=workers)
    for _ in range(2):
        assert [result["old"] for result in pipe.stream(range(5, 9))] == expected


@pytest.mark.parametrize("workers", [1, 4])
def test_loops_through_two_delays_per_stream(workers):
    graph = vx.Graph()
    graph.input("n", int)
    last, older = graph.delay(initial=1), graph.delay(initial=0)
    older.feed(last)
    last.feed(vx.ops.scalar_operation(last, older))
    graph.output("fibonacci", older)
    expected = [0, 1]
    while len(expected) < 80:
        expected.append(sum(expected[-2:]))
    for pipe in (vx.compile(graph, workers=workers), load(vx.to_yaml(graph), workers=workers)):
        assert [result["fibonacci"] for result in pipe.stream(range(80))] == expected
        assert [pipe(0, stream=name)["fibonacci"] for name in "aaabab"] == [0, 1, 1, 0, 2, 1]
    with pytest.raises(vx.Error, match="waits to be fed"):
        last.feed(older)


def test_a_delay_keeps_its_own_copy_and_starts_again_at_a_new_size():
    pipe, buffer = (
        pipeline(lambda frame: vx.ops.abs_diff(frame, vx.ops.delay(frame))),
        np.zeros((4, 4), np.uint8),
    )
    changes = []
    for level, side in [(10, 4), (30, 4), (35, 4), (90, 2), (99, 2)]:
        buffer[...] = level
        changes.append(pipe(buffer[:side])["out"].numpy().max())
    assert changes == [0, 20, 5, 0, 9]


def test_a_loop_inside_a_gated_pipeline():
    write(
        "sum.yaml",
        """
        inputs: {n: null}
        nodes:
          before: {op: delay, in: total, initial: 0}
          total: {op: scalar_operation, in: [before, n]}
        outputs: [total]
    """,
    )
    pipe = load(
        "{inputs: {n: {kind: int}}, nodes: {s: {op: ./sum.yaml, in: n, every: 2}}, outputs: [s]}"
    )
    assert [result["s"] for result in pipe.stream(range(7))] == [0, 0, 2, 2, 6, 6, 12]


def test_replication_is_the_op_on_each_item():
    def build(image):
        levels = vx.ops.gaussian_pyramid(image, levels=3)
        slopes = vx.ops.sobel3x3(levels, each=levels)
        pair = vx.ops.object_array(image, vx.ops.not_(image))
        return {
            "strength": vx.ops.magnitude(slopes.output_x, slopes.output_y, each=slopes.output_x),
            "shifted": vx.ops.convolve(levels, np.array([[1, 0, 0]]), each=levels),
            "means": vx.ops.mean_std_dev(pair, each=pair).mean,
        }

    graph = vx.Graph()
    for name, value in build(graph.input("frame")).items():
        graph.output(name, value)
    pipe = vx.compile(graph)
    assert str(pipe.types["magnitude"]) == "pyramid s16, 3 levels"
    for result in (pipe(GREY), build(vx.Image.from_numpy(GREY))):
        assert result["means"] == pytest.approx([GREY.mean(), 255 - GREY.mean()])
        for k, level in enumerate(vx.ops.gaussian_pyramid(GREY, levels=3)):
            np.testing.assert_array_equal(
                result["strength"][k], vx.ops.magnitude(*vx.ops.sobel3x3(level))
            )
            np.testing.assert_array_equal(
                result["shifted"][k].numpy()[:, :-1], level.numpy()[:, 1:]
            )
            result["shifted"][k].numpy()[...] = 0  # the caller's own
    two, three = (vx.ops.gaussian_pyramid(GREY, levels=count) for count in (2, 3))
    with pytest.raises(vx.Error, match="one length, got 2 and 3"):
        vx.ops.add(two, three, each=two)


TUNABLE = """
    params: {level: 100, k: 1}
    inputs: {frame: null}
    nodes:
      mask: {op: threshold, in: frame, value: $level}
      stats: {op: mean_std_dev, in: mask}
      before: {op: delay, in: stats.mean, initial: -1}
      top: {op: classify, in: frame, model: means.onnx, scale: 1, k: $k}
    outputs: [stats.mean, before, top]
"""
FLAT = np.full((4, 4), 120, np.uint8)


def test_parameters_change_without_losing_models_or_state(monkeypatch):
    means_model()
    pipe = load(TUNABLE)
    assert pipe(FLAT)["stats.mean"] == 255
    monkeypatch.setattr(Session, "__init__", lambda *_: pytest.fail("the model was loaded again"))
    pipe.set({"mask.false_value": 9}, level=130)
    pipe.set(k=2)
    result = pipe(FLAT)
    assert (result["stats.mean"], result["before"], len(result["top"]), result.frame) == (
        9,
        255,
        2,
        1,
    )
    for wrong, message in [
        ({"level": "high", "k": 3}, "whole number"),
        ({"levl": 3}, "did you mean 'level'"),
        ({"msk.value": 3}, "did you mean 'mask'"),
        ({"mask.valu": 3}, "did you mean 'value'"),
    ]:
        with pytest.raises(vx.Error, match=message):
            pipe.set(wrong)
    assert len(pipe(FLAT)["top"]) == 2
    assert "value: 130" in vx.to_yaml(pipe.graph)


def test_parameters_change_in_a_running_stream_and_restart_only_their_node():
    means_model()
    pipe, means = load(TUNABLE, workers=2), []
    for result in pipe.stream([FLAT] * 30):
        assert result["before"] == (means or [-1])[-1]
        means.append(result["stats.mean"])
        if result.frame == 9:
            pipe.set(level=130)
    assert means == sorted(means, reverse=True)
    assert (means[9], means[15]) == (255, 0)
    assert [pipe(FLAT)["before"] for _ in range(2)] == [-1, 0]
    pipe.set({"before.frames": 2})
    assert [pipe(FLAT)["before"] for _ in range(3)] == [-1, -1, 0]


@pytest.mark.parametrize("workers", [1, 3])
def test_callbacks_see_a_nodes_outputs_and_can_abandon_a_frame(workers):
    means_model()
    pipe, seen = load(TUNABLE, workers=workers), []

    def check(result):
        seen.append((result.frame, sorted(result)))
        if result["stats.mean"] == 0:
            raise vx.Abandon

    pipe.on("stats", check)
    frames = [FLAT, FLAT // 2, FLAT]
    assert [result.frame for result in pipe.stream(frames)] == [0, 2]
    assert sorted(seen) == [(n, ["stats.mean", "stats.stddev"]) for n in range(3)]
    report = pipe.run(frames, outputs={"top": "top.jsonl"})
    assert (report.frames, report.abandoned, len(json_lines("top.jsonl"))) == (2, 1, 2)
    with pytest.raises(vx.Abandon):
        pipe(frames[1])
    pipe.on("mask", lambda result: result["mask"].numpy().fill(0))
    with pytest.raises(vx.NodeError, match="read-only"):
        pipe(FLAT)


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


@pytest.mark.parametrize(
    "framing",
    [
        "crop, region: [2, 2, 20, 20]",
        "crop, region: [3, 2, 20, 20]",
        "flip",
        "rotate",
        "pad, left: 3",
        "resize, factor: 2",
    ],
)
def test_verify_knows_a_video_frame_is_still_colour_after_framing(framing):
    write_video("a.mp4", 1)
    nodes = f"part: {{in: frame, op: {framing}}}, blur: {{op: box3x3, in: part}}"
    with pytest.raises(vx.GraphError, match="to: u8"):
        load(f"inputs: {{frame: a.mp4}}\nnodes: {{{nodes}}}\noutputs: blur").run()


def test_a_fixed_image_is_an_operand_on_either_side_and_is_not_shared():
    frame, mask = np.zeros((200, 200), np.uint8), np.full((50, 50), 255, np.uint8)
    frame[100:140, 100:140] = 255
    for fixed in (vx.ops.uniform_image(size=50, value=255), mask):
        pipe = pipeline(
            lambda f, fixed=fixed: vx.ops.connected_components(
                vx.ops.and_(fixed, vx.ops.scale_image(f, size=50))
            )
        )
        np.asarray(fixed)[...] = 0
        assert pipe(frame)["out"].boxes.tolist() == [[100, 100, 140, 140]]


def test_a_uniform_column_is_read_rightly():
    pipe = pipeline(lambda frame: vx.ops.add(frame, vx.ops.uniform_image(frame, value=9)))
    assert (pipe(np.zeros((6, 1), np.uint8))["out"].numpy() == 9).all()


def test_grey_is_tagged_full_and_locations_are_written_in_source_pixels():
    frame = vx.Image.from_numpy(GREY // 2).convert("iyuv", color_range="limited")
    grey, flat = vx.ops.color_convert(frame, to="u8"), np.full((20, 30), 128, np.uint8)
    again = vx.ops.channel_combine(grey, flat, flat, to="iyuv").numpy("rgb")[..., 0]
    np.testing.assert_allclose(again, GREY // 2, atol=1)
    scores = vx.ops.match_template(vx.ops.crop(GREY, region=[20, 10, 60, 40]), GREY[20:25, 30:37])
    assert vx.ops.min_max_loc(scores).min_loc.to_list() == [[33, 22]]


def test_a_loop_does_not_wear_its_valid_region_away():
    graph = vx.Graph()
    frame = graph.input("frame")
    before = graph.delay(initial=frame)
    blend = vx.ops.weighted_average(frame, vx.ops.gaussian3x3(before))
    before.feed(blend)
    graph.output("blend", blend)
    assert {r["blend"].valid_region for r in vx.compile(graph).stream([GREY] * 30)} == {
        (1, 1, 59, 39)
    }


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize("node", ["step", "total"])
def test_an_abandoned_frame_ages_no_delay(node, workers):
    def drop_every_third(result):
        if result.frame % 3 == 2:
            raise vx.Abandon

    pipe = load(
        """
        inputs: {n: {kind: int}}
        nodes:
          last: {op: delay, in: n}
          step: {op: scalar_operation, in: [n, last], operation: subtract}
          before: {op: delay, in: total, initial: 0}
          total: {op: scalar_operation, in: [before, step]}
        outputs: total
        """,
        workers=workers,
    )
    pipe.on(node, drop_every_third)
    assert [r["total"] for r in pipe.stream(range(60))] == [n for n in range(60) if n % 3 != 2]


def test_set_applies_what_it_accepts():
    @vx.op
    class Entry:
        def __init__(self, *, table):
            self.table = table

        def __call__(self, n: int) -> float:
            return float(self.table[n])

    pipe = load("""
        params: {table: [0, 1], sink: a.jsonl}
        inputs: {n: {kind: int}}
        nodes: {entry: {op: Entry, in: n, table: $table}}
        outputs: {entry: $sink}
    """)
    table = np.zeros(2000)
    for value in (3, 5):
        table[1000] = value
        pipe.set({"entry.table": table})
        table[1000] = -1
        assert pipe(1000)["entry"] == value
    pipe.set(table=[0, 1])
    assert pipe(1)["entry"] == 1
    with pytest.raises(vx.Error, match="a source, a sink"):
        pipe.set(sink="b.jsonl")


def test_lists_repeat_alike_on_data_and_in_a_graph():
    a, b = [1, 2], [10, 20]
    assert vx.ops.scalar_operation(a, b, each=a) == [11, 22]
    (inverted,) = pipeline(lambda items: vx.ops.not_(items, each=items), list)([GREY])["out"]
    np.testing.assert_array_equal(inverted, 255 - GREY)
    buffer = GREY.copy()
    _, kept = pipeline(lambda frame: vx.ops.object_array(1, frame))(buffer)["out"]
    buffer[...] = 0
    np.testing.assert_array_equal(kept, GREY)
