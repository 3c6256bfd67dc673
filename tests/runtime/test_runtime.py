import gc
import itertools
import queue
import random
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import decode, json_lines, load, noise, pipeline, quadrants, write_image, write_video

import vxpipe as vx


def running_threads():
    return [t for t in threading.enumerate() if t.name in ("vxpipe-worker", "vxpipe-reader")]


@pytest.fixture(autouse=True)
def _no_thread_is_left():
    yield
    assert not running_threads()


@pytest.fixture
def jitter():
    delays = random.Random(0)

    @vx.op
    def jitter(value: int, *, fail_at: int = -1) -> int:
        time.sleep(delays.random() / 300)
        if value == fail_at:
            raise ZeroDivisionError("on purpose")
        return value

    return jitter


@pytest.fixture
def history():
    @vx.op
    class History:
        closed = 0

        def __init__(self):
            self.seen = []

        def __call__(self, value) -> list:
            self.seen.append(value)
            return self.seen

        def close(self):
            type(self).closed += 1

    return History


@pytest.mark.parametrize("workers", [1, 2, 8])
def test_results_and_stateful_nodes_keep_frame_order(jitter, history, workers):
    results = list(pipeline(lambda x: history(jitter(x)), int, workers=workers).stream(range(60)))
    assert [result["out"] for result in results] == [list(range(n + 1)) for n in range(60)]
    assert history.kernel.closed == 1


def test_frames_really_are_computed_together():
    together = threading.Barrier(3, timeout=20)
    meet = vx.op("meet")(lambda value: together.wait())
    assert sorted(r["out"] for r in pipeline(meet, int, workers=3).stream(range(3))) == [0, 1, 2]


def test_state_is_kept_for_each_stream(history):
    sources = [write_video("a.mp4", 2), write_video("b.mp4", 3)]
    assert [len(r["out"]) for r in pipeline(history).stream(sources)] == [1, 2, 1, 2, 3]
    with pipeline(history, int) as pipe:
        pipe(1, stream="a"), pipe(2, stream="b")
        result = pipe(3, stream="a")
        assert (result["out"], result.source, result.frame, result.time) == ([1, 3], "a", 1, 1 / 30)
        pipe.reset("a")
        assert pipe(4, stream="a", time=9)["out"] == [4]
    assert history.kernel.closed == 5


def test_calls_from_many_threads(jitter, history):
    pipe = pipeline(lambda x: history(jitter(x)), int)
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(pipe, range(60)))
    assert sorted(result.frame for result in results) == list(range(60))
    assert all(len(result["out"]) == result.frame + 1 for result in results)


def test_a_slow_consumer_holds_the_source_back():
    drawn = []
    source = (drawn.append(index) or index for index in range(40))
    for result in pipeline(kind=int, workers=2).stream(source):
        time.sleep(0.002)
        assert len(drawn) <= result.frame + 1 + 5


def test_frames_are_freed_without_the_garbage_collector():
    alive = []

    @vx.op
    def watch(image: vx.Image) -> int:
        alive.append(weakref.ref(image))
        return sum(reference() is not None for reference in alive)

    gc.disable()
    try:
        results = pipeline(watch, workers=2).stream(write_video("a.mp4", 60))
        assert max(result["out"] for result in results) <= 5
    finally:
        gc.enable()


def test_a_result_does_not_wait_for_the_next_input():
    requests = queue.Queue()
    requests.put(0)
    for result in pipeline(kind=int).stream(iter(lambda: requests.get(timeout=20), 5)):
        requests.put(result["out"] + 1)
    assert result.frame == 4


def test_an_error_comes_after_every_earlier_result(jitter, history):
    pipe = pipeline(lambda x: history(jitter(x, fail_at=20)), int, workers=4)
    results = pipe.stream(itertools.count())
    assert [next(results).frame for _ in range(20)] == list(range(20))
    with pytest.raises(
        vx.NodeError, match=r"node 'jitter' failed on frame 20.*on purpose"
    ) as raised:
        next(results)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)
    assert history.kernel.closed == 1
    with pytest.raises(vx.NodeError):
        pipe(20)
    assert pipe(1)["out"] == [1]


def test_an_iterables_own_exception_is_the_callers():
    with pytest.raises(ZeroDivisionError):
        list(pipeline(kind=int).stream(1 // n for n in (1, 0)))


def test_files_are_complete_after_an_error():
    @vx.op
    def fussy(image: vx.Image) -> int:
        return 1 // (image.height - 32)

    pipe = load(
        "inputs: frame\nnodes: {n: {op: fussy, in: frame}}\noutputs: {n: a.jsonl, frame: null}"
    )
    with pytest.raises(vx.NodeError):
        pipe.run([*noise(7), quadrants()], outputs={"n": "a.jsonl", "frame": "a.mp4"})
    assert len(json_lines("a.jsonl")) == len(decode("a.mp4")) == 7


def test_leaving_the_loop_stops_everything(jitter, history):
    for _ in pipeline(lambda x: history(jitter(x)), int, workers=4).stream(itertools.count()):
        break
    assert history.kernel.closed == 1


def test_the_garbage_collector_may_close_an_iterator_from_a_worker():
    holders, collected = [], threading.Event()

    @vx.op
    def collect(value: int) -> int:
        if value == 1:
            dropped.wait(20)
            gc.collect()
            collected.set()
        return value

    dropped = threading.Event()
    gc.disable()
    try:
        holders += [holders, pipeline(collect, int, workers=1).stream(itertools.count())]
        next(holders[1])
        del holders
        dropped.set()
        assert collected.wait(20)
    finally:
        gc.enable()
    for thread in running_threads():
        thread.join(20)


def test_closing_stops_an_iterator_that_is_still_held():
    with pipeline(kind=int) as pipe:
        results = pipe.stream(itertools.count())
        next(results)
    with pytest.raises(vx.Error, match="closed"):
        next(results)


def test_a_program_can_end_with_an_iterator_still_held():
    code = (
        "import vxpipe as vx; g = vx.Graph(); g.output('t', vx.ops.image_to_tensor(g.input('f')));"
        f"held = vx.compile(g).stream('{write_video('a.mp4', 99)}'); print(next(held).frame)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, "0\n", "")


def test_results_are_the_callers_to_keep_and_change():
    video = write_video("a.mp4", noise(20))
    untouched = [result["out"].numpy("rgb") for result in pipeline().stream(video)]
    for result, expected in zip(pipeline().stream(video), untouched, strict=True):
        np.testing.assert_array_equal(result["out"].numpy("rgb"), expected)
        result["out"].planes[0][...] = 0
    constant = load("nodes: {c: {op: constant, value: [1]}}\noutputs: c")
    constant()["c"].numpy()[0] = 9
    assert constant()["c"].numpy()[0] == 1


def test_every_picture_may_have_its_own_size():
    for index in range(80):
        write_image(f"in/{index}.png", quadrants(8 + index, 8))
    widths = [r["out"].shape[3] for r in pipeline(vx.ops.image_to_tensor).stream("in")]
    assert widths == list(range(8, 88))


def test_only_what_the_outputs_need_is_computed():
    vx.op("boom")(lambda frame: 1 / 0)
    pipe = load("""
        inputs: frame
        nodes: {bad: {op: boom, in: frame}, good: {op: image_to_tensor, in: frame}}
        outputs: [bad]
    """)
    report = pipe.run(noise(9), outputs={"good": "a.npy"}, max_frames=4)
    assert (report.frames, list(report.node_seconds), len(np.load("a.npy"))) == (4, ["good"], 4)


def test_a_stateful_op_may_keep_a_frame_whose_buffer_the_caller_refills():
    @vx.op
    class Change:
        before = None

        def __call__(self, pixels: np.ndarray) -> int:
            before, self.before = self.before, pixels
            return 0 if before is None else int(pixels[0, 0] - before[0, 0])

    pipe, buffer = pipeline(Change), np.zeros((2, 2), np.uint8)
    pipe(buffer)
    buffer += 10
    assert pipe(buffer)["out"] == 10
