"""Checks a file's outline, and merges it over the file that it `extends`."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vxpipe.errors import GraphError, Location, Mismatch, Problem, shorten, show, suggest
from vxpipe.formats.scalars import as_text
from vxpipe.formats.settings import RUNTIME_KEYS
from vxpipe.formats.yaml_tree import PLAIN_SPACES, Block, Items, read_document

VERSION = 1
SECTIONS = ("params", "inputs", "nodes", "outputs", "runtime", "attrs")
TOP_KEYS = ("version", "extends", "plugins", *SECTIONS)


@dataclass
class PipelineFile:
    """A file with everything that it extends. Each section is a mapping, perhaps empty."""

    paths: list[Path]
    sections: dict[str, Block]
    plugins: list[tuple[Any, Location]]
    problems: list[Problem]
    added: list[tuple[str, str]] = field(default_factory=list)
    """By section and name, what a file has that the one that it extends lacks."""


def read_pipeline_file(path: Path, extending: tuple[Path, ...] = ()) -> PipelineFile:
    top, problems = read_document(path)
    if not isinstance(top, Block):
        got = "an empty file" if top is None else show(top, 40)
        error = Mismatch("a pipeline, with inputs, nodes and outputs", got)
        raise GraphError([Problem.of(error, Location(shorten(path)))])
    if top.get("version", VERSION) not in (VERSION, str(VERSION)):
        fix = f"write `version: {VERSION}`, or upgrade vxpipe if the file is newer than it"
        error = Mismatch(f"version {VERSION}", show(top["version"]), fix)
        raise GraphError([Problem.of(error, top.locations["version"])])
    for key in top.keys() - set(TOP_KEYS):
        fix = suggest(key, TOP_KEYS, "top-level keys")
        if key in RUNTIME_KEYS:
            fix = f"put it under `runtime`, as in runtime: {{{key}: ...}}"
        elif "\xa0" in key:
            fix = PLAIN_SPACES
        problems.append(Problem(f"unknown key {show(key)}", fix, top.locations[key]))

    merged = PipelineFile([], {name: Block() for name in SECTIONS}, [], [])
    if top.get("extends") is not None:
        merged = _read_base(top, path, (*extending, path.resolve()))
    merged.paths.insert(0, path)
    merged.problems += problems
    if top.get("plugins") is not None:
        merged.plugins += listed(top["plugins"], top.locations["plugins"])
    for name in SECTIONS:
        section = _section(top, name, merged.problems)
        for key, value in section.items():
            if len(merged.paths) > 1 and key not in merged.sections[name]:
                merged.added.append((name, key))
            _override(merged.sections[name], name, key, value, section.locations[key])
    return merged


def listed(value: Any, location: Location) -> list[tuple[Any, Location]]:
    """The items of a list with their lines, or the one value that stands for a list."""
    if isinstance(value, Items):
        return list(zip(value, value.locations, strict=True))
    return [(item, location) for item in (value if isinstance(value, list) else [value])]


def suggest_file(missing: Path) -> str:
    """The fix for a pipeline file that is not there."""
    return suggest(missing.name, [f.name for f in missing.parent.glob("*.y*ml")], "files there")


def _read_base(top: Block, path: Path, extending: tuple[Path, ...]) -> PipelineFile:
    location = top.locations["extends"]
    if not isinstance(name := as_text(top["extends"]), str):
        raise GraphError([Problem.of(Mismatch("one file", show(name), about="extends"), location)])
    base = path.parent / os.path.expanduser(name)
    if not base.is_file():
        fix = suggest_file(base)
        raise GraphError([Problem(f"extends: there is no file {shorten(base)}", fix, location)])
    if base.resolve() in extending:
        raise GraphError([Problem(f"extends: {name} leads back to this file", "", location)])
    return read_pipeline_file(base, extending)


def _section(top: Block, name: str, problems: list[Problem]) -> Block:
    section = top.get(name)
    if isinstance(section, Block):
        return section
    block = Block()
    if name in ("inputs", "outputs") and isinstance(section, Items | str):
        names = listed(section, top.locations[name])
        if all(
            isinstance(item, str) and (name == "outputs" or "." not in item) for item, _ in names
        ):
            for item, location in names:  # bare names: no sources, or no sinks
                block.put(str(item), None, location)
            return block
    if section is not None:
        fix = "write one `name: ...` a line, with no dash in front"
        fix = PLAIN_SPACES if isinstance(section, str) and "\xa0" in section else fix
        error = Mismatch("a mapping by name", show(section, 40), fix, about=name)
        problems.append(Problem.of(error, top.locations[name]))
    return block


def _override(base: Block, section: str, key: str, value: Any, location: Location) -> None:
    """A node that keeps its op is changed key by key. Everything else is replaced whole."""
    old = base.get(key)
    if section == "nodes" and isinstance(old, Block) and isinstance(value, Block):
        if value.get("op", old.get("op")) == old.get("op"):
            for part in value:
                old.put(part, value[part], value.locations[part])
            return
    elif section == "outputs" and isinstance(old, Block) and "from" in old:
        # New sinks do not change which value the output is.
        if not (isinstance(value, Block) and "uri" not in value):
            value, sinks = Block(), value
            value.put("to", sinks, location)
        if "from" not in value:
            value.put("from", old["from"], old.locations["from"])
    base.put(key, value, location)
