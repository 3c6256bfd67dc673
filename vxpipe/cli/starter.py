"""`vxpipe init`: a pipeline file for a model, from what the model shows of itself."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vxpipe.config.writer import one_line
from vxpipe.errors import Mismatch, show, suggest
from vxpipe.graph.graph import Endpoint
from vxpipe.inference.labels import model_labels
from vxpipe.inference.model import (
    Model,
    describe,
    image_axes,
    is_model_path,
    open_model,
    picture_axes,
)
from vxpipe.inference.preprocessing import model_preprocessing
from vxpipe.inference.runner import Runner
from vxpipe.media.sources import find_sources
from vxpipe.media.urls import is_path
from vxpipe.ops.tasks.embedding import EMBEDDING_OUTPUTS
from vxpipe.ops.tasks.families.choosing import find_family, readings
from vxpipe.ops.tasks.preprocessing import SIZES, assumed_normalisation, settle
from vxpipe.ops.tasks.running import has_proportions, output_layout, stated_op

SAMPLE = Path(__file__).with_name("sample.mp4")


@dataclass(frozen=True)
class _Task:
    value: str
    sink: str
    is_drawn: bool = True
    doubt: str = ""
    """What else a model with such outputs might be."""


_TASKS = {
    "detect": _Task("objects", ".jsonl"),
    "classify": _Task("top", ".jsonl", doubt="embed, if it gives features and not classes"),
    "embed": _Task("vector", ".npy", is_drawn=False),
    "segment": _Task("classes", "", doubt="infer, if these are not maps of classes"),
    "depth": _Task("depth", "", doubt="segment, if it gives a foreground mask"),
    "image_to_image": _Task("view", "", False, "segment, if it gives scores for 3 classes"),
    "infer": _Task("raw", ".jsonl", is_drawn=False),
}
_Lines = list[tuple[str, str]]
"""Each line of YAML, with its comment."""


def starter_pipeline(
    reference: str, source: str | None, op: str | None, family: str | None, plugins: list[str]
) -> str:
    """Paths are absolute, since the file may be saved anywhere."""
    model = open_model(reference)
    reference = str(model.path) if is_model_path(reference) else reference
    if op is not None and op not in _TASKS:
        raise Mismatch(
            "an op that runs a model", show(op), suggest(op, _TASKS, "ops"), about="--op"
        )
    op, is_certain = (op or "detect", True) if op or family else _task_of(model)
    task, source = _TASKS[op], source or str(SAMPLE)
    source = os.path.abspath(source) if is_path(source) else source
    is_still = all(found.is_still for found in find_sources(Endpoint(source)))

    lines: _Lines = [
        ("version: 1", ""),
        *[(f"plugins: {one_line(plugins)}", "")] * bool(plugins),
        ("inputs:", ""),
        (f"  frame: {one_line(source)}", "or: vxpipe run FILE -i VIDEO"),
        ("nodes:", ""),
    ]
    if op == "infer":
        lines += [("  pixels:", ""), ("    op: image_to_tensor", ""), ("    in: frame", "")]
        lines += _settings(_tunnel(model), "check these against how it was trained")
    lines += [
        (f"  {task.value}:", ""),
        (f"    op: {op}", "" if is_certain or not task.doubt else f"or {task.doubt}"),
        (f"    in: {'pixels' if op == 'infer' else 'frame'}", ""),
        (f"    model: {one_line(reference)}", ""),
    ]
    if op == "detect":
        lines += _detector(model, family)
    elif op != "infer":
        lines += _settings(_assumptions(model, op), "assumed: use what it was trained with")
    if task.is_drawn:
        lines.append((f"  view: {{op: draw, in: [frame, {task.value}]}}", ""))

    lines.append(("outputs:", ""))
    values = [task.value]
    if op == "infer" and len(model.outputs) > 1:
        values = [f"raw.{port.name}" for port in model.outputs]
    if task.sink:
        lines += [(f"  {one_line(value)}: out/{{stem}}{task.sink}", "") for value in values]
    if task.is_drawn or task.value == "view":
        lines.append((f"  view: out/{{stem}}-view{'.jpg' if is_still else '.mp4'}", ""))
    about = " ".join(describe(model.outputs[:2]).split()) + " and more" * (len(model.outputs) > 2)
    head = f"# The model gives {about}.\n# `vxpipe ops {op}` lists all parameters.\n"
    return head + "\n".join(line + f"  # {comment}" * bool(comment) for line, comment in lines)


def _task_of(model: Model) -> tuple[str, bool]:
    """The op for a model, and whether the model says so itself."""
    if op := stated_op(model):
        return op, True
    ports = {port.name: port for port in model.outputs}
    if ports.keys() & set(EMBEDDING_OUTPUTS) and "logits" not in ports:
        return "embed", True
    if "predicted_depth" in ports:
        return "depth", True
    if readings(model):
        return "detect", True
    port = (
        ports.get("logits") or ports.get("out") or (model.outputs[0] if len(ports) == 1 else None)
    )
    if (
        port is None
        or port.shape is None
        or port.shape[0] not in (None, Runner(model).fixed_batch or 1)
    ):
        return "infer", False
    sides = port.shape[1:]
    if port.name != "out" and sum(side != 1 for side in sides) <= 1 and None not in sides[1:]:
        return "classify", model_labels(model) is not None
    if len(sides) == 3 or (len(sides) == 2 and has_proportions(model, sides)):
        channels = port.shape[output_layout(model, port).index("c")] if len(sides) == 3 else 1
        if "float" not in str(port.dtype) and channels == 1:
            return "segment", False
        if picture_axes(port.shape) and channels == image_axes(model).channels:
            return ("segment" if model_labels(model) else "image_to_image"), False
        return ("depth" if channels == 1 else "segment"), False
    return "infer", False


def _detector(model: Model, family: str | None) -> _Lines:
    if family is None and len(remaining := readings(model)) > 1:
        raise Mismatch(
            f"one reading of {model.name}'s {describe(model.outputs)}",
            " or ".join(reading.name for reading in remaining),
            "choose with --family; if it is no detector, name another --op",
        )
    reading = find_family(model, family, None)
    names = reading.class_names()
    lines = [(f"    family: {reading.name}", ""), (f"    threshold: {reading.threshold}", "")]
    usual = {key: value for key, value in reading.preprocessing.items() if key in SIZES}
    if (size := _missing_size(model, model_preprocessing(model))) and usual != {"size": None}:
        lines += _settings(usual or size, "assumed: use what it was trained at")
    if names is None:
        return [*lines, ("    # labels: names.txt", "the model has no class names")]
    if len(names) == 1:
        return lines
    example = one_line([name for name in names if name not in ("N/A", "background")][:2])
    return [*lines, (f"    # classes: {example}", f"keep only some of its {len(names)}")]


def _assumptions(model: Model, op: str) -> dict[str, Any]:
    stated = model_preprocessing(model)
    size = _missing_size(model, stated)
    if size and op not in ("classify", "embed"):
        size = {"multiple": 32}  # most such models halve their input up to five times
    return size | dict(assumed_normalisation(model, stated, imagenet=op != "image_to_image"))


def _missing_size(model: Model, stated: Mapping[str, Any]) -> dict[str, Any]:
    axes = image_axes(model)
    return {} if stated.keys() & SIZES or (axes.width and axes.height) else {"size": [224, 224]}


def _tunnel(model: Model) -> dict[str, Any]:
    return settle(model, {**_assumptions(model, "classify"), **model_preprocessing(model)}, {})


def _settings(settings: Mapping[str, Any], comment: str) -> _Lines:
    return [
        (f"    {key}: {'1/255' if value == 1 / 255 else one_line(value)}", comment * (index == 0))
        for index, (key, value) in enumerate(settings.items())
    ]
