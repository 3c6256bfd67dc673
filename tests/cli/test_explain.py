import json
from itertools import combinations, pairwise
from pathlib import Path
from xml.etree import ElementTree

from support import ROOT, cli, write
from test_graph_json import everything  # noqa: F401

SVG = "{http://www.w3.org/2000/svg}"


def test_the_report_has_both_graphs_each_pass_and_each_operator(everything):  # noqa: F811
    report = cli("explain", everything, "-o", "graph.svg").stdout
    sections = dict(section.split("\n", 1) for section in report.split("\n\n"))
    assert list(sections) == ["As written", "Passes", "As it runs", "Models", "To and from devices"]
    assert "detect, when moving(frame, moving)" in sections["As written"]
    assert "level became level/grey, level/kernel, level/soft" in sections["Passes"]
    assert "level/soft" in sections["As it runs"]
    assert "  means.onnx\n    cpu, 1 operators: ReduceMean 1" in sections["Models"]

    frames = [one.attrib for one in ElementTree.parse("graph.svg").iter(f"{SVG}rect")][1:]
    assert len(frames) == 16
    for a, b in combinations(frames, 2):
        assert any(
            float(first[start]) + float(first[length]) < float(second[start])
            for first, second in ((a, b), (b, a))
            for start, length in (("x", "width"), ("y", "height"))
        )


def test_names_in_the_drawing_stay_text():
    name = '<script>&"图\x07'
    file = write("job.yaml", f"inputs: [frame]\noutputs: {{{json.dumps(name)}: {{from: frame}}}}")
    cli("explain", file, "-o", "graph.svg")
    texts = [one.text for one in ElementTree.parse("graph.svg").iter(f"{SVG}text")]
    assert name.replace("\x07", "?") in texts
    assert "ends in .svg" in cli("explain", file, "-o", "graph.png", status=2).stderr


def test_a_trace_has_every_node_of_every_frame_on_its_thread():
    job = "run", ROOT / "pipelines/edges.yaml", "--max-frames", 6, "--workers", 2
    cli(*job, "--trace", "t.json")
    events = json.loads(Path("t.json").read_bytes())["traceEvents"]
    threads = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    spans = [event for event in events if event["ph"] == "X"]
    order = ["(read)", "grey", "smooth", "edges", "lines", "levels", "view", "(write)"]
    for frame in range(6):
        own = sorted((one for one in spans if one["args"]["frame"] == frame), key=lambda e: e["ts"])
        assert [one["name"] for one in own] == order
        assert [threads[one["tid"]] for one in own[:2]] == ["vxpipe-reader", "vxpipe-worker"]
    for thread in threads:
        own = sorted((one["ts"], one["dur"]) for one in spans if one["tid"] == thread)
        assert all(start + length <= later + 0.2 for (start, length), (later, _) in pairwise(own))
    said = cli(*job, "--trace", "t.json", "-o", "lines=t.json", status=2).stderr
    assert "t.json" in said
