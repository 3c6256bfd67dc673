"""`vxpipe ops`: the ops' declarations as text."""

from __future__ import annotations

import textwrap
from typing import Any

from vxpipe.cli.terminal import columns
from vxpipe.graph.op import OPS, Op
from vxpipe.graph.parameters import NO_DEFAULT, Parameter
from vxpipe.graph.signature import Port


def overview() -> str:
    return columns([(name, op.doc.partition("\n")[0]) for name, op in sorted(OPS.all().items())])


def describe(op: Op[..., Any]) -> str:
    sections = {
        "inputs": [_entry(port.name, port_words(port), port.doc) for port in op.inputs],
        "parameters": [_entry(p.name, parameter_words(p), p.doc) for p in op.params.values()],
        "outputs": [_entry(port.name, port.expects, port.doc) for port in op.outputs],
    }
    listed = ["\n".join([f"{title}:", *entries]) for title, entries in sections.items() if entries]
    return "\n\n".join(filter(None, [op.name, op.doc, *listed]))


def port_words(port: Port) -> str:
    return port.expects + (
        "; any number" if port.variadic else "" if port.required else "; optional"
    )


def parameter_words(parameter: Parameter) -> str:
    default = parameter.default
    if parameter.required:
        return f"{parameter.expects}; required"
    if default is None or default is NO_DEFAULT:
        return parameter.expects
    return (
        f"{parameter.expects}; default {str(default).lower() if type(default) is bool else default}"
    )


def _entry(name: str, words: str, doc: str) -> str:
    note = textwrap.wrap(doc, 96, initial_indent=" " * 6, subsequent_indent=" " * 6)
    return "\n".join([f"  {name}: {words}", *note])
