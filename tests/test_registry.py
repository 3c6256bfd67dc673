import inspect
import os
import pickle
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pytest
from support import ROOT, cli, load, means_model, pipeline, problems, quadrants, write

import vxpipe as vx

PLUGIN = """
    import vxpipe as vx

    @vx.op
    def width(image: vx.Image, *, times: int = 1) -> int:
        "How wide it is."
        return image.width * times
"""
USES_PLUGIN = """
    plugins: [ops/json.py]
    inputs: [frame]
    nodes: {wide: {op: width, in: frame, times: 2}}
    outputs: [wide]
"""


def test_a_function_is_registered_found_and_called_with_arrays():
    @vx.op("my.add")
    def add(a, b):
        return a + b

    assert vx.get_op("my.add") is add
    assert "my.add" in vx.list_ops()
    np.testing.assert_array_equal(vx.call("my.add", np.ones(2), np.ones(2)), [2, 2])
    assert vx.call("my.add", 1, b=2) == 3


def test_a_plugin_takes_a_built_ins_name_but_not_another_plugins():
    vx.op("top_k")(lambda x: 1)
    assert vx.ops.top_k(0) == 1
    with pytest.raises(vx.Error, match=r"already registered.*\n.*override=True"):
        vx.op("top_k")(lambda x: 2)
    vx.op("top_k", override=True)(lambda x: 2)
    assert vx.ops.top_k(0) == 2


def test_built_ins_go_on_using_each_other_also_when_stored():
    for name in ("top_k", "constant"):
        vx.op(name)(lambda x: "the plugin's")
    graph = vx.Graph()
    frame = graph.input("frame")
    graph.output("top", vx.ops.classify(frame, model=means_model(), scale=1, k=1))
    graph.output("sum", vx.ops.tensor_add(np.ones(2, np.uint8), graph.input("n", vx.Tensor)))
    stored = vx.from_json(vx.to_json(vx.apply_passes(graph, ["expand"])))
    result = vx.compile(stored)(np.full((8, 8, 3), (0, 9, 0), np.uint8), np.ones(2, np.uint8))
    assert (result["top"].class_ids.tolist(), result["sum"].numpy().tolist()) == ([1], [2, 2])


def test_unknown_names_get_a_suggestion():
    with pytest.raises(vx.Error, match="did you mean 'detect'"):
        vx.call("detcet")
    assert not hasattr(vx.ops, "detcet")


def test_any_number_of_inputs_to_a_plain_scalar():
    @vx.op
    def total(*arrays: np.ndarray) -> float:
        return sum(array.sum() for array in arrays)

    assert total() == 0
    assert type(total(np.ones(2), np.ones(3))) is float
    pipe = pipeline(lambda x: total(x, x, np.array([10])), vx.Tensor)
    assert pipe(np.ones(3)).to_dict()["out"] == 16


def test_several_outputs_are_a_named_tuple():
    class Range(NamedTuple):
        low: int
        high: int

    @vx.op
    def extremes(values: np.ndarray) -> Range:
        return Range(values.min(), values.max())

    assert extremes(np.array([3, 9])) == Range(3, 9)
    assert pipeline(lambda x: extremes(x).high, vx.Tensor)([3, 9])["out"] == 9


def test_an_optional_input_may_be_skipped():
    @vx.op
    def digits(a: int, b: int = 0, c: int = 0) -> int:
        return 100 * a + 10 * b + c

    assert digits(1, c=3) == 103
    pipe = pipeline(lambda x: digits(x, c=x), int)
    assert pipe(2)["out"] == load(vx.to_yaml(pipe.graph))(2)["out"] == 202


def test_inputs_are_read_only():
    @vx.op
    def scribble(image: vx.Image) -> int:
        image.numpy()[0] = 0
        return 0

    pixels = quadrants()
    with pytest.raises(vx.NodeError, match=r"write to a \.copy"):
        pipeline(scribble)(pixels)
    assert pixels.flags.writeable
    np.testing.assert_array_equal(pixels, quadrants())


def test_results_are_checked_against_the_rule():
    @vx.op(rule=lambda image: vx.ImageType("u8", image.size))
    def liar(image: vx.Image) -> vx.Image:
        return image

    with pytest.raises(vx.Error, match="to return image u8 64x32, got image rgb 64x32"):
        liar(quadrants())


def test_signatures_that_cannot_be_checked_are_refused():
    def reserved(x, *, every: int = 1): ...
    def open_ended(x, **anything): ...
    def nameless(x) -> tuple[int, int]: ...

    for kernel, words in [
        (reserved, "framework key"),
        (open_ended, "name each"),
        (nameless, "Named"),
    ]:
        with pytest.raises(vx.Error, match=words):
            vx.op(kernel)


def test_a_node_tells_its_op_and_attributes():
    graph = vx.Graph()
    node = vx.ops.top_k(graph.input("x", vx.Tensor), k=2, attrs={"note": 1}).node
    assert (node.op, node.definition) == ("top_k", vx.ops.top_k)
    assert node.params == {"k": 2, "softmax": False, "labels": None}
    assert (node.given, node.attrs) == ({"k": 2}, {"note": 1})
    assert list(inspect.signature(vx.ops.top_k).parameters) == ["scores", "k", "softmax", "labels"]


def test_a_plugin_is_imported_once_and_shadows_nothing():
    write("ops/json.py", PLUGIN)
    for _ in range(2):
        assert load(USES_PLUGIN)(quadrants())["wide"] == 128
    assert hasattr(sys.modules["json"], "dumps")


def test_a_broken_plugin_is_reported_and_can_be_mended():
    write("ops/json.py", PLUGIN + "    1 / 0\n")
    assert "line 7: ZeroDivisionError" in problems(USES_PLUGIN)[0].message
    write("ops/json.py", PLUGIN)
    assert load(USES_PLUGIN)(quadrants())["wide"] == 128


def test_entry_points_are_loaded_and_a_broken_one_is_survived():
    write("site/extra_ops.py", PLUGIN)
    write("site/extra-1.dist-info/METADATA", "Name: extra\nVersion: 1\n")
    write("site/extra-1.dist-info/entry_points.txt", "[vxpipe.plugins]\na = gone\nb = extra_ops\n")
    done = cli("ops", "width", env=os.environ | {"PYTHONPATH": "site"})
    assert "How wide it is." in done.stdout
    assert "times: a whole number; default 1" in done.stdout
    assert "plugin 'a' (gone) failed to load" in done.stderr


@pytest.mark.slow
def test_mypy_sees_each_ops_signature():
    write(
        "program.py",
        """
        import vxpipe as vx

        @vx.op
        def gain(image: vx.Image, *, by: float = 1) -> float: return by

        def use(image: vx.Image, graph: vx.Graph) -> None:
            found: vx.Detections = vx.ops.detect(image, model="m.onnx", size=[64, 64])
            graph.output("found", vx.ops.detect(graph.input("frame"), model="m.onnx"))
            graph.output("gain", gain(graph.input("other"), by=2))
            vx.ops.detect(image, model="m.onnx", treshold=0.5)
            vx.ops.image_to_tensor(image, fit="squeeze")
            gain(image, by="two")
        """,
    )
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "program.py"]
    environment = os.environ | {"MYPYPATH": str(ROOT)}
    report = subprocess.run(command, capture_output=True, text=True, env=environment).stdout
    wrong_lines = {line.split(":")[1] for line in report.splitlines() if ": error:" in line}
    assert wrong_lines == {"10", "11", "12"}, report


def test_a_fresh_process_knows_every_op_whatever_it_has_imported():
    code = """if True:
        import importlib, pkgutil, vxpipe
        from vxpipe.graph.op import OPS, PARTS
        from vxpipe.ops.tasks.families.family import FAMILIES

        print(sorted([*OPS.all(), *PARTS.all(), *FAMILIES.all()]))
        for module in pkgutil.walk_packages(vxpipe.__path__, "vxpipe."):
            if module.name != "vxpipe.__main__":
                importlib.import_module(module.name)
        print(sorted([*OPS.all(), *PARTS.all(), *FAMILIES.all()]))
    """
    at_first, at_last = subprocess.check_output([sys.executable, "-c", code]).splitlines()
    assert at_first == at_last


def test_importing_loads_nothing_heavy_and_turns_telemetry_off():
    code = "import os, sys, vxpipe; print(os.environ['ORT_DISABLE_TELEMETRY'], *sys.modules)"
    for preset, expected in [({}, "1"), ({"ORT_DISABLE_TELEMETRY": "0"}, "0")]:
        others = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
        output = subprocess.check_output(
            [sys.executable, "-c", code], env=others | preset, text=True
        )
        setting, *modules = output.split()
        assert setting == expected
        assert not {"cv2", "av", "onnx", "onnxruntime", "yaml", "pydantic", "PIL"} & set(modules)


def test_errors_cross_process_boundaries():
    with pytest.raises(vx.GraphError) as raised:
        vx.load(Path("missing.yaml"))
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (str(copy), copy.problems) == (str(raised.value), raised.value.problems)


def test_a_composite_cannot_branch_on_data_that_it_does_not_have():
    choose = vx.op("choose", composite=True)(lambda frame: frame if frame else None)
    with pytest.raises(vx.GraphError, match="`if` cannot test it"):
        pipeline(choose)


def test_an_optional_kind_takes_none():
    @vx.op
    def count(found: vx.Detections | None) -> int:
        return -1 if found is None else len(found)

    nothing = vx.op("nothing")(lambda frame: None)
    assert pipeline(lambda frame: count(nothing(frame)))(quadrants())["out"] == -1


def test_a_stateful_op_shares_nothing_with_results_or_other_streams():
    @vx.op
    class Tally:
        def __init__(self, *, seen: Any):
            self.state = SimpleNamespace(seen=seen)

        def __call__(self, value):
            self.state.seen.append(value)
            return self.state

    @vx.op
    class Derived(Tally): ...

    pipe = pipeline(lambda x: Derived(x, seen=[]), int)
    results = pipe(1), pipe(2), pipe(3, stream="other")
    assert [result["out"].seen for result in results] == [[1], [1, 2], [3]]


def test_a_callable_without_a_python_signature_is_refused():
    with pytest.raises(vx.Error, match="a function of your own"):
        vx.op("add")(np.add)
