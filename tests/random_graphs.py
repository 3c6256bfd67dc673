"""Seeded graphs of image ops, with repeats, constants and dead ends for the passes to find."""

import random

import numpy as np

import vxpipe as vx

POLICIES = ("saturate", "wrap")
BORDERS = ("undefined", "replicate", "constant")


def random_graph(seed, size, *, steps=14, for_onnx=False):
    """Its input `frame` is in colour. `for_onnx` keeps to what lowers without any error."""
    rng, graph, ops = random.Random(seed), vx.Graph(), vx.ops
    rgb = ops.color_convert(graph.input("frame"), to=rng.choice(["rgb", "bgr", "rgbx"]))
    pool = {"u8": [ops.channel_extract(rgb, channel=name) for name in "rgb"], "s16": []}
    pool["s16"].append(ops.subtract(*pool["u8"][:2], to="s16"))
    if not for_onnx:
        plain = [
            graph.node(name, "uniform_image", value=rng.randrange(256), size=size) for name in "ab"
        ]
        pool["u8"] += [plain[0], ops.gaussian3x3(ops.add(*plain))]
    outputs = []

    def pick(format=None):
        format = format or rng.choice(list(pool))
        return rng.choice(pool[format][-4:] if rng.random() < 0.7 else pool[format]), format

    def arithmetic():
        (a, first), (b, second) = pick(), pick()
        to = "s16" if "s16" in (first, second) else rng.choice(["u8", "s16"])
        name = rng.choice(["add", "subtract", "multiply"])
        params = {"policy": rng.choice(POLICIES), "to": to}
        if name == "multiply":
            params["scale"] = rng.choice(
                [1, 2, 0.5, 1 / 256, 2**-15] + [1 / 255, 0.3] * (not for_onnx)
            )
            params["rounding"] = rng.choice(["to_zero", "to_nearest_even"])
            a, b = (pick("u8")[0], pick("u8")[0]) if for_onnx else (a, b)
        return name, (a, b), params, to

    def alike():
        a, format = pick()
        return rng.choice(["abs_diff", "min", "max"]), (a, pick(format)[0]), {}, format

    def bytes_():
        name = rng.choice(["and", "or", "xor", "not", "weighted_average"])
        alpha = rng.choice([0, 0.25, 1]) if for_onnx else rng.random()
        inputs = [pick("u8")[0] for _ in range(1 if name == "not" else 2)]
        return name, inputs, {"alpha": alpha} if "_" in name else {}, "u8"

    def depth():
        a, format = pick()
        params = {"policy": rng.choice(POLICIES), "shift": rng.randrange(8)}
        return "convert_depth", [a], params, "u8" if format == "s16" else "s16"

    def threshold():
        ends = [rng.randint(-300, 300) for _ in range(2)]
        params = rng.choice([{"value": ends[0]}, {"lower": ends[0], "upper": ends[1]}, {}])
        if rng.random() < 0.3:
            params |= {"true_value": rng.randrange(256), "false_value": rng.choice([255, 7])}
        return "threshold", [pick()[0]], params, "u8"

    def table():
        a, format = pick()
        limits = (0, 256) if format == "u8" else (-32768, 32768)
        entries = np.random.default_rng(seed).integers(*limits, rng.choice([1, 17, 256]))
        return "table_lookup", [a, entries], {}, format

    def neighbours():
        name = rng.choice(
            ["box3x3", "gaussian3x3", "median3x3", "erode3x3", "dilate3x3", "convolve"]
        )
        params = {"border": rng.choice(BORDERS), "border_value": rng.randrange(256)}
        if name != "convolve":
            return name, [pick("u8")[0]], params, "u8"
        kernel = np.random.default_rng(seed).integers(-9, 20, (3, 5))
        return name, [pick("u8")[0], kernel], params | {"scale": 64}, "u8"

    for _ in range(steps):
        make = rng.choice(
            [arithmetic, arithmetic, alike, bytes_, bytes_, depth, threshold, table, neighbours]
        )
        name, inputs, params, format = make()
        for _ in range(rng.choice([1, 1, 1, 2])):
            pool[format].append(vx.call(name, *inputs, **params))
        if rng.random() < 0.1:
            pool["s16"] += ops.sobel3x3(pick("u8")[0], border=rng.choice(BORDERS))
        if rng.random() < 0.1:
            planes = [pick("u8")[0] for _ in range(3)]
            outputs.append(ops.channel_combine(*planes, to=rng.choice(["rgb", "bgr"])))
    outputs += [pool["u8"][-1], pool["s16"][-1], pick()[0], pick()[0]]
    for index, value in enumerate(outputs):
        graph.output(f"out{index}", value)
    return graph


def random_pixels(seed, size):
    """Noise, with the extreme levels well represented."""
    noise = np.random.default_rng(seed).integers(-40, 296, (size[1], size[0], 3))
    return noise.clip(0, 255).astype(np.uint8)
