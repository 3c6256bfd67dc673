"""`vxpipe init`: a pipeline file for a model, from what the model shows of itself."""

from __future__ import annotations

import os
from pathlib import Path

from vxpipe.formats.yaml_writer import one_line
from vxpipe.graph.document import Endpoint
from vxpipe.inference.model import describe, is_model_path
from vxpipe.inference.model_files import open_model
from vxpipe.media.sources import find_sources
from vxpipe.media.urls import is_path
from vxpipe.ops.tasks.suggestions import Setting, suggested

SAMPLE = Path(__file__).with_name("sample.mp4")


def starter_pipeline(
    reference: str, source: str | None, op: str | None, family: str | None, plugins: list[str]
) -> str:
    """Paths are absolute, since the file may be saved anywhere."""
    model = open_model(reference)
    reference = str(model.path) if is_model_path(reference) else reference
    suggestion, source = suggested(model, reference, op, family), source or str(SAMPLE)
    source = os.path.abspath(source) if is_path(source) else source
    is_still = all(found.is_still for found in find_sources(Endpoint(source)))

    about = " ".join(describe(model.outputs[:2]).split()) + " and more" * (len(model.outputs) > 2)
    lines = [
        f"# The model gives {about}.",
        f"# `vxpipe ops {suggestion.op}` lists all parameters.",
        "version: 1",
        *[f"plugins: {one_line(plugins)}"] * bool(plugins),
        "inputs:",
        f"  frame: {one_line(source)}  # or: vxpipe run FILE -i VIDEO",
        "nodes:",
    ]
    for name, node in suggestion.nodes.items():
        if isinstance(node, dict):
            pairs = ", ".join(f"{key}: {one_line(value)}" for key, value in node.items())
            lines.append(f"  {name}: {{{pairs}}}")
        else:
            lines += [f"  {name}:", *map(_line, node)]
    lines.append("outputs:")
    lines += [f"  {one_line(name)}: out/{{stem}}{end}" for name, end in suggestion.records.items()]
    if suggestion.picture:
        lines.append(f"  {suggestion.picture}: out/{{stem}}-view{'.jpg' if is_still else '.mp4'}")
    return "\n".join(lines)


def _line(setting: Setting) -> str:
    value = "1/255" if setting.value == 1 / 255 else one_line(setting.value)
    remark = f"  # {setting.remark}" * bool(setting.remark)
    return f"    {'# ' * setting.is_example}{setting.key}: {value}{remark}"
