"""DETR as ONNX, for pictures of any size, from the weights that transformers publishes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from vxpipe.data.arrays import Array
from vxpipe.inference.zoo import resnet
from vxpipe.inference.zoo.builder import Builder

_BACKBONE = "model.backbone.conv_encoder.model."
_TEMPERATURE = 10_000


def detector(weights: Mapping[str, Array], config: Mapping[str, Any]) -> onnx.ModelProto:
    """A model from `pixel_values` to `logits` and `pred_boxes`. No pixel is taken for padding."""
    graph = Builder()
    backbone = {name.removeprefix(_BACKBONE): array for name, array in weights.items()}
    features = resnet.Backbone(graph, backbone, resnet.TIMM).build("pixel_values")
    kernel, bias = (weights[f"model.input_projection.{part}"] for part in ("weight", "bias"))
    features = graph.add("Conv", features, kernel, bias)

    net = _Transformer(graph, weights, config["d_model"], config["encoder_attention_heads"])
    memory, places = net.tokens(features), net.places(features)
    for index in range(config["encoder_layers"]):
        layer = f"model.encoder.layers.{index}"
        keys = graph.add("Add", memory, places)
        memory = net.attend(f"{layer}.self_attn", memory, keys, keys, memory)
        memory = net.feed_forward(layer, memory)

    slots = graph.constant(weights["model.query_position_embeddings.weight"][None])
    keys = graph.add("Add", memory, places)
    # Zeros for each query of each picture, made from the memory so that they have its batch.
    state = graph.add("Mul", graph.add("ReduceMean", memory, axes=[1]), np.zeros((1, 1, 1)))
    state = graph.add("Mul", state, slots)
    for index in range(config["decoder_layers"]):
        layer = f"model.decoder.layers.{index}"
        queries = graph.add("Add", state, slots)
        state = net.attend(f"{layer}.self_attn", state, queries, queries, state)
        queries = graph.add("Add", state, slots)
        state = net.attend(f"{layer}.encoder_attn", state, queries, keys, memory)
        state = net.feed_forward(layer, state)
    state = net.normalise("model.decoder.layernorm", state)

    graph.add("Identity", net.linear("class_labels_classifier", state), output="logits")
    for index in range(2):
        state = graph.add("Relu", net.linear(f"bbox_predictor.layers.{index}", state))
    graph.add("Sigmoid", net.linear("bbox_predictor.layers.2", state), output="pred_boxes")
    rows, classes = ("batch", config["num_queries"]), len(weights["class_labels_classifier.bias"])
    inputs = {"pixel_values": ("batch", 3, "height", "width")}
    return graph.model("detr", inputs, {"logits": (*rows, classes), "pred_boxes": (*rows, 4)})


@dataclass
class _Transformer:
    graph: Builder
    weights: Mapping[str, Array]
    width: int
    heads: int

    def tokens(self, maps: str) -> str:
        flat = self.graph.add("Reshape", maps, np.array([0, self.width, -1]))
        return self.graph.add("Transpose", flat, perm=[0, 2, 1])

    def places(self, maps: str) -> str:
        """Sines and cosines of each cell's row, and then of its column, both scaled to 2 pi."""
        add, channel = self.graph.add, np.arange(self.width // 2)
        rates = 2 * np.pi / _TEMPERATURE ** (channel // 2 * 2 / len(channel))
        phases = channel % 2 * np.pi / 2  # every other one is a cosine
        plane = add("Slice", maps, np.array([0, 0]), np.array([1, 1]), np.array([0, 1]))
        ones = add("Expand", np.ones(1), add("Shape", plane))
        angles = []
        for axis in (2, 3):
            counts = add("CumSum", ones, np.array(axis))
            fractions = add("Div", counts, add("ReduceMax", counts, axes=[axis]))
            angles.append(
                add("Add", add("Mul", fractions, rates[:, None, None]), phases[:, None, None])
            )
        return self.tokens(add("Sin", add("Concat", *angles, axis=1)))

    def attend(self, name: str, state: str, queries: str, keys: str, values: str) -> str:
        add, depth = self.graph.add, self.width // self.heads

        def by_head(tokens: str, part: str, order: list[int], gain: float = 1) -> str:
            projected = self.linear(f"{name}.{part}_proj", tokens, gain)
            split = add("Reshape", projected, np.array([0, 0, self.heads, depth]))
            return add("Transpose", split, perm=order)

        scaled = by_head(queries, "q", [0, 2, 1, 3], depth**-0.5)
        shares = add("Softmax", add("MatMul", scaled, by_head(keys, "k", [0, 2, 3, 1])), axis=-1)
        mixed = add("MatMul", shares, by_head(values, "v", [0, 2, 1, 3]))
        mixed = add("Transpose", mixed, perm=[0, 2, 1, 3])
        change = self.linear(
            f"{name}.out_proj", add("Reshape", mixed, np.array([0, 0, self.width]))
        )
        return self.normalise(f"{name}_layer_norm", add("Add", state, change))

    def feed_forward(self, layer: str, state: str) -> str:
        hidden = self.graph.add("Relu", self.linear(f"{layer}.fc1", state))
        changed = self.graph.add("Add", state, self.linear(f"{layer}.fc2", hidden))
        return self.normalise(f"{layer}.final_layer_norm", changed)

    def linear(self, name: str, tokens: str, gain: float = 1) -> str:
        product = self.graph.add("MatMul", tokens, self.weights[f"{name}.weight"].T * gain)
        return self.graph.add("Add", product, self.weights[f"{name}.bias"] * gain)

    def normalise(self, name: str, tokens: str) -> str:
        gain, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.graph.add("LayerNormalization", tokens, gain, bias, axis=-1, epsilon=1e-5)
