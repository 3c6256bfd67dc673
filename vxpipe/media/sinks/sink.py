"""Sends results to the file or files that a sink names, and never over an input."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vxpipe.data.types import ValueType, type_of
from vxpipe.errors import Error, Mismatch, OutputError, shorten
from vxpipe.graph.graph import Endpoint
from vxpipe.media.options import validate_options
from vxpipe.media.sinks.formats import PICTURE, SINK_FORMATS, STDOUT, open_writer, sink_format
from vxpipe.media.sinks.naming import PathTemplate
from vxpipe.media.sinks.writer import Stamp, Writer, check_record_names
from vxpipe.media.sources import Source


class ProtectedFiles:
    """The files that a run reads, known by identity so that links and spellings do not matter."""

    def __init__(self, paths: Iterable[str | Path]) -> None:
        self.paths = [Path(os.path.abspath(path)) for path in paths]
        self._identities = set(map(_identity, self.paths)) - {None}

    def refuse(self, path: Path) -> None:
        if _identity(path) in self._identities:
            raise Error(f"it would overwrite the input {path}", "write to another name or folder")


class Sink:
    """One sink, with every output that is sent to it."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.format = sink_format(endpoint.uri)
        self.options = validate_options(self.format.options, endpoint.options)
        self.template = None if endpoint.uri in STDOUT else PathTemplate(endpoint.uri)
        self.outputs: list[str] = []
        self.files_written = 0
        self._writer: Writer | None = None
        self._path: Path | None = None

    @property
    def key(self) -> str:
        """The same for sinks that name the same files."""
        return "" if self.template is None else os.path.realpath(self.template.text)

    @property
    def label(self) -> str:
        """The file that it wrote or, if there were several, their pattern."""
        if self._path is None or self.files_written > 1:
            return self.endpoint.uri
        return shorten(self._path)

    def add(self, output: str, value_type: ValueType) -> None:
        if output in self.outputs:
            return
        if value_type.kind is not object:
            self._check_holds(value_type)
        if self.format.kinds is None:
            check_record_names({output: None})
        elif self.outputs:
            raise Error(
                f"'{self.outputs[0]}' already goes to {self.endpoint.uri}",
                "give each its own file; only JSON lines and CSV are shared",
            )
        self.outputs.append(output)

    def first_paths(self, sources: Sequence[Source], several_frames: bool) -> dict[Path, str]:
        """The first file that each source would write. Raises if a frame would replace another."""
        template = self.template
        if template is None:
            return {}
        if self.format is PICTURE and several_frames and not template.per_frame:
            for source in sources:
                if source.path is not None and not source.is_still:
                    raise Error(
                        f"each frame of {source.name} would overwrite the last in {template.text}",
                        "put {frame:06d} in the name, or write .mp4",
                    )
        is_shared = not (template.per_source or template.per_frame or self.format is PICTURE)
        paths: dict[Path, str] = {}
        for source in sources[:1] if is_shared else sources:
            path, name = template.path(source.name, 0), str(source.path or source.name)
            if path in paths:
                fix = "use {name}, or name the sources" if template.per_source else "add {stem}"
                raise Error(f"{paths[path]} and {name} would both be written to {path}", fix)
            paths[path] = name
        return paths

    def check_later_frames(self, sources: Sequence[Source], protected: ProtectedFiles) -> None:
        """Raise if a numbered file, further into some video, would replace an input."""
        template = self.template
        if template is None or not template.per_frame:
            return
        for source in (source for source in sources if not source.is_still):
            suffix = template.path(source.name, 0).suffix
            for path in (path for path in protected.paths if path.suffix == suffix):
                if template.could_name(path, source.name):
                    protected.refuse(path)

    def write(self, stamp: Stamp, values: Mapping[str, Any], protected: ProtectedFiles) -> None:
        path = self.template.path(stamp.source, stamp.frame) if self.template else None
        if self._writer is not None and path != self._path:
            self.close()
        self._path = path
        with self._explained():
            mine = {name: values[name] for name in self.outputs}
            for value in mine.values():
                self._check_holds(type_of(value))
            if self._writer is None:
                if path is not None:
                    protected.refuse(path)
                    path.parent.mkdir(parents=True, exist_ok=True)
                per_frame = self.template is not None and self.template.per_frame
                self._writer = open_writer(self.format, path, self.options, per_frame)
                self.files_written += path is not None
            self._writer.write(stamp, mine)

    def close(self) -> None:
        writer, self._writer = self._writer, None
        if writer is not None:
            with self._explained():
                writer.close()

    def _check_holds(self, value_type: ValueType) -> None:
        if not self.format.holds(value_type.kind):
            fitting = [known.suffixes[0] for known in SINK_FORMATS if known.holds(value_type.kind)]
            fix = (
                f"send it to {' or '.join(fitting)}"
                if fitting
                else "pick one with an array_item node"
            )
            if self.format.kinds is not None and ".jsonl" in fitting:
                fix += "; to see it, send the output of a draw node"
            raise Mismatch(f"a value that {self.format.name} can hold", value_type, fix)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:  # the reader has seen enough, as `head` does
            raise
        except OSError as error:
            raise OutputError(f"cannot write {self._path or 'stdout'}: {error.strerror}") from error
        except Error as error:
            raise OutputError(
                f"cannot write {self._path or 'stdout'}: {error.message}", error.fix
            ) from error


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
