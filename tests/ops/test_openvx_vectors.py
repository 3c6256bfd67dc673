"""The Khronos sample implementation's answers, under the conformance suite's tolerances."""

import json
import os
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from formulas import binomial

import vxpipe as vx

FOLDER = Path(os.environ.get("VXPIPE_TEST_DATA", "missing")).resolve() / "openvx"
CASES = json.loads((FOLDER / "cases.json").read_text())["cases"] if FOLDER.is_dir() else [None]
CHOOSES_FORMAT = """add subtract multiply convolve color_convert channel_combine convert_depth
    tensor_convert_depth""".split()
CHOOSES_SIZE = ["scale_image", "warp_affine", "warp_perspective"]


def argument(described, arrays):
    parts = [arrays[key] for key in described["keys"]]
    if described["type"] == "image":
        return vx.Image.from_numpy(parts, described["format"])
    if described["type"] == "tensor":
        return vx.Tensor.from_numpy(parts[0], described["format"])
    return vx.Pyramid(parts) if described["type"] == "pyramid" else parts[0]


def parts_of(value):
    if isinstance(value, vx.Pyramid):
        return [level.numpy() for level in value]
    return value.planes if isinstance(value, vx.Image) else [np.asarray(value)]


def compared(rule, arrays, shape):
    """Which elements a rule looks at."""
    looked_at, edge = np.ones(shape, bool), rule.get("border", 0)
    if edge:
        looked_at[:] = False
        looked_at[edge:-edge, edge:-edge] = True
    return looked_at & arrays[rule["mask"]].astype(bool) if "mask" in rule else looked_at


def within_bounds(rule, got, ref, arrays):
    assert got.shape == ref.shape
    got, ref = got.astype(float), ref.astype(float)
    if rule["rule"] == "diff":
        apart = np.abs(got - ref)
        is_right = np.minimum(apart, rule.get("modulo", np.inf) - apart) <= rule["max_abs"]
    elif rule["rule"] == "any_of":
        is_right = (np.abs(got - arrays[rule["candidates"]]) <= rule["max_abs"]).any(axis=0)
    elif rule["rule"] == "between":
        is_right = (arrays[rule["low"]] <= got) & (got <= arrays[rule["high"]])
    else:
        is_right = np.abs(ref - got) <= rule["max_rel"] * got
    is_wrong = ~np.asarray(is_right)[compared(rule, arrays, ref.shape)]
    assert is_wrong.sum() <= rule.get("max_bad", 0) * is_wrong.size


def same_set(rule, got, ref, arrays):
    assert sorted(got.tolist()) == sorted(ref.tolist())


def partnered(rule, got, ref, arrays):
    if rule["rule"] == "edge_map":
        got, ref = (
            np.argwhere((edges > 0) & compared(rule, arrays, ref.shape)) for edges in (got, ref)
        )
    is_near = (np.abs(got[:, None, :2] - ref[:, :2]) <= rule.get("radius", 1)).all(axis=2)
    if rule.get("max_log10_strength"):
        is_near &= np.abs(np.log10(got[:, None, 2] / ref[:, 2])) < rule["max_log10_strength"]
    for axis in (0, 1):
        assert (~is_near.any(axis=axis)).mean() <= rule["max_bad"]


def tracks(rule, got, ref, arrays):
    got, ref = got[ref[:, 3] != 0], ref[ref[:, 3] != 0]
    assert (got[:, 3] == 0).mean() <= rule["max_lost"]
    apart = np.abs(got - ref)[got[:, 3] != 0, :2].max(axis=1)
    assert (apart > rule["radius"]).mean() <= rule["max_bad"]


def lines(rule, got, ref, arrays):
    either_way = np.r_[ref, ref[:, [2, 3, 0, 1]]]
    matched = (np.abs(got[:, None] - either_way) <= rule["radius"]).all(axis=2).any(axis=1)
    assert matched.sum() >= rule["min_matched"] * min(len(got), len(ref)) > 0


def peak(rule, got, ref, arrays):
    find = np.argmin if rule["extremum"] == "min" else np.argmax
    ours, theirs = (np.unravel_index(find(scores), scores.shape) for scores in (got, ref))
    assert np.abs(np.subtract(ours, theirs)).max() <= rule["radius"]
    assert np.abs(got.astype(int) - ref).max() <= 1  # tighter than the suite


def pyramid_steps(rule, levels, refs):
    assert [level.shape for level in levels] == [ref.shape for ref in refs]
    np.testing.assert_array_equal(levels[0], refs[0])
    for k, (larger, level) in enumerate(pairwise(levels), 1):
        blurred, sides = binomial(larger, 5), list(zip(larger.shape, level.shape, strict=True))
        y, x = (
            np.floor((np.arange(new) + 0.5) * old / new - 0.5).astype(int) for old, new in sides
        )
        rows, columns = (
            (at >= 2 + k) & (at + 1 < old - 2 - k)
            for at, (old, _) in zip((y, x), sides, strict=True)
        )
        around = [blurred[np.ix_(y[rows] + dy, x[columns] + dx)] for dy, dx in np.ndindex(2, 2)]
        apart = np.abs(np.array(around) - level[np.ix_(rows, columns)]).min(axis=0)
        assert (apart <= rule["max_abs"]).all()


RULES = dict.fromkeys(["diff", "any_of", "between", "ratio"], within_bounds) | {
    "set": same_set,
    "edge_map": partnered,
    "keypoints": partnered,
    "tracks": tracks,
    "lines": lines,
    "peak": peak,
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case and case["id"])
def test_case(data, case):
    arrays, params, first = np.load(FOLDER / case["file"]), dict(case["params"]), case["outputs"][0]
    if case["op"] in CHOOSES_FORMAT or (
        case["op"] == "scalar_operation" and first["format"] != "bool"
    ):
        params["to"] = first["format"]
    if case["op"] in CHOOSES_SIZE:
        params["size"] = first["width"], first["height"]
    op = vx.get_op(case["op"])
    assert [port.name for port in op.outputs] == [output["name"] for output in case["outputs"]]
    assert [port.name for port in op.inputs][: len(case["inputs"])] == [
        i["name"] for i in case["inputs"]
    ]

    results = op(*(argument(described, arrays) for described in case["inputs"]), **params)
    for output, value in zip(
        case["outputs"], results if len(op.outputs) > 1 else [results], strict=True
    ):
        if output["type"] in ("image", "tensor"):
            assert value.format == output["format"]
        rule, refs = output["compare"], [arrays[key] for key in output["keys"]]
        if rule["rule"] == "pyramid_step":
            pyramid_steps(rule, parts_of(value), refs)
            continue
        for got, ref in zip(parts_of(value), refs, strict=True):
            RULES[rule["rule"]](rule, got, ref, arrays)


def test_every_function_has_cases(data):
    assert (len(CASES), len({case["op"] for case in CASES})) == (438, 61)
