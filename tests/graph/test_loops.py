"""Delays, and nodes repeated over pyramids and lists."""

import numpy as np
import pytest
from support import (
    load,
    pipeline,
    write,
)

import vxpipe as vx

GREY = np.random.default_rng(0).integers(0, 256, (40, 60), np.uint8)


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


def test_lists_repeat_alike_on_data_and_in_a_graph():
    a, b = [1, 2], [10, 20]
    assert vx.ops.scalar_operation(a, b, each=a) == [11, 22]
    (inverted,) = pipeline(lambda items: vx.ops.not_(items, each=items), list)([GREY])["out"]
    np.testing.assert_array_equal(inverted, 255 - GREY)
    buffer = GREY.copy()
    _, kept = pipeline(lambda frame: vx.ops.object_array(1, frame))(buffer)["out"]
    buffer[...] = 0
    np.testing.assert_array_equal(kept, GREY)
