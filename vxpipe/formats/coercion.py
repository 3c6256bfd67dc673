"""Turns what a file says into what a parameter, source or sink is given."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from vxpipe.errors import Location, Mismatch, show
from vxpipe.formats.environment import escape
from vxpipe.formats.scalars import Text, as_numbers, as_text, plain
from vxpipe.graph.document import Endpoint
from vxpipe.graph.parameters import Parameter
from vxpipe.media.declaration import SINKS, SOURCES
from vxpipe.media.urls import is_path


def interpret(value: Any, parameter: Parameter | None) -> Any:
    """The first reading that `parameter` accepts: as YAML has it, as spelled, or as numbers.

    If it accepts none, the first, for verify to report.
    """
    if parameter is None:
        return plain(value)
    readings = [
        plain(_with_absolute_paths(reading, parameter))
        for reading in (value, as_text(value), as_numbers(value))
    ]
    if any(repr(reading) != repr(readings[0]) for reading in readings):
        for reading in readings:
            try:
                parameter.validate(reading)
            except Exception:
                continue
            return reading
    return readings[0]


def _with_absolute_paths(value: Any, parameter: Parameter) -> Any:
    if isinstance(value, list) and parameter.takes_paths:
        return [_with_absolute_paths(item, parameter) for item in value]
    return absolute(value) if isinstance(value, str) and parameter.names_file(value) else value


def absolute(path: str) -> str:
    """A path that is relative to the file that it was written in, made absolute."""
    if not isinstance(path, Text) or not path or not is_path(path):
        return path
    part: Text | None = path
    while part is not None:
        part.is_path, part = True, part.start
    # Joined rather than normalised, because `link/..` is not where the link is.
    whole = os.path.join(path.folder, os.path.expanduser(path))
    if os.path.realpath(whole) == os.path.realpath(os.path.normpath(whole)):
        whole = os.path.normpath(whole)
    written = path.written
    if written and not written.startswith("${env."):
        written = os.path.join(escape(str(path.folder)), os.path.expanduser(written))
    return Text.of(whole, Path.cwd(), written)


def read_endpoint(value: Any, location: Location, *, is_source: bool) -> Endpoint:
    """A source or sink: its URI, or a mapping with `uri` and options."""
    settings = dict(value) if isinstance(value, dict) else {"uri": value}
    uri = as_text(settings.pop("uri", None))
    if isinstance(uri, os.PathLike):
        uri = os.fspath(uri)
    if not isinstance(uri, str) or not uri:
        fix = 'quote a name that has {stem} in it; with options, write {uri: "...", ...}'
        raise Mismatch("a path, or a mapping with `uri`", show(plain(value)), fix)
    options = (SOURCES if is_source else SINKS).options_for(uri) if settings else {}
    # A stream's params stay as they were written, for the nodes that use them to interpret.
    given = {
        key: item if key == "params" else interpret(item, options.get(key))
        for key, item in settings.items()
    }
    return Endpoint(plain(absolute(uri) if is_source else uri), given, location)
