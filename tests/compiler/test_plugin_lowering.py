"""A plugin's ops in fused loops, merged models and exports, against plain NumPy."""

import runpy
import sys

import numpy as np
import pytest
from support import canned_model, identity_model, means_model, noise, pipeline, succeed, write
from test_device_path import is_merged, runs  # noqa: F401
from test_export import exported
from test_families import BOX, CORNERS, SQUARE
from test_not_a_number import REAL
from test_passes import loops  # noqa: F401

import vxpipe as vx

PLUGIN = """
from typing import NamedTuple

import numpy as np
import vxpipe as vx


def tint_of(pixel, *, warmth):
    red, green, blue = map(pixel.channel, "rgb")
    is_loud = (red * green).between(40000, 70000, 9, -9)
    return red + warmth, (3 * green >> 2) + is_loud + (green >> 20), 255 - blue.distance(red)


@vx.op(rule=lambda image, *, to: vx.ImageType(to, image.size), formula=tint_of)
def tint(image: vx.Image, *, warmth: int = 30, to: str = "rgb") -> vx.Image:
    red, green, blue = image.numpy("rgb").astype(int).transpose(2, 0, 1)
    green = 3 * green // 4 + np.where(red * green >= 40000, 9, -9)
    pixels = np.dstack([red + warmth, green, 255 - abs(blue - red)]).clip(0, 255)
    return vx.Image.from_numpy(np.uint8(pixels)).convert(to)


def rooted(pixels):
    return np.sqrt(pixels[..., ::-1] * 255)


@vx.op(rule=lambda image: vx.ImageType("rgb", image.size), lowering=rooted)
def gamma(image: vx.Image) -> vx.Image:
    return vx.Image.from_numpy(np.uint8(np.rint(rooted(image.numpy("rgb").astype(float)))))


@vx.op(rule=lambda pixels: pixels, lowering=lambda x: x - x.min(axis=(0, 1, 2, 3)))
def lift(pixels: vx.Tensor) -> vx.Tensor:
    numbers = pixels.numpy() - pixels.numpy().min()
    return vx.Tensor.from_numpy(numbers, layout=pixels.layout, geometry=pixels.geometry)


class Likeness(NamedTuple):
    scores: np.ndarray
    best: np.ndarray


def compared(vector, known):
    scores = known @ vector
    return Likeness(scores, np.argmax(scores[None], axis=-1))


def likeness_types(vector, known):
    return vx.TensorType(known.shape[:1], "float32"), vx.TensorType((1,), "int64")


@vx.op(rule=likeness_types, lowering=compared)
def likeness(vector: np.ndarray, known: np.ndarray) -> Likeness:
    return compared(vector, known)


@vx.family
class Rows(vx.Family):
    name = "rows"
    takes_symbols = True

    def fits(self):
        return self.model.outputs[0].name == "rows"

    def decode(self, outputs, size, threshold):
        rows = outputs["rows"][self.reaching(outputs["rows"][..., 4], threshold)]
        return vx.Candidates(boxes=rows[..., :4], scores=rows[..., 4], class_ids=rows[..., 5])
"""
FRAME = noise(1, 8, 8)[0]


@pytest.fixture(autouse=True)
def _plugin(_isolated):
    runpy.run_path(str(write("plugin.py", PLUGIN)))


def tinted(frame, warmth=30):
    red, green, blue = np.moveaxis(frame.astype(float), 2, 0)
    green = np.floor(green * 0.75) + 18 * (red * green >= 40000) - 9
    return np.clip(np.stack([red + warmth, green, 255 - np.abs(blue - red)], 2), 0, 255)


@pytest.mark.parametrize("to", ["rgb", "bgr"])
def test_a_formula_is_fused(loops, to):  # noqa: F811
    pipe = pipeline(lambda frame: vx.ops.tint(vx.ops.tint(frame, to=to), warmth=-70, to=to))
    frame = noise(1)[0]
    made = pipe(frame)["out"]
    assert (made.format, loops) == (to, [True])
    np.testing.assert_array_equal(made.numpy("rgb"), tinted(tinted(frame), -70))


def test_the_kernel_takes_a_format_that_the_formula_does_not_read(loops):  # noqa: F811
    video = vx.Image.from_numpy(FRAME).convert("nv12")
    made = pipeline(lambda frame: vx.ops.tint(vx.ops.tint(frame)))(video)["out"]
    assert loops == [False]
    np.testing.assert_array_equal(made.numpy(), tinted(tinted(video.numpy("rgb"))))


@pytest.fixture(params=["host", "device", "export", REAL])
def run(request, runs):  # noqa: F811
    """From a graph's builder and a frame to the result, with a check that all of it was lowered."""
    provider = "cpu"
    if request.param == "device":
        provider, _ = "cuda", request.getfixturevalue("gpu")
    elif request.param == "real":
        provider = request.getfixturevalue("provider")

    def run(build, frame, field=None):
        pipe = pipeline(build, provider=provider)
        if request.param == "export":
            return exported(pipe)(frame)[f"out.{field}" if field else "out"]
        made = pipe(frame)["out"]
        if provider != "cpu":
            placed = vx.apply_passes(pipe.graph, ["expand", "place"], provider=provider)
            assert [node.op for node in placed.nodes.values()] == ["merged"]
            assert is_merged(runs[-1])
        return getattr(made, field) if field else made.numpy()

    return run


def test_image_and_tensor_ops_go_before_a_model(run):
    def build(frame):
        image = vx.ops.gamma(vx.ops.tint(vx.ops.color_convert(frame, to="bgr"), to="bgr"))
        return vx.ops.infer(vx.ops.lift(vx.ops.image_to_tensor(image)), model=identity_model())

    expected = np.rint(np.sqrt(tinted(FRAME)[..., ::-1] * 255)).transpose(2, 0, 1)[None]
    np.testing.assert_allclose(run(build, FRAME), expected - expected.min(), atol=1e-3)


@pytest.mark.parametrize("output", ["scores", "best"])
def test_an_op_goes_after_a_model_and_sees_the_kernels_shapes(run, output):
    known, means = np.float32([[1, 0, 0], [1, 2, 1], [0, 1, -1], [2, 0, 0]]), FRAME.mean((0, 1))

    def build(frame):
        vector = vx.ops.embed(frame, model=means_model(), scale=1)
        return getattr(vx.ops.likeness(vector, known), output)

    scores = np.float32(known @ means / np.linalg.norm(means))
    expected = scores if output == "scores" else np.int64([1])
    np.testing.assert_allclose(run(build, FRAME), expected, atol=1e-5, strict=True)


def test_a_family_finds_its_way_back_through_a_lowered_op(run):
    model = canned_model("m.onnx", {"rows": [[[*CORNERS, 0.9, 1], [*CORNERS + 20, 0.1, 0]]]})

    def build(frame):
        raw = vx.ops.infer(vx.ops.lift(vx.ops.image_to_tensor(frame, size=64)), model=model)
        return vx.ops.decode_detections(raw, model=model)

    np.testing.assert_allclose(run(build, SQUARE, "boxes"), [BOX], atol=0.01)


@pytest.mark.slow
def test_a_run_on_the_cpu_loads_nothing_of_lowering():
    script = f"""if True:
        import sys, numpy as np, vxpipe as vx, plugin
        graph = vx.Graph()
        image = plugin.gamma(plugin.tint(plugin.tint(graph.input("frame"))))
        graph.output("out", vx.ops.classify(image, model="{means_model()}", scale=1))
        vx.compile(graph, provider="cpu")(np.zeros((8, 8, 3), np.uint8))
        print([name for name in sys.modules if "emitters" in name or "lowering" in name])
    """
    assert succeed(sys.executable, "-c", script) == "[]\n"


def tensor_op(lowering, dtype="float32"):
    @vx.op(rule=lambda x: vx.TensorType(x.shape, dtype), lowering=lowering, override=True)
    def mine(x: np.ndarray) -> np.ndarray:
        return lowering(x).astype(dtype)

    return mine


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * 0.5 + x / 3,
        lambda x: ((x > 200) | (x < 50)) * 255,
        lambda x: x[:, ::-1, :, 7::-1] + x[..., ::8].astype(np.float32),
        lambda x: np.tanh(x / 255) ** 2 - np.mean(x, axis=1, keepdims=True),
        lambda x: (
            np.clip(x, None, 99).reshape((1, 3, 8, 8)) * 1.0 + (x > 9).sum(axis=-1)[..., None]
        ),
    ],
)
def test_symbols_compute_as_numpy_does_on_bytes(function):
    mine = tensor_op(function)
    pipe = pipeline(lambda frame: mine(vx.ops.image_to_tensor(frame, dtype="uint8")))
    expected = function(FRAME.transpose(2, 0, 1)[None])
    np.testing.assert_allclose(exported(pipe)(FRAME)["out"], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (np.sort, "do not take np.sort"),
        (np.arctan, "np.arctan"),
        (lambda x: x * len(x), "no value or length"),
        (lambda x: x + x[x > 300].sum(), "use np.where"),
        (lambda x: np.ones((1, 3, 8, 8)), "not a symbol"),
    ],
)
def test_a_wrong_lowering_is_named_in_an_export_and_stays_on_the_host(gpu, function, words):
    mine, model = tensor_op(function), identity_model()
    pipe = pipeline(
        lambda frame: mine(vx.ops.infer(vx.ops.image_to_tensor(frame), model=model)),
        provider="cuda",
    )
    with pytest.raises(vx.GraphError, match=f"node 'mine'.*{words}"):
        exported(pipe)
    expected = function(np.float32(FRAME.transpose(2, 0, 1)[None]))
    np.testing.assert_allclose(pipe(FRAME)["out"].numpy(), expected, atol=1e-3)


def test_a_lowering_that_breaks_its_rule_gives_way_to_the_kernel_and_is_not_exported(gpu, caplog):
    @vx.op(rule=lambda x: x, lowering=lambda x: x[0])
    def same(x: np.ndarray) -> np.ndarray:
        return x

    model = means_model()
    pipe = pipeline(
        lambda frame: same(vx.ops.infer(vx.ops.image_to_tensor(frame), model=model)),
        provider="cuda",
    )
    np.testing.assert_allclose(pipe(FRAME)["out"].numpy(), FRAME.mean((0, 1))[None], atol=1e-3)
    assert "the lowering of same gave [3]" in caplog.text
    with pytest.raises(vx.ModelError, match=r"(?s)would not be valid.*lowering of same"):
        exported(pipe)


def test_an_image_op_that_changes_the_size_is_neither_fused_nor_lowered(loops):  # noqa: F811
    def halved(image):
        return vx.ImageType("u8", image.size and (image.size[0] // 2, image.size[1]))

    @vx.op(rule=halved, formula=lambda pixel: pixel.level)
    def halve(image: vx.Image) -> vx.Image:
        return vx.Image.from_numpy(image.numpy()[:, ::2])

    pipe = pipeline(lambda frame: halve(vx.ops.channel_extract(frame, channel="g")))
    np.testing.assert_array_equal(pipe(FRAME)["out"].numpy(), FRAME[:, ::2, 1])
    assert loops == [False]
    with pytest.raises(vx.GraphError, match="the size of an input"):
        exported(pipe)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        (lambda a: a.level * 0.5, "0.5 is no whole number"),
        (lambda a: a.level if a.level == 3 else a.level + 1, "choose with `between`"),
        (lambda a: a.level * a.level * a.level * a.level, "32 bits"),
        (lambda a: (a.level, 7), "returned a term, 7"),
    ],
)
def test_a_wrong_formula_says_what_is_wrong(formula, words):
    @vx.op(rule=lambda image: image, formula=formula)
    def mine(image: vx.Image) -> vx.Image:
        return image

    with pytest.raises(vx.NodeError, match=f"the formula of mine.*{words}"):
        pipeline(lambda frame: vx.ops.not_(mine(frame)))(FRAME[..., 0])


def test_a_form_that_cannot_be_used_is_refused_where_it_is_declared():
    def plain(image: vx.Image) -> vx.Image: ...

    class Stateful:
        def __call__(self, image: vx.Image) -> vx.Image: ...

    for kernel, options, words in [
        (plain, {"formula": abs}, "no rule"),
        (plain, {"rule": abs, "lowering": True}, "a function as the lowering"),
        (plain, {"rule": abs, "formula": abs, "lowering": abs}, "serves as both"),
        (Stateful, {"rule": abs, "lowering": abs}, "has state"),
    ]:
        with pytest.raises(vx.Error, match=words):
            vx.op(**options)(kernel)
