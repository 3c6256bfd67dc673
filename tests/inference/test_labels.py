"""Label files as people have them."""

import csv
import json
import pprint
from pathlib import Path

import numpy as np
import onnx
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support import canned_model, load, means_model, pipeline, write, yolox_model
from test_export import exported
from test_families import CORNERS, SQUARE, model_of, table

import vxpipe as vx

NAMES = ["猫", "b c", "007"]


def read(content, classes, name="labels.txt"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return vx.ops.top_k(-np.arange(classes), k=classes, labels=name).labels


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "猫\nb c\n007"),
        ("a.names", "\ufeff猫 \r\nb c\r\n007\r\n\r\n"),
        ("a.txt", "0 猫\n1 b c\n2 007\n"),
        ("a.txt", "# classes\n\n 2  007\n00  猫\n\n# rare\n 1  b c\n"),
        ("a.txt", "0: '猫'\n1: 'b c'\n2: '007'"),
        ("a.txt", "0:猫\n1:b c\n2:007"),
        ("a.txt", "0. 猫\n1. b c\n2. 007"),
        ("a.txt", "id name\n0 猫\n1 b c\n2 007"),
        ("a.txt", "{0: '猫',\n 1: \"b c\",\n 2: u'007'}"),
        ("a.txt", "['猫', 'b c', '007']"),
        ("a.txt", "1 猫\n2 b c\n3 007"),
        ("a.txt", "n01440764 猫\nn01443537 b c\nn01484850\t007"),
        ("a.csv", "0,猫\n1,b c\n2,007"),
        ("a.csv", '"猫"\n"b c"\n"007"'),
        ("a.csv", "猫,0\n007,2\nb c,1"),
        ("a.csv", 'Nr;Klasse\r\n"0";"猫"\r\n"1";"b c"\r\n"2";"007"\r\n;\r\n'),
        ("a.csv", "My classes,,\nClass Name,colour,Class ID\n猫,red,1\nb c,tan,2\n007,blue,3"),
        ("a.csv", "0.0,猫\n1.0,b c\n2.0,007"),
        ("a.csv", "Nummer;Klasse\n1;猫\n2;b c\n3;007"),
        ("a.txt", "id name\n1 猫\n2 b c\n3 007"),
        ("a.tsv", "0\t猫\n1\tb c\n2\t007"),
        ("a.json", '\ufeff["猫", "b c", "007"]'),
        ("a.json", '{"2": "007", "0": "猫", "1": "b c"}'),
        ("a.json", '{"id2label": {"0": "猫", "1": "b c", "2": "007"}}'),
        ("a.json", '{"0": ["n01", "猫"], "1": ["n02", "b c"], "2": ["n03", "007"]}'),
        ("a.json", '{"007": 2, "猫": 0, "b c": 1}'),
        ("a.json", '{"epoch": 3, "class_to_idx": {"007": 2, "猫": 0, "b c": 1}}'),
        ("a.json", json.dumps({"categories": [{"id": i, "name": n} for i, n in enumerate(NAMES)]})),
        ("data.yaml", "path: ../d\nnc: 3\nnames: [猫, 'b c',\n  007]  # three\n"),
        ("data.yml", "names:\n  2: 007\n  0: 猫\n  1: b c\ndownload: |\n  import os\n"),
        ("a.yaml", "007: 2\n猫: 0\nb c: 1"),
    ],
)
def test_forms(name, content):
    assert read(content, 3, name) == NAMES


@pytest.mark.parametrize(
    "lines",
    [
        "20 km/h|30 km/h|50 km/h",
        "stop|30 km/h|yield",
        "1 euro|2 euro|5 euro",
        "1 euro|2 euro|50 cent",
        "1 cent|2 cent|1 euro|2 euro",
        "0 stars|1 star|2 stars",
        "none|1 person|2 people",
        "0,33 l|0,5 l|1,5 l",
        "1:1|4:3|16:9",
        "0 - 10|11 - 20|21 - 60",
        "7up|cola|3 musketeers",
        "7 up|12 pack|100 plus",
        "30 km/h",
        "0|1|2|3|4|5|6|7|8|9",
        "class 0|class 1",
        "grade:1|grade:2|reject",
        "tench, Tinca tinca|goldfish, Carassius auratus",
        "[blank]|{|'|,|;",
    ],
)
def test_names_that_only_hold_a_number_stay_names(lines):
    names = lines.split("|")
    assert read("\n".join(names), len(names)) == names


@pytest.mark.parametrize(
    ("name", "content", "names"),
    [
        ("a.txt", "3 d\n0 a", ["a", "1", "2", "d"]),
        ("a.txt", "0 to 17\n18 to 64\n65 and over", ["0 to 17", "18 to 64", "65 and over"]),
        ("a.txt", "2012 Audi\n2007 BMW\n2012 Kia", ["2012 Audi", "2007 BMW", "2012 Kia"]),
        ("a.txt", "/a/airfield 0\n/b/bar 1", ["/a/airfield", "/b/bar"]),
        ("a.txt", "Boeing 737\nAirbus 320", ["Boeing 737", "Airbus 320"]),
        ("a.txt", "zone 0\nzone 1", ["zone 0", "zone 1"]),
        ("a.txt", "1 a\n2 b", ["0", "a", "b"]),
        ("a.txt", "0 30 km/h\n1 50 km/h", ["30 km/h", "50 km/h"]),
        ("a.txt", "0 crane\n1 crane\n2 maillot\n3 maillot", ["crane"] * 2 + ["maillot"] * 2),
        ("a.txt", "n01440764 tench, Tinca tinca\nn01443537 b", ["tench, Tinca tinca", "b"]),
        ("a.txt", "0: 'a, b',\n1: \"potter's wheel\",", ["a, b", "potter's wheel"]),
        ("a.yaml", "names: [no, on, null, 1.10, 7]", ["no", "on", "null", "1.10", "7"]),
        ("a.yaml", "names: {0: 1, 1: 0}", ["1", "0"]),
        ("a.json", '{"10": 1, "2": 2, "names": 0}', ["names", "10", "2"]),
    ],
)
def test_gaps_and_odd_names(name, content, names):
    assert read(content, len(names), name) == names


WORDS = st.text("ab0 ,;:'\"/#-é猫", max_size=8).map("x{}y".format)


@settings(max_examples=30)
@given(st.lists(WORDS, min_size=2, max_size=6, unique=True), st.data())
def test_what_the_usual_libraries_write_is_read_back(names, data):
    pairs = data.draw(st.permutations(list(enumerate(names))))
    by_name = {name: class_id for class_id, name in pairs}
    with open("a.csv", "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=data.draw(st.sampled_from(",;\t")))
        writer.writerows([("id", "name")] * data.draw(st.booleans()) + pairs)
    files = {
        "a.csv": Path("a.csv").read_bytes(),
        "a.txt": pprint.pformat(dict(pairs), width=30),
        "b.txt": "\n".join(f"{class_id}: {name!r}" for class_id, name in pairs),
        "c.txt": "\n".join(f"{class_id} {name}" for class_id, name in pairs),
        "a.json": json.dumps(by_name),
        "a.yaml": yaml.safe_dump({"names": dict(pairs)}),
        "b.yaml": yaml.safe_dump(by_name),
    }
    for name, content in files.items():
        assert read(content, len(names), name) == names, name


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.txt", "a\n\nc", "a.txt: line 2 is empty"),
        ("a.txt", "", "a.txt: line 1 is empty"),
        ("a.txt", "name\na\nb\nc", "expected 3 names, got 4"),
        ("a.txt", "a\nb\nc".encode("utf-16"), "save it as UTF-8"),
        ("a.txt", "0 a\n1 b\n1 c", "a.txt: line 3: class 1 is named twice"),
        ("a.txt", "0 a\n1 b\nc", "a.txt: .* got 'c' in line 3"),
        ("a.txt", "0 a\n5 b\n9 c", "expected 3 names, got 10"),
        ("a.txt", "{0: 'a',\n 1: 'b',\n 1: 'c'}", "class 1 is named twice"),
        ("a.txt", "{0: 'a',\n 1: 'b',\n 2: 'c'", "a.txt: .*never closed"),
        ("a.txt", "2 b\n1 a\n5 c", r"(?s)a.txt: the lowest id, in line 2, is 1.*has 3.*class 0"),
        ("a.csv", "0,a\n1,\n2,c", "line 2: class 1 has no name"),
        ("a.csv", "0,a,red\n1,b,tan\n2,c,blue", "(?s)more columns.*`id` and `name`"),
        ("a.csv", "id,name\n0,a\nx,b", "in line 3"),
        ("a.csv", "id,name\n0,a,b", "expected 2 columns, got 3 in line 2"),
        ("a.json", '{"a": "b"}', "class ids"),
        ("a.json", '{"0": "a", "0": "b"}', "class 0 is named twice"),
        ("a.json", '{"a": 0, "b": 0}', "class 0 is named twice"),
        ("a.json", '{"id2label": 3}', "a list of class names"),
        ("a.json", '["a",', "a.json: Expecting value"),
        ("a.yaml", "nc: 3\ntrain: images", "a key `names`"),
        ("a.yaml", "names:\n  0: a\n  0: b", "class 0 is named twice"),
        ("a.yaml", "nc: 3\nnames: [a, b", "a.yaml: .*line 2"),
    ],
)
def test_files_that_would_mislabel(name, content, words):
    with pytest.raises(vx.Error, match=words):
        read(content, 3, name)


@pytest.mark.parametrize(("classes", "label"), [(2, "b"), (3, "a")])
def test_ids_from_1_are_settled_by_each_tasks_model(classes, label):
    labels = write("labels.txt", "1 a\n2 b")
    detector = yolox_model(objects=[((20, 10, 10, 8), 1, 0.9)], classes=classes)
    for tile in (None, 640):
        assert vx.ops.detect(SQUARE, model=detector, labels=labels, tile=tile).labels == [label]
    maps = np.eye(classes)[1].reshape(1, classes, 1, 1) * np.ones((4, 4))
    segmenter = canned_model("s.onnx", {"y": maps})
    assert vx.ops.segment(SQUARE, model=segmenter, labels=labels, scale=1).labels[1] == label


def test_ids_from_1_are_refused_where_the_model_cannot_tell():
    labels = write("labels.txt", "1 a\n2 b")
    model = canned_model("m.onnx", {"output0": table(300, 6, [*CORNERS, 0.9, 1])})
    with pytest.raises(vx.GraphError, match=r"labels\.txt: .*line 1.*does not show how many"):
        pipeline(lambda f: vx.ops.detect(f, model=model, family="ultralytics", labels=labels))
    write(labels, "1 a\n90 z")  # as in TensorFlow's label maps
    assert vx.ops.detect(SQUARE, model=model_of("ssd-mobilenet"), labels=labels).labels == ["a"]


def test_a_file_in_doubt_survives_graph_json_merging_and_export(request):
    means_model()
    write("labels.txt", "1 r\n2 g\n3 b")
    pipe = load("""
        inputs: [frame]
        nodes: {top: {op: classify, in: frame, model: means.onnx, scale: 1, labels: labels.txt}}
        outputs: [top]
    """)
    exported(pipe)
    assert onnx.load("whole.onnx").metadata_props[0].value == '["r", "g", "b"]'
    stored = vx.to_json(vx.apply_passes(pipe.graph, ["expand"]))
    Path("labels.txt").unlink()
    request.getfixturevalue("gpu")
    for provider in ("cpu", "cuda"):
        again = vx.compile(vx.from_json(stored), provider=provider)
        assert again(np.full((8, 8, 3), (1, 9, 5), np.uint8))["top"].labels == ["g", "b", "r"]
