"""What streams are called, and which files their names lead to."""

import os
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from servers import web_server
from support import json_lines, load, pipeline, write_image, write_video

import vxpipe as vx


def names(source):
    return [result.source for result in pipeline().stream(source)]


def written(source, sink="out/{stem}.jsonl"):
    report = pipeline(lambda frame: vx.ops.image_to_tensor(frame, size=[1, 1])).run(
        source, outputs={"out": sink}
    )
    assert report.frames
    return sorted(file.as_posix() for file in Path().rglob("*.jsonl"))


def feed(name):
    with vx.Feed(name, kind=int) as made:
        made.push(1)
    return made


def test_files_of_one_name_get_their_folders():
    for name in ("a/1.jpg", "b/1.jpg", "b/deep/1.jpg", "1.jpg", "b/2.jpg"):
        write_image(f"ds/{name}")
    assert names("ds/**/*.jpg") == ["1.jpg", "a/1.jpg", "b/1.jpg", "2.jpg", "b/deep/1.jpg"]
    assert names(["ds/a", "ds/b/deep"]) == ["a/1.jpg", "b/deep/1.jpg"]
    files = written("ds/*/1.jpg")
    assert files == ["out/a/1.jsonl", "out/b/1.jsonl"]
    assert [json_lines(file)[0]["source"] for file in files] == ["a/1.jpg", "b/1.jpg"]


def test_a_file_that_is_given_twice_gets_a_number():
    write_image("a.png"), write_image("a (stream 2).png")
    assert names(["a.png", "a.png", "a (stream 2).png"]) == [
        *("a.png", "a (stream 3).png", "a (stream 2).png")
    ]


def test_urls_that_differ_only_in_what_is_hidden_keep_their_files_apart_across_runs():
    write_video("served/a.mp4", 1)
    with web_server(folder="served") as url:
        seven, four = (f"{url}/a.mp4?channel={number}" for number in (7, 4))
        first, second = names([seven, four])
        assert re.fullmatch(rf"{url}/a\.mp4\?channel=\*\*\* \([\da-f]{{10}}\)", first)
        assert names([four, seven.replace("//", "//me:pw@")]) == [second, first]
        assert [len(written(one)) for one in (seven, four, seven)] == [1, 2, 2]


def test_a_name_stays_when_other_files_are_added_whatever_is_secret_elsewhere(monkeypatch):
    monkeypatch.setenv("SITE", "warehouse")
    load("inputs: [frame]\noutputs: {frame: 'rtsp://host.invalid/${env.SITE}'}")
    write_image("ds/x/warehouse/1.png"), write_image("ds/x/yard/1.png")
    assert names("ds/**/*.png") == ["x/warehouse/1.png", "x/yard/1.png"]
    write_image("ds/y/2.png")
    assert names("ds/**/*.png") == ["x/warehouse/1.png", "x/yard/1.png", "2.png"]


def test_a_name_that_was_given_twice_is_refused():
    sources = [{"uri": write_image(file), "name": "x"} for file in ("a.png", "b.png")]
    with pytest.raises(vx.InputError, match="2 streams are named 'x'"):
        names(sources)


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("St. Mary north", "St. Mary north"),
        ("10.0.0.7", "10.0.0.7"),
        ("lobby.mp4", "lobby"),
        ("site/north", "site/north"),
        ("../x", ".._x"),
        ("/tmp/x", "_tmp_x"),
        ("a\\..\\..\\x", "a_.._.._x"),
    ],
)
def test_a_stem_is_the_name_without_a_files_ending(name, file):
    assert written({"uri": write_image("a.png"), "name": name}) == [f"out/{file}.jsonl"]


def test_a_files_ending_need_not_be_a_known_one():
    assert written(write_video("a.mkv", 1).rename("day.2.dav")) == ["out/day.2.jsonl"]


@given(
    st.lists(st.sampled_from(["..", ".", "/", "\\", "x", " ", "\0", ".mp4", "~"]), max_size=6),
    st.sampled_from(["{name}/a", "{stem}/a", "{name:.2}/a", ".{stem}/a", "{name}", "{stem}"]),
)
def test_no_name_leads_out_of_the_folder(tmp_path_factory, pieces, pattern):
    top = tmp_path_factory.mktemp("names")
    sink = f"{top}/in/side/{pattern}.jsonl"
    pipeline(kind=int).run(feed("".join(pieces)), outputs={"out": sink})
    (file,) = (Path(folder, name) for folder, _, files in os.walk(top) for name in files)
    assert file.is_relative_to(top / "in/side")
