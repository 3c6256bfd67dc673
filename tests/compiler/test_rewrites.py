"""Rewrites against ONNX's own cases, its reference evaluator and ONNX Runtime."""

import functools
import importlib
import subprocess
import sys

import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime as ort
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper
from onnx.reference import ReferenceEvaluator

import vxpipe as vx
from vxpipe.compiler.rewrites.catalogue import rewritable, rewrite
from vxpipe.compiler.rewrites.rewriter import apply_rewrites

REDUCTIONS = ["ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceSumSquare"]
ACTIVATIONS = {"HardSwish": 14, "Mish": 18, "Gelu": 20}
FIRST_OPSETS = dict.fromkeys(REDUCTIONS, 8) | ACTIVATIONS | {"LayerNormalization": 17}
NEWEST = onnx.defs.onnx_opset_version()
TOLERANCES = {np.float16: 1e-3, np.float32: 2e-6, np.float64: 1e-12}
"""Of the expected value, or absolute where that is below 1."""

# The reference evaluator takes the logarithm of 0, among others.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def normal(*shape, dtype=np.float32):
    return np.asarray(np.random.default_rng(shape).normal(0, 3, shape), dtype)


def sample(operator, *shape, dtype=np.float32):
    x = normal(*shape, dtype=dtype)
    return np.asarray(np.abs(x)) if operator == "ReduceLogSum" else x


def one_node(operator, opset, feeds, outputs=("y",), constants=None, **attributes):
    constants = constants or {}
    graph = helper.make_graph(
        [helper.make_node(operator, [*feeds, *constants], outputs, "it", **attributes)],
        "one",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in outputs if name],
        [onnx.numpy_helper.from_array(x, name) for name, x in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
    return onnx.shape_inference.infer_shapes(model)


def reduction(operator, opset, x, axes, **attributes):
    if axes is not None and opset >= 18:
        attributes["constants"] = {"axes": np.array(axes, np.int64)}
    elif axes:
        attributes["axes"] = axes
    return one_node(operator, opset, {"x": x}, **attributes)


def parse(text, opset=18):
    imports = f'["": {opset}, "local": 1, "com.microsoft": 1]'
    return onnx.parser.parse_model(f"<ir_version: 9, opset_import: {imports}>\n{text}")


def operators(model):
    loaded = ir.from_proto(model)
    scopes = [loaded.graph, *loaded.functions.values()]
    return [node.op_type for scope in scopes for node in scope.all_nodes()]


def apply(model, *names):
    loaded = ir.from_proto(model)
    counts = apply_rewrites(loaded, names)
    return ir.to_proto(loaded), counts


def lower(model, *names):
    """The rewritten model, which is valid, has the same interface and lacks the operators."""
    lowered, counts = apply(model, *names)
    assert set(counts) == set(names)
    assert not {name.split(".")[-1] for name in names} & set(operators(lowered))
    assert (lowered.graph.input, lowered.graph.output) == (model.graph.input, model.graph.output)
    onnx.checker.check_model(lowered, full_check=True)
    return lowered


def session(model, save_optimized=""):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.optimized_model_filepath = save_optimized
    return ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


@functools.cache
def runtime_loads(opset):
    try:
        session(one_node("Neg", opset, {"x": normal(1)}))
    except Exception:
        return False
    return True


def run(model, **feeds):
    return session(model).run(None, feeds)


def evaluate(model, **feeds):
    return ReferenceEvaluator(model).run(None, feeds)


def answers(model, **feeds):
    """The reference evaluator's outputs and, if it knows the opset, ONNX Runtime's."""
    yield evaluate(model, **feeds)
    if runtime_loads(model.opset_import[0].version):
        yield run(model, **feeds)


def assert_close(outputs, expected):
    for got, wanted in zip(outputs, map(np.asarray, expected), strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        tolerance = TOLERANCES.get(got.dtype.type, 0)
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)


def assert_lowers(model, expected=None, **feeds):
    expected = evaluate(model, **feeds) if expected is None else expected
    for outputs in answers(lower(model, model.graph.node[0].op_type), **feeds):
        assert_close(outputs, expected)


def exact(operator, x, axes=None, keepdims=1):
    """In float64. Older reference evaluators overflow, or misread noop_with_empty_axes."""
    over = {"axis": None if axes is None else tuple(axes), "keepdims": bool(keepdims)}
    wide = x.astype(np.float64)
    formulas = {
        "ReduceL1": lambda: np.abs(wide).sum(**over),
        "ReduceL2": lambda: np.hypot.reduce(wide, initial=0, **over),
        "ReduceLogSum": lambda: np.log(wide.sum(**over)),
        "ReduceLogSumExp": lambda: np.logaddexp.reduce(wide, **over),
        "ReduceSumSquare": lambda: np.square(wide).sum(**over),
        "HardSwish": lambda: wide * np.clip(wide / 6 + 0.5, 0, 1),
        "Mish": lambda: wide * np.tanh(np.logaddexp(0, wide)),
    }
    return [np.asarray(formulas[operator]()).astype(x.dtype)]


@functools.cache
def onnx_cases():
    """Importing a module of cases makes them. Importing all would take many seconds."""
    package = "onnx.backend.test.case.node"
    modules = "reducel1 reducel2 reduce_log_sum reduce_log_sum_exp reducesumsquare"
    state = np.random.get_state()
    for module in f"{modules} hardswish mish gelu layernormalization".split():
        importlib.import_module(f"{package}.{module}")
    np.random.set_state(state)
    return [c for c in sys.modules[package]._NodeTestCases if "_expanded" not in c.name]


class TestBuiltIns:
    @pytest.mark.parametrize("operator", FIRST_OPSETS)
    def test_onnx_cases(self, operator):
        cases = [case for case in onnx_cases() if operators(case.model) == [operator]]
        assert cases
        for case in cases:
            model = lower(case.model, operator)
            # The newest definitions only change the types allowed, so the runtime can check them.
            while not runtime_loads(model.opset_import[0].version):
                model.opset_import[0].version -= 1
            model.ir_version = 8
            ((inputs, expected),) = case.data_sets
            feeds = {port.name: x for port, x in zip(model.graph.input, inputs, strict=True)}
            for outputs in answers(model, **feeds):
                for got, wanted in zip(outputs, expected, strict=True):
                    np.testing.assert_allclose(
                        got, wanted, case.rtol, case.atol, err_msg=case.name, strict=True
                    )

    @pytest.mark.parametrize("operator", REDUCTIONS)
    def test_reductions_at_every_opset(self, operator):
        x = sample(operator, 3, 1, 4)
        for opset in range(8, NEWEST + 1):
            for axes, attributes in [
                (None, {"keepdims": 0}),
                ([2], {}),
                ([0, -1] if opset >= 11 else [0, 2], {"keepdims": 0}),
            ]:
                assert_lowers(reduction(operator, opset, x, axes, **attributes), x=x)

    @pytest.mark.parametrize("operator", REDUCTIONS)
    @pytest.mark.parametrize("noop", [0, 1])
    @pytest.mark.parametrize("keepdims", [0, 1])
    def test_without_axes_only_the_sum_is_a_noop(self, operator, noop, keepdims):
        x = sample(operator, 2, 1, 3)
        attributes = {"noop_with_empty_axes": noop, "keepdims": keepdims}
        expected = exact(operator, x, [] if noop else None, keepdims)
        for axes in (None, []):
            assert_lowers(reduction(operator, 18, x, axes, **attributes), expected, x=x)

    @pytest.mark.parametrize("operator", REDUCTIONS)
    @pytest.mark.parametrize("opset", [8, 13, 18])
    def test_empty_sets(self, operator, opset):
        x = np.zeros((2, 0, 3), np.float32)
        for axes, keepdims in [([1], 0), ([1], 1), ([2], 0)]:
            model = reduction(operator, opset, x, axes, keepdims=keepdims)
            assert_close(run(lower(model, operator), x=x), exact(operator, x, axes, keepdims))

    @pytest.mark.parametrize("operator", REDUCTIONS)
    @pytest.mark.parametrize("dtype", [np.int32, np.int64])
    @pytest.mark.parametrize("opset", [8, 13, 18])
    def test_integers(self, operator, dtype, opset):
        x = np.array([[3, 4, 0], [900, -20, 7], [1, 1, 1]], dtype)
        model = reduction(operator, opset, x, [1])
        assert_close(run(lower(model, operator), x=x), exact(operator, x, [1]))

    @pytest.mark.parametrize("operator", ["ReduceLogSumExp", "ReduceL2"])
    @pytest.mark.parametrize("dtype", TOLERANCES)
    @pytest.mark.parametrize("opset", [8, 11, 18])
    def test_extremes(self, operator, dtype, opset):
        huge, inf = np.finfo(dtype).max / 2, np.inf
        rows = [[1e4, 1e4], [-1e4, -1e4], [huge, -huge], [-huge, -huge], [0, 0], [np.nan, 1]]
        x = np.array([*rows, [-inf, -inf], [-inf, 2], [inf, 2], [inf, -inf]], dtype)
        model = reduction(operator, opset, x, [1], keepdims=0)
        assert_lowers(model, exact(operator, x, [1], 0), x=x)

    def test_tiny_norms_do_not_vanish(self):
        x = np.array([3e-30, 4e-30], np.float32)
        (norm,) = run(lower(reduction("ReduceL2", 18, x, None), "ReduceL2"), x=x)
        np.testing.assert_allclose(norm, 5e-30, rtol=1e-6)

    @pytest.mark.parametrize(
        ("operator", "value"),
        [("ReduceLogSum", 9), ("ReduceLogSumExp", 1), ("ReduceL2", 9), ("ReduceSumSquare", 1e-4)],
    )
    def test_float16_is_summed_in_float32(self, operator, value):
        x = np.full(70_000, value, np.float16)
        for (got,) in answers(lower(reduction(operator, 13, x, [0]), operator), x=x):
            np.testing.assert_allclose(got, exact(operator, x)[0], rtol=1e-3)

    @given(st.data())
    def test_any_reduction(self, data):
        operator = data.draw(st.sampled_from(REDUCTIONS))
        shape = data.draw(st.lists(st.integers(1, 5), max_size=4))
        x = sample(operator, *shape, dtype=data.draw(st.sampled_from(list(TOLERANCES))))
        chosen = [axis for axis in range(x.ndim) if data.draw(st.booleans())]
        axes = [axis - x.ndim * data.draw(st.booleans()) for axis in chosen] or None
        opset, keepdims = data.draw(st.integers(11, 21)), data.draw(st.integers(0, 1))
        model = reduction(operator, opset, x, axes, keepdims=keepdims)
        assert_close(run(lower(model, operator), x=x), exact(operator, x, axes, keepdims))

    @pytest.mark.parametrize(
        ("operator", "attributes"),
        [("HardSwish", {}), ("Mish", {}), ("Gelu", {}), ("Gelu", {"approximate": "tanh"})],
    )
    def test_activations_at_every_opset(self, operator, attributes):
        x = np.linspace(-12, 12, 97, dtype=np.float32)
        for opset in range(ACTIVATIONS[operator], NEWEST + 1):
            model = one_node(operator, opset, {"x": x}, **attributes)
            assert_lowers(model, x=x)
        half = x.astype(np.float16)
        expected = evaluate(model, x=x)[0].astype(np.float16)
        assert_lowers(one_node(operator, 20, {"x": half}, **attributes), [expected], x=half)

    @pytest.mark.parametrize(
        ("operator", "attributes"),
        [("HardSwish", {}), ("Mish", {}), ("Gelu", {}), ("Gelu", {"approximate": "tanh"})],
    )
    @pytest.mark.parametrize("dtype", [np.float16, np.float32])
    def test_activations_of_large_inputs(self, operator, attributes, dtype):
        large = np.array([30, 100, 1e4, np.finfo(dtype).max], dtype)
        x = np.concatenate([large, -large])
        assert_lowers(one_node(operator, 20, {"x": x}, **attributes), [np.maximum(x, 0)], x=x)

    def test_mish_in_float64(self):
        x = np.linspace(-50, 50, 101)
        assert_lowers(one_node("Mish", 18, {"x": x}), exact("Mish", x), x=x)

    def test_layer_normalization_at_every_opset(self):
        x = normal(2, 3, 4)
        for opset in range(17, NEWEST + 1):
            for axis in (0, 1, -1):
                feeds = {"x": x, "scale": normal(*x.shape[axis:]), "bias": normal(4)}
                outputs = ["y", "mean", "inverse"]
                model = one_node(
                    "LayerNormalization", opset, feeds, outputs, axis=axis, epsilon=0.1
                )
                assert_lowers(model, **feeds)

    @pytest.mark.parametrize("dtype", TOLERANCES)
    @pytest.mark.parametrize("outputs", [["y"], ["y", "mean"], ["y", "", "inverse"]])
    def test_layer_normalization_without_bias(self, dtype, outputs):
        feeds = {"x": normal(3, 8, dtype=dtype) * 200, "scale": normal(8, dtype=dtype)}
        wide = feeds["x"].astype(np.float64)
        mean, inverse = wide.mean(1, keepdims=True), (wide.var(1, keepdims=True) + 1e-5) ** -0.5
        expected = {
            "y": ((wide - mean) * inverse * feeds["scale"]).astype(dtype),
            "mean": mean.astype(np.float32),
            "inverse": inverse.astype(np.float32),
        }
        model = one_node("LayerNormalization", 17, feeds, outputs)
        assert_lowers(model, [expected[name] for name in outputs if name], **feeds)

    def test_statistics_have_the_stash_type(self):
        feeds = {"x": normal(3, 8), "scale": normal(8)}
        stash = onnx.TensorProto.BFLOAT16
        model = one_node("LayerNormalization", 17, feeds, ["y", "mean"], stash_type=stash)
        assert model.graph.output[1].type.tensor_type.elem_type == stash
        y, _ = evaluate(lower(model, "LayerNormalization"), **feeds)
        assert_close([y], run(one_node("LayerNormalization", 17, feeds), **feeds))

    @pytest.mark.parametrize(
        ("operator", "attributes"),
        [*((name, {}) for name in FIRST_OPSETS), ("Gelu", {"approximate": "tanh"})],
    )
    def test_the_runtime_does_not_fuse_them_back(self, operator, attributes):
        weights = {"scale": normal(8), "bias": normal(8)} if "Layer" in operator else None
        model = one_node(operator, 20, {"x": normal(3, 8)}, constants=weights, **attributes)
        session(lower(model, operator), save_optimized="optimized.onnx")
        assert not [name for name in operators(onnx.load("optimized.onnx")) if operator in name]


class TestEngine:
    def test_subgraphs(self):
        model = parse("""
            g (float[2,3] x, bool flag) => (float[1,1] chosen, float[2,3] looped, float[2,1] rows) {
                chosen = If(flag) <
                    then_branch = a () => (float[1,1] out) { out = ReduceL2(x) },
                    else_branch = b () => (float[1,1] out) { t = Neg(x)  out = ReduceL2(t) }>
                trips = Constant<value = int64 {2}>()
                looped = Loop(trips, flag, x) <body = c (int64 i, bool on, float[2,3] v)
                    => (bool still, float[2,3] next) {
                        still = Identity(on)
                        next = If(on) <
                            then_branch = d () => (float[2,3] out) { out = Mish(v) },
                            else_branch = e () => (float[2,3] out) { out = Neg(v) }>
                    }>
                rows = Scan(x) <num_scan_inputs = 1,
                    body = f (float[3] row) => (float[1] norm) { norm = ReduceL2(row) }>
            }""")
        assert apply(model, "ReduceL2", "Mish", "Gelu")[1] == {"ReduceL2": 3, "Mish": 1}
        lowered = lower(model, "ReduceL2", "Mish")
        for flag in (True, False):
            feeds = {"x": normal(2, 3), "flag": np.array(flag)}
            assert_close(run(lowered, **feeds), run(model, **feeds))

    def test_each_call_of_a_function_has_its_own_attributes_and_types(self):
        model = parse(
            """
            g (float[2,3] x, float16[2,3] h) => (float[2] a, float16[1,3] b, float[2,3] c) {
                a = local.Outer<over = [1]>(x)
                b = local.Norm<axes = [0]>(h)
                c = local.Other(x)
            }
            <domain: "local", opset_import: ["local": 1]>
            Outer <over> (v) => (w) { w = local.Norm<axes: ints = @over, keep = 0>(v) }
            <domain: "local", opset_import: ["": 13]>
            Norm <axes, keep: int = 1> (v) => (w) {
                w = ReduceL2<axes: ints = @axes, keepdims: int = @keep>(v)
            }
            <domain: "local", opset_import: ["": 14]>
            Uncalled (v) => (w) { w = ReduceL2(v) }
            <domain: "local", opset_import: ["": 14]>
            Other (v) => (w) { w = Neg(v) }""",
            opset=14,
        )
        lowered = lower(model, "ReduceL2")
        assert [function.name for function in lowered.functions] == ["Other"]
        x, h = normal(2, 3), normal(2, 3, dtype=np.float16) * 100
        expected = [*exact("ReduceL2", x, [1], 0), *exact("ReduceL2", h, [0]), -x]
        assert_close(run(lowered, x=x, h=h), expected)

    def test_a_call_may_leave_out_an_input(self):
        model = parse("""
            g (float[2,3] x, float[3] s) => (float[2,3] y) {
                t = local.Norm(x, s)
                y = local.Norm(t, s, s)
            }
            <domain: "local", opset_import: ["": 18]>
            Norm (v, scale, bias) => (w) { w = LayerNormalization<axis = 1>(v, scale, bias) }""")
        # The same nodes written out, because ONNX Runtime crashes on the original.
        plain = parse("""
            g (float[2,3] x, float[3] s) => (float[2,3] y) {
                t = LayerNormalization(x, s)
                y = LayerNormalization(t, s, s)
            }""")
        feeds = {"x": normal(2, 3), "s": normal(3)}
        assert_close(run(lower(model, "LayerNormalization"), **feeds), run(plain, **feeds))

    def test_new_names_avoid_those_in_subgraphs(self):
        model = parse("""
            g (float[3] x, bool flag) => (float[1] y) {
                first = local.Norm(x)
                y = If(flag) <
                    then_branch = a () => (float[1] out) { t = Neg(first)  out = ReduceL1(t) },
                    else_branch = b () => (float[1] out) { clash = Neg(first)  out = Neg(clash) }>
            }
            <domain: "local", opset_import: ["": 18]>
            Norm (v) => (w) { t = Neg(v)  w = ReduceL1(t) }""")
        first, second = model.graph.node[1].attribute[1].g.node
        first.output[0] = second.input[0] = "ReduceL1/Abs_output"
        feeds = {"x": normal(3), "flag": np.array(False)}
        assert_close(run(lower(model, "ReduceL1"), **feeds), exact("ReduceL1", feeds["x"]))

    @pytest.mark.parametrize("operator", FIRST_OPSETS)
    def test_unknown_types(self, operator):
        """What might overflow or be an integer stays, unless the output's type settles it."""
        inputs = "t, x" if operator == "LayerNormalization" else "t"
        start = "g (float16[4] x) => (float16[n] y) { t = com.microsoft.QuickGelu(x)"
        hidden = parse(f"{start} u = {operator}({inputs})  y = Neg(u) }}", 20)
        declared = parse(f"{start} y = {operator}({inputs}) }}", 20)
        x = np.array([1, 2, 0.5, 3], np.float16)
        stays = operator in ("ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "Mish")
        if stays:
            lowered, counts = apply(hidden, operator)
            assert (counts, operators(lowered)) == ({}, operators(hidden))
        for model in [declared] if stays else [declared, hidden]:
            got, wanted = run(lower(model, operator), x=x), run(model, x=x)
            np.testing.assert_allclose(got, wanted, rtol=5e-3)

    def test_an_axis_from_the_front_needs_the_rank(self):
        text = "g (float[] x, float[3] s) => (float[] y) { y = LayerNormalization<axis=%d>(x, s) }"
        assert not apply(parse(text % 1), "LayerNormalization")[1]
        feeds, model = {"x": normal(2, 3), "s": normal(3)}, parse(text % -1)
        lowered, counts = apply(model, "LayerNormalization")
        assert counts == {"LayerNormalization": 1}
        assert_close(run(lowered, **feeds), run(model, **feeds))

    def test_the_standard_domain_by_its_long_name(self):
        x = normal(3)
        model = reduction("ReduceL1", 13, x, [0])
        model.opset_import[0].domain = "ai.onnx"
        assert_close(run(apply(model, "ReduceL1")[0], x=x), exact("ReduceL1", x))

    def test_unknown_name(self):
        with pytest.raises(vx.Error, match="did you mean 'ReduceLogSum'"):
            apply(parse("g (float x) => (float y) { y = Neg(x) }"), "reducelogsum")


SOFTSIGN = "g (float[3] x) => (float[3] y) { y = Softsign(x) }"


def softsign(build, node):
    (x,) = node.inputs
    return build.Div(x, build.Add(build.Abs(x), 1))


class TestUsersRewrites:
    @pytest.mark.parametrize("dtype", [np.float16, np.float32])
    def test_numbers_take_the_type_that_the_operator_asks_for(self, dtype):
        @rewrite("Relu")
        def relu(build, node):
            x = build.Reshape(node.inputs[0], [-1])
            chosen = build.Where(build.Greater(x, build.constant(0)), x, 0)
            return build.LeakyRelu(chosen, alpha=1)

        x = normal(3, dtype=dtype)
        assert_lowers(one_node("Relu", 13, {"x": x}), x=x)

    def test_integer_constants_at_opset_8(self):
        rewrite("Flatten")(lambda build, node: build.Reshape(node.inputs[0], [0, -1]))
        x = normal(2, 3, 4)
        assert_lowers(one_node("Flatten", 8, {"x": x}), x=x)

    def test_other_domains_and_several_outputs(self):
        @rewrite("Halves", domain="com.example")
        def halves(build, node):
            x = build.Gelu(node.inputs[0], domain="com.microsoft")
            return build.Split(x, outputs=2, num_outputs=2)

        model = onnx.parser.parse_model("""
            <ir_version: 8, opset_import: ["com.example": 1]>
            g (float[4] x) => (float[2] a, float[2] b) { a, b = com.example.Halves(x) }""")
        assert "com.example.Halves" in rewritable()
        x = np.array([10, -10, 0, 20], np.float32)
        assert_close(run(lower(model, "com.example.Halves"), x=x), np.split(np.maximum(x, 0), 2))

    def test_returning_an_input_renames_nothing(self):
        rewrite("Dropout")(lambda build, node: [node.inputs[0], None])
        model = parse("g (float[3] x) => (float[3] y) { y, mask = Dropout(x) }")
        assert_close(run(lower(model, "Dropout"), x=normal(3)), [normal(3)])

    def test_declining_leaves_nothing_behind(self):
        rewrite("Softsign")(lambda build, node: softsign(build, node) and None)
        model = ir.from_proto(parse(SOFTSIGN))
        assert not apply_rewrites(model, ["Softsign"])
        assert [use.node for use in model.graph.inputs[0].uses()] == list(model.graph)

    def test_a_replacement_is_rewritten_too(self):
        rewrite("Softsign")(lambda build, node: build.Mish(build.Neg(node.inputs[0])))
        x = normal(3)
        assert_close(run(lower(parse(SOFTSIGN), "Mish", "Softsign"), x=x), exact("Mish", -x))

    def test_a_function_may_have_a_rewrite_itself(self):
        @rewrite("Act", domain="local")
        def act(build, node):
            return build.Neg(node.inputs[0]) if node.outputs[0].name == "a" else None

        model = parse("""
            g (float[3] x) => (float[3] a, float[3] b) { a = local.Act(x)  b = local.Act(x) }
            <domain: "local", opset_import: ["": 18]>
            Act (v) => (w) { w = Mish(v) }""")
        x = normal(3)
        assert_close(run(lower(model, "local.Act", "Mish"), x=x), [-x, *exact("Mish", x)])

    def test_a_loop_ends(self):
        rewrite("Softsign")(lambda build, node: build.Softsign(build.Softsign(node.inputs[0])))
        with pytest.raises(vx.ModelError, match="never end: Softsign -> Softsign"):
            apply(parse(SOFTSIGN), "Softsign")

    @pytest.mark.parametrize(
        ("function", "reason"),
        [
            (lambda build, node: 1 / 0, "ZeroDivisionError"),
            (lambda build, node: 3, "expected a value from the builder, got 3"),
            (lambda build, node: [None], "expected a value from the builder, got None"),
            (lambda build, node: node.inputs * 2, "a value for each output, 1 in all, got 2"),
            (lambda build, node: node.outputs, "uses an output of the node"),
            (lambda build, node: build.Gelu(*node.inputs), "opset 18 has no operator 'Gelu'"),
            (lambda build, node: build.Elu(*node.inputs, alfa=1), "did you mean 'alpha'"),
            (lambda build, node: build.Add(*node.inputs), "input size 1"),
            (lambda build, node: build.IsNaN(*node.inputs), "expected FLOAT, got BOOL"),
        ],
    )
    def test_mistakes_name_the_rewrite_and_the_node(self, function, reason):
        rewrite("Softsign")(function)
        with pytest.raises(vx.ModelError, match=reason) as caught:
            apply(one_node("Softsign", 18, {"x": normal(3)}), "Softsign")
        assert "'Softsign' (test_rewrites.<lambda>) failed on node 'it'" in str(caught.value)


class TestRegistry:
    def test_opset_ranges_are_inclusive(self):
        rewrite("Softsign", since=9, until=12)(softsign)
        rewrite("Softsign", since=14)(softsign)
        applied = [opset for opset in range(8, 16) if apply(parse(SOFTSIGN, opset), "Softsign")[1]]
        assert applied == [9, 10, 11, 12, 14, 15]

    def test_a_built_in_gives_way_at_those_opsets_and_a_plugins_needs_override(self):
        rewrite("Mish", until=18)(softsign)
        with pytest.raises(vx.Error, match=r"'Mish' already has a rewrite at opset 1, by .*softs"):
            rewrite("Mish", until=18)(softsign)
        rewrite("Mish", domain="ai.onnx", until=18, override=True)(softsign)
        for opset, is_ours in [(18, True), (19, False)]:
            lowered = lower(one_node("Mish", opset, {"x": normal(3)}), "Mish")
            assert ("Abs" in operators(lowered)) == is_ours

    def test_the_built_ins_are_listed(self):
        assert rewritable() == sorted(FIRST_OPSETS)

    def test_misuse_of_the_decorator(self):
        with pytest.raises(vx.Error, match="expected the name of an ONNX operator"):
            rewrite(softsign)
        with pytest.raises(vx.Error, match="until: expected an opset of 13 or more, got 11"):
            rewrite("Softsign", since=13, until=11)

    def test_importing_it_does_not_import_onnx(self):
        code = "import sys, vxpipe.compiler.rewrites.catalogue; sys.exit('onnx' in sys.modules)"
        assert subprocess.run([sys.executable, "-c", code]).returncode == 0
