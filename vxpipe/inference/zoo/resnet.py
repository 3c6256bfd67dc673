"""ResNet v1.5 as ONNX. Depth and block type are read off the weights."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from typing import TypeAlias

import numpy as np
import onnx

from vxpipe.data.arrays import Array
from vxpipe.inference.zoo.builder import Builder

Layer: TypeAlias = tuple[str, str]
"""The names of a convolution and of the batch normalisation after it."""

_NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class Naming:
    """What a publisher calls each layer. Stages, blocks and layers count from 0."""

    stem: Layer
    layer: Callable[[int, int, int], Layer]
    shortcut: Callable[[int, int], Layer]
    head: str


def _pair(prefix: str) -> Layer:
    return f"{prefix}.convolution", f"{prefix}.normalization"


TIMM = Naming(
    stem=("conv1", "bn1"),
    layer=lambda s, b, n: (f"layer{s + 1}.{b}.conv{n + 1}", f"layer{s + 1}.{b}.bn{n + 1}"),
    shortcut=lambda s, b: (f"layer{s + 1}.{b}.downsample.0", f"layer{s + 1}.{b}.downsample.1"),
    head="fc",
)
TRANSFORMERS = Naming(
    stem=_pair("resnet.embedder.embedder"),
    layer=lambda s, b, n: _pair(f"resnet.encoder.stages.{s}.layers.{b}.layer.{n}"),
    shortcut=lambda s, b: _pair(f"resnet.encoder.stages.{s}.layers.{b}.shortcut"),
    head="classifier.1",
)


def classifier(
    weights: Mapping[str, Array], naming: Naming, size: Sequence[int]
) -> onnx.ModelProto:
    """A model from `pixel_values`, any number of pictures of `size`, to `logits`."""
    graph = Builder()
    features = Backbone(graph, weights, naming).build("pixel_values")
    pooled = graph.add("Flatten", graph.add("GlobalAveragePool", features))
    matrix, bias = weights[f"{naming.head}.weight"], weights[f"{naming.head}.bias"]
    graph.add("Gemm", pooled, matrix, bias, transB=1, output="logits")
    width, height = size
    inputs = {"pixel_values": ("batch", 3, height, width)}
    return graph.model("resnet", inputs, {"logits": ("batch", len(bias))})


@dataclass
class Backbone:
    graph: Builder
    weights: Mapping[str, Array]
    naming: Naming

    def build(self, pixels: str) -> str:
        x = self.graph.add("Relu", self._convolve(pixels, self.naming.stem, stride=2))
        x = self.graph.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage in range(4):
            blocks = self._present(self.naming.layer(stage, block, 0) for block in count())
            for block in range(len(blocks)):
                x = self._block(x, stage, block)
        return x

    def _block(self, x: str, stage: int, block: int) -> str:
        stride = 2 if stage > 0 and block == 0 else 1
        layers = self._present(self.naming.layer(stage, block, n) for n in count())
        strided = layers[-2]  # the first 3x3 convolution, in basic and bottleneck blocks alike
        y = x
        for layer in layers:
            y = self._convolve(y, layer, stride if layer == strided else 1)
            if layer != layers[-1]:
                y = self.graph.add("Relu", y)
        for shortcut in self._present([self.naming.shortcut(stage, block)]):
            x = self._convolve(x, shortcut, stride)
        return self.graph.add("Relu", self.graph.add("Add", x, y))

    def _present(self, layers: Iterable[Layer]) -> list[Layer]:
        return list(takewhile(lambda layer: f"{layer[0]}.weight" in self.weights, layers))

    def _convolve(self, x: str, layer: Layer, stride: int) -> str:
        """A convolution with its batch normalisation folded in."""
        kernel = self.weights[f"{layer[0]}.weight"]
        gamma, beta, mean, variance = (
            self.weights[f"{layer[1]}.{part}"].astype(np.float64)
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = gamma / np.sqrt(variance + _NORM_EPSILON)
        return self.graph.add(
            "Conv",
            x,
            kernel * gain[:, None, None, None],
            beta - mean * gain,
            strides=[stride] * 2,
            pads=[kernel.shape[-1] // 2] * 4,
        )
