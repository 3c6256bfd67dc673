"""The steps that every task begins with: the tunnel, any side inputs, and the model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vxpipe.data.image import Image
from vxpipe.data.tensor import Tensor
from vxpipe.errors import Mismatch, show, suggest
from vxpipe.graph.op import part
from vxpipe.inference.model import Model, ModelPort, image_port
from vxpipe.inference.runner import Runner
from vxpipe.ops.tensor.inference import infer
from vxpipe.ops.tensor.tunnel import image_to_tensor


@part("side_input")
def _side_input(pixels: Tensor, *, name: str, shape: tuple[int | None, ...], dtype: str) -> Tensor:
    assert pixels.geometry is not None
    width, height = pixels.geometry.size
    if name == "orig_target_sizes":  # the tensor's own, so that boxes come out in its pixels
        return Tensor(np.array([[width, height]], dtype))
    rows, columns = (None, None, *shape)[-2:]
    return Tensor(np.ones((1, rows or height, columns or width), dtype))


def run_model(image: Image, model: Model, settings: Mapping[str, Any]) -> dict[str, Tensor]:
    """The model's outputs by name."""
    pixels = image_to_tensor(image, **settings)
    inputs = [
        pixels
        if port is image_port(model)
        else _side_input(pixels, name=port.name, shape=port.shape or (), dtype=str(port.dtype))
        for port in model.inputs
    ]
    raw = infer(*inputs, model=Runner(model))
    names = [port.name for port in model.outputs]
    return dict(zip(names, raw if isinstance(raw, tuple) else [raw], strict=True))


def choose_output(model: Model, name: str | None, usual: Sequence[str]) -> ModelPort:
    """The output that the node names, or else the only one, or else the first of the `usual`."""
    ports = {port.name: port for port in model.outputs}
    if name is not None and name not in ports:
        fix = suggest(name, ports, "outputs")
        raise Mismatch(f"an output of {model.name}", show(name), fix, about="output")
    for candidate in [name, *(ports if len(ports) == 1 else usual)]:
        if candidate in ports:
            return ports[candidate]
    raise Mismatch(
        f"a model with one output, or with one named {' or '.join(usual)}",
        ", ".join(ports),
        "name one with `output:`",
        about="model",
    )
