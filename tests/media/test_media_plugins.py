"""A plugin's sources and sinks get what the built-in ones have."""

import gzip
import json
import os
import shutil
import socket
import sqlite3
import sys
import threading
import traceback
import zipfile
from contextlib import closing, contextmanager
from pathlib import Path

import fsspec
import jsonschema
import numpy as np
import pytest
import yaml
from servers import HOST
from support import ROOT, cli, json_lines, load, pipeline, succeed, write, write_image

import vxpipe as vx
from vxpipe.formats.schema import pipeline_schema

JOB = """
    plugins: [media_plugin.py]
    inputs: {{frame: {source}}}
    nodes: {{level: {{op: level, in: frame}}}}
    outputs: {{level: {sink}}}
"""
SECRET_URL = "acme://ann:hunter2@host:9/hooks/T0KEN-T0KEN?key=s3cr3t-s3cr3t"
SECRETS = ("hunter2", "T0KEN", "s3cr3t")


@pytest.fixture(autouse=True)
def _plugin(_isolated):
    shutil.copy(ROOT / "tests/media_plugin.py", ".")


def job(source='"ramp://a"', sink="null"):
    return JOB.format(source=source, sink=sink)


@pytest.fixture
def pipe():
    with load(job()) as loaded:
        yield loaded


def unzipped(name):
    return [
        json.loads(line)["level"] for line in gzip.decompress(Path(name).read_bytes()).splitlines()
    ]


def refusal(text):
    with pytest.raises(vx.GraphError) as raised:
        load(text).run()
    (problem,) = raised.value.problems
    return problem


def fed(pipe, greys, outputs):
    with vx.Feed("cam", overload="block") as feed:
        for time, grey in enumerate(greys):
            feed.push(np.full((4, 6), grey, np.uint8), time)
    return pipe.run(feed, outputs=outputs)


@contextmanager
def serving(*conversations):
    """Each function is given one connection, in turn."""

    def serve():
        for converse in conversations:
            with listener.accept()[0] as connection:
                converse(connection)

    with socket.create_server((HOST, 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"{HOST}:{listener.getsockname()[1]}"


def test_a_file_names_its_own_source_and_sink():
    text = job('{uri: "ramp://me:pw@a/b", frames: 40, label: 007}', '"out/{stem}.JSONL.gz"')
    report = load(text).run()
    assert report.files == {"out/a_b.JSONL.gz": 1}
    assert unzipped("out/a_b.JSONL.gz") == list(range(3, 43))  # 007 was read as text


def test_frames_keep_their_times_or_get_some(pipe):
    timed = pipe.stream(write("a.levels", "0.5 7\n2 9"))
    assert [(r.source, r.time, r["level"]) for r in timed] == [
        ("a.levels", 0.5, 7),
        ("a.levels", 2, 9),
    ]
    assert [r.time for r in pipe.stream()] == [0, 1 / 30, 2 / 30]
    capped = pipe.stream({"uri": "ramp://a", "frames": 7, "fps": 10, "name": "slow"})
    assert [(r.source, r.frame) for r in capped] == [("slow", 0), ("slow", 3), ("slow", 6)]


def test_its_files_are_found_among_others_and_each_gets_its_own_options(pipe):
    write("in/2.levels", "0 5"), write("in/10.LEVELS", "0 6"), write("in/notes.txt", "")
    write_image("in/3.png", np.full((4, 6), 9, np.uint8))
    results = pipe.stream({"uri": "in", "tone": "light", "color_range": "full"})
    assert [r["level"] for r in results] == [250, 9, 249]
    looped = pipe.stream({"uri": "in/2.levels", "loop": True}, max_frames=3)
    assert [r["level"] for r in looped] == [5, 5, 5]


def test_object_storage(pipe, tmp_path):
    store, root = fsspec.filesystem("memory"), f"memory://{tmp_path.name}"
    store.pipe(f"{root}/in/a.levels", b"0 1\n1 2")
    pipe.run(f"{root}/in", outputs={"level": f"{root}/{{stem}}.jsonl.gz"})
    store.get(f"{root}/a.jsonl.gz", "copy.gz")
    assert unzipped("copy.gz") == [1, 2]


def test_an_input_has_the_kind_of_its_source(pipe):
    with closing(sqlite3.connect("a.db")) as database:
        database.executescript("create table numbers (n); insert into numbers values (4), (8)")
    numbers = load("{plugins: media_plugin.py, inputs: {n: a.db}, outputs: {n: n.jsonl}}")
    vx.load(write("again.yaml", vx.to_yaml(numbers.graph))).run()
    assert [line["n"] for line in json_lines("n.jsonl")] == [4, 8]
    with pytest.raises(vx.Error, match="it takes image, and a source gives int"):
        pipe.run("a.db")


@pytest.mark.parametrize(
    ("source", "sink", "words"),
    [
        ('{uri: "ramp://a", frame: 2}', "null", "did you mean 'frames'?"),
        ('{uri: "ramp://a", frames: 0}', "null", "expected a whole number (at least 1), got 0"),
        ('{uri: "ramp://a", loop: true}', "null", "takes no option 'loop'"),
        ('"rampp://a"', "null", "did you mean 'ramp'?"),
        ('"bytes://me:pw@host"', "null", "bytes://host has no port\n  fix: add one"),
        ('"ramp://a"', "{uri: a.jsonl.gz, styel: a}", "did you mean 'style'?"),
        ('"ramp://a"', '"acked://host"', "the option 'tag' is missing"),
        ('"ramp://a"', '"akced://host"', "did you mean 'acked'?"),
        ('"ramp://a"', "a.cbz", "expected a value that an album can hold, got int"),
        ('"ramp://a"', "a.what", ".jsonl.gz, .cbz, .raw, or write"),
    ],
)
def test_mistakes_in_a_file_are_found_at_their_line(source, sink, words):
    problem = refusal(job(source, sink))
    assert words in str(problem)
    assert problem.location.line == (2 if sink == "null" else 4)


def test_the_schema_has_its_options_beside_built_in_ones_of_the_same_name(pipe):
    @vx.source(schemes="other")
    def other(uri, *, size: bool = False): ...

    valid = jsonschema.Draft7Validator(pipeline_schema()).is_valid
    for option, is_right in [
        ("frames: 2", True),
        ("frames: 0", False),
        ("size: true", True),
        ("size: [2, 2]", True),
        ("size: big", False),
    ]:
        assert valid(yaml.safe_load(job(f"{{uri: x, {option}}}"))) == is_right, option


def test_a_plugin_takes_one_ending_or_scheme_and_leaves_the_others():
    @vx.source(endings=".png")
    def blank(path):
        yield np.zeros((2, 2), np.uint8)

    @vx.sink(schemes="s3")
    @vx.sink(endings=".ndjson")
    class Noted:
        def __init__(self, place):
            opened.append(str(place))

        def write(self, stamp, values): ...

    opened = []
    pictures = [write_image(f"a.{ending}", np.ones((4, 6), np.uint8)) for ending in ("png", "bmp")]
    assert [r["out"].size for r in pipeline().stream(pictures)] == [(2, 2), (6, 4)]
    report = pipeline(kind=int).run(
        [1], outputs={"out": ["s3://me:pw@b/a.csv", "a.ndjson", "a.jsonl"]}
    )
    assert report.sent == {"s3://b/a.csv": 1}
    assert opened == ["s3://me:pw@b/a.csv", os.path.abspath("a.ndjson")]
    assert json_lines("a.jsonl")[0]["out"] == 1
    with pytest.raises(vx.Error, match=r"'.png' is already registered.*\n.*source\(override=True"):
        vx.source(endings=".png")(blank)
    vx.source(endings=".png", override=True)(blank)


def test_a_file_sink_spares_inputs_and_other_runs(pipe):
    @vx.source(endings=".cbz")
    def album(path):
        yield np.zeros((2, 2), np.uint8)

    def intruding():
        yield np.zeros((2, 2), np.uint8)
        with pytest.raises(vx.OutputError, match=r"another run is writing b\.cbz"):
            pipeline().run("ramp://a", outputs={"out": "b.cbz"})

    with pytest.raises(vx.GraphError, match="would overwrite the input"):
        pipe.run(write("a.cbz", "precious"), outputs={"frame": "./a.cbz"})
    assert Path("a.cbz").read_text() == "precious"
    assert pipe.run(intruding(), outputs={"frame": "b.cbz"}).frames == 1


def test_a_live_restart_appends_or_takes_a_new_name(pipe):
    for greys in ([1, 2], [3]):
        fed(pipe, greys, {"level": "out/a.jsonl.gz", "frame": "out/a.cbz"})
    assert unzipped("out/a.jsonl.gz") == [1, 2, 3]
    later, first = sorted(Path("out").glob("*.cbz"))
    assert [len(zipfile.ZipFile(one).namelist()) for one in (first, later)] == [2, 1]


def test_a_writer_is_told_of_its_file(pipe):
    @vx.sink(endings=".told", holds=(vx.Image, int), shared=True)
    class Told:
        def __init__(self, path, facts):
            told.append((path.name, facts.first.frame, facts.kinds, facts.is_numbered))

        def write(self, stamp, values): ...

    told, kinds = [], {"frame": vx.Image, "level": int}
    pipe.run(outputs=dict.fromkeys(kinds, "{frame}.told"), max_frames=2)
    assert told == [("0.told", 0, kinds, True), ("1.told", 1, kinds, True)]


def test_segments_keep_an_ending_of_two_parts():
    write("a.levels", "0 1\n1 2\n2 3\n3 4\n4 5")
    load(job("a.levels", "{uri: out/a.jsonl.gz, segment: 2, keep: 2}")).run()
    assert [unzipped(one) for one in sorted(Path("out").glob("a-2*Z.jsonl.gz"))] == [[3, 4], [5]]


def test_a_still_sink_needs_a_file_for_each_frame(pipe):
    pipe.run(outputs={"frame": "out/{frame}.raw"})
    assert [Path(f"out/{n}.raw").read_bytes() for n in range(3)] == [
        bytes([n] * 24) for n in range(3)
    ]
    with pytest.raises(vx.OutputError, match="a second frame would overwrite the first"):
        pipe.run(outputs={"frame": "a.raw"})
    with pytest.raises(vx.GraphError, match="would overwrite the last"):
        pipe.run(write("a.levels", "0 1"), outputs={"frame": "a.raw"})


def test_a_live_source_is_opened_again_and_its_time_goes_on(pipe, caplog):
    with serving(lambda c: c.sendall(b"\1\2"), lambda c: c.sendall(b"\3\xff")) as address:
        uri = f"bytes://me:hunter2@{address}"
        report = pipe.run({"uri": uri, "overload": "block"}, outputs={"level": "a.jsonl"})
    lines = json_lines("a.jsonl")
    assert [(line["level"], "clock" in line) for line in lines] == [(1, True), (2, True), (3, True)]
    assert lines[0]["time"] < lines[1]["time"] < lines[2]["time"]
    assert report.reconnects == 1
    assert f"ConnectionError: bytes://{address} hung up" in caplog.text


def test_a_silent_live_source_is_closed_when_the_run_ends(pipe):
    hung_up = threading.Event()

    def wait(connection):
        connection.sendall(b"\7")
        if not connection.recv(1):
            hung_up.set()

    with serving(wait) as address, closing(pipe.stream(f"bytes://{address}")) as results:
        assert next(results)["level"] == 7
    assert hung_up.wait(30)


def test_a_queued_sink_sends_again_what_was_interrupted():
    heard = []

    def answering(count):
        def converse(connection):
            with connection.makefile() as lines:
                for _, line in zip(range(count), lines, strict=False):
                    heard.append(line.strip())
                    connection.sendall(b"!")

        return converse

    with serving(answering(1), answering(2)) as address:
        report = load(job(sink=f'{{uri: "acked://{address}/key", tag: t}}')).run()
    assert heard == ["t 0", "t 1", "t 2"]
    assert (report.sent, report.lost) == tuple({f"acked://{address}/***": n} for n in (3, 0))


@pytest.mark.parametrize(
    ("text", "words", "frames"),
    [
        ("0 1\n1 x", r"cannot read a.levels: ValueError: .*'x' \(media_plugin.py:\d+\)$", 1),
        ("1 1\n0.5 1", "time: expected at least 1, got 0.5", 1),
        ("nan 1", "time: expected seconds, got nan", 0),
        ("", "cannot read a.levels: it has no frames", 0),
    ],
)
def test_a_sources_failure_is_an_input_error_after_its_frames(pipe, text, words, frames):
    results = []
    with pytest.raises(vx.InputError, match=words):
        results.extend(pipe.stream(write("a.levels", text)))
    assert len(results) == frames
    report = pipe.run(["a.levels", "ramp://a"])
    assert (report.frames, len(report.failures)) == (frames + 3, 1)


@pytest.mark.parametrize("live", [False, True])
def test_a_source_that_yields_something_else(live):
    vx.source(names="odd", live=live)(lambda uri: [3.5])
    with pytest.raises(vx.InputError, match=r"cannot read odd: expected a path, .* got float"):
        pipeline().run("odd")


def test_a_source_that_fails_as_it_is_left_early_only_warns(caplog):
    @vx.source(names="endless")
    def endless(uri):
        try:
            while True:
                yield np.zeros((2, 2), np.uint8)
        finally:
            raise RuntimeError("stuck")

    assert pipeline().run("endless", max_frames=2).frames == 2
    assert "cannot close endless: RuntimeError: stuck" in caplog.text


@pytest.mark.parametrize("when", ["open", "write", "close"])
@pytest.mark.parametrize(
    ("takes", "uri", "kind"),
    [
        ({"endings": ".acme"}, "a.acme", BrokenPipeError),
        ({"schemes": "acme"}, SECRET_URL, BrokenPipeError),
        ({"schemes": "acme", "queued": True}, SECRET_URL, ValueError),
    ],
)
def test_a_sinks_failure_is_an_output_error_without_secrets(takes, uri, kind, when, caplog):
    def step(name):
        if name == when:
            raise kind(f"no {uri}; nor {' or '.join(uri.replace('@', ':').split(':')[2:3])}")

    @vx.sink(**takes)
    class Failing:
        def __init__(self, place):
            step("open")

        def write(self, stamp, values):
            step("write")

        def close(self):
            step("close")

    with pytest.raises(
        vx.OutputError, match=rf"^cannot write \S*acme\S*: {kind.__name__}: no "
    ) as raised:
        pipeline(kind=int).run([1, 2], outputs={"out": uri})
    shown = "".join(traceback.format_exception(raised.value)) + caplog.text
    assert [secret for secret in SECRETS if secret in shown] == []
    assert "test_media_plugins.py:" in raised.value.message


@pytest.mark.parametrize(("shows_path", "path"), [(False, "***"), (True, "hooks/T0KEN-T0KEN")])
def test_its_urls_are_shown_and_stored_without_secrets(shows_path, path):
    @vx.sink(schemes="acme", shows_path=shows_path)
    class Quiet:
        def __init__(self, uri):
            assert uri == SECRET_URL

        def write(self, stamp, values): ...

    pipe, shown = load(job(sink=f'"{SECRET_URL}"')), f"acme://host:9/{path}?key=***"
    assert pipe.run().sent == {shown: 3}
    assert shown in vx.to_yaml(pipe.graph)


def two_arguments(uri, other): ...
def framework_key(uri, *, fps=1): ...
def any_options(uri, **options): ...


class Idle:
    def __init__(self, uri): ...


@pytest.mark.parametrize(
    ("declare", "words"),
    [
        (lambda: vx.source(), "takes either files or addresses"),
        (lambda: vx.source(two_arguments), "does not say which URIs it takes"),
        (lambda: vx.sink(Idle), "does not say which URIs it takes"),
        (lambda: vx.source(schemes="my_cam"), "schemes: expected 2 to 16 small letters"),
        (lambda: vx.sink(endings="bag"), "endings: expected a dot"),
        (lambda: vx.source(endings=".a", live=True), "cannot be live"),
        (lambda: vx.sink(endings=".a", queued=True), "`queued` is not"),
        (lambda: vx.sink(endings=".a", holds="image"), "holds: expected a kind"),
        (lambda: vx.source(names="it")(two_arguments), "takes 2 positional arguments"),
        (lambda: vx.source(names="it")(framework_key), "'fps', which is a framework key"),
        (lambda: vx.source(names="it")(any_options), r"source 'any_options' takes \*\*options"),
        (lambda: vx.source(names="it")(Idle), "a class without __iter__"),
        (lambda: vx.sink(names="it")(Idle), "has no method `write`"),
        (lambda: vx.sink(endings=".a", appends=True)(framework_key), "when to append"),
    ],
)
def test_a_wrong_declaration_is_explained(declare, words):
    with pytest.raises(vx.Error, match=words):
        declare()


def test_declarations_load_no_codec_or_network_library():
    script = """
        import sys
        from vxpipe.media.declaration import SINKS, SOURCES
        assert SOURCES.taking("rtsp://a") and SINKS.taking("mqtt://a/b") and SINKS.taking("a.mp4")
        assert not {"av", "PIL", "cv2", "paho", "fsspec", "urllib.request"} & set(sys.modules)
    """
    succeed(sys.executable, write("script.py", script))


@pytest.mark.slow
def test_the_command_line_a_bundle_and_resuming():
    write("job.yaml", job()), write("in/a.levels", "0 1\n1 2"), write("in/b.levels", "0 3\nx")
    cli("build", "job.yaml", "-o", "job.vxb")
    os.mkdir("elsewhere")
    for name in ("job.vxb", "media_plugin.py"):
        shutil.move(name, "elsewhere")
    command = "run", "elsewhere/job.vxb", "-i", "in", "-o", "level=out/{stem}.jsonl.gz", "--resume"
    assert "cannot read in/b.levels: ValueError" in cli(*command, status=1).stderr
    assert "1 of 2 sources are already done" in cli(*command, status=1).stderr
    write("in/b.levels", "0 3")
    cli(*command)
    assert [unzipped(f"out/{stem}.jsonl.gz") for stem in "ab"] == [[1, 2], [3]]


@pytest.mark.slow
def test_a_stored_graph_names_the_module_that_python_imported():
    script = """
        import media_plugin, vxpipe as vx
        graph = vx.load("job.yaml").graph
        open("stored.yaml", "w").write(vx.to_yaml(graph))
    """
    write("job.yaml", '{inputs: {frame: "ramp://a"}, outputs: {frame: a.cbz}}')
    succeed(sys.executable, write("script.py", script))
    cli("run", "stored.yaml")
    assert zipfile.ZipFile("a.cbz").namelist() == ["0", "1", "2"]
