"""Sends results to the file or files that a sink names, and never over an input."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vxpipe.errors import Error, OutputError, shorten
from vxpipe.graph.graph import Endpoint
from vxpipe.media.sinks.arrays import ArrayWriter
from vxpipe.media.sinks.formats import ARRAY, CSV, PICTURE, STDOUT, VIDEO, SinkFormat
from vxpipe.media.sinks.naming import PathTemplate
from vxpipe.media.sinks.protected import ProtectedFiles
from vxpipe.media.sinks.records import CsvWriter, JsonLinesWriter
from vxpipe.media.sinks.segments import Segments
from vxpipe.media.sinks.sink import Sink
from vxpipe.media.sinks.writer import Stamp, Writer
from vxpipe.media.source import Source

_CLASH = "use {name} if their endings differ; or name the sources, or run each folder by itself"


@dataclass
class _Open:
    path: Path | None
    writer: Writer


class FileSink(Sink):
    def __init__(self, endpoint: Endpoint, format: SinkFormat) -> None:
        super().__init__(endpoint, format)
        self.template = None if endpoint.uri in STDOUT else PathTemplate(endpoint.uri)
        self.files_written = 0
        self._length, self._keep = self.options.pop("segment", None), self.options.pop("keep", None)
        if self._keep and not self._length:
            raise Error("`keep` counts segments", "add their length in seconds, as in segment: 60")
        if self._length and (self.template is None or self.template.per_frame):
            raise Error("stdout, or a file for each frame, has no segments", "remove `segment`")
        self._is_shared = format is not PICTURE and not (
            self.template and (self.template.per_source or self.template.per_frame)
        )
        self._open: dict[int, _Open] = {}
        self._segments: dict[int, Segments] = {}
        self._last: Path | None = None
        self.completed: str | None = None
        """The last file of the stream that has just ended."""
        self._completed: dict[int, str] = {}

    @property
    def is_segmented(self) -> bool:
        return bool(self._length)

    @property
    def home(self) -> str:
        """The folder that all its files are under."""
        start = self.template.fixed_start if self.template else ""
        return (
            start.rpartition("/")[0] if "://" in start else os.path.abspath(os.path.dirname(start))
        )

    def place(self, source: str, frame: int) -> Path | str:
        """The path or URL that a frame is written to."""
        assert self.template is not None
        return self.template.path(source, frame)

    @property
    def key(self) -> str:
        return "" if self.template is None else os.path.realpath(self.template.text)

    @property
    def label(self) -> str:
        """The file that it wrote or, if there were several, their pattern."""
        if self._last is None or self.files_written > 1:
            return self.endpoint.uri if self.template else "stdout"
        return shorten(self._last)

    def check(self, sources: Sequence[Source]) -> None:
        overlap = len(sources) > 1 and any(source.is_concurrent for source in sources)
        if overlap and self._is_shared and self.format.kinds is not None:
            raise Error(
                f"streams that run at the same time cannot share {self.endpoint.uri}",
                "put {name} in the file name",
            )

    def first_paths(self, sources: Sequence[Source], several_frames: bool) -> dict[Path | str, str]:
        """The first file that each source would write. Raises if a frame would replace another."""
        template = self.template
        if template is None:
            return {}
        if self.format is PICTURE and several_frames and not template.per_frame:
            for source in sources:
                if (source.place or source.is_concurrent) and not source.is_still:
                    raise Error(
                        f"each frame of {source.name} would overwrite the last in {template.text}",
                        "put {frame:06d} in the name, or write .mp4",
                    )
        paths: dict[Path | str, str] = {}
        for source in sources[:1] if self._is_shared else sources:
            path, name = self.place(source.name, 0), str(source.path or source.place or source.name)
            if path in paths:
                fix = _CLASH if template.per_source else "add {stem}"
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

    def end(self, stream: int) -> None:
        if not self._is_shared:
            self._segments.pop(stream, None)
            self._close(stream)
            self.completed = self._completed.pop(stream, None)

    def close(self) -> None:
        with ExitStack() as stack:
            for slot in list(self._open):
                stack.callback(self._close, slot)

    def _write(self, stamp: Stamp, values: Mapping[str, Any]) -> None:
        slot = 0 if self._is_shared else stamp.stream
        segments = self._segments.get(slot)
        if (self.template and self.template.per_frame) or (segments and segments.is_due(stamp)):
            self._close(slot)
        file = self._open.get(slot) or self._begin(slot, stamp)
        with _explained(file.path):
            file.writer.write(stamp, values)

    def _begin(self, slot: int, stamp: Stamp) -> _Open:
        path = self._path_for(slot, stamp) if self.template else None
        with _explained(path):
            self._open[slot] = _Open(path, self._writer(path))
        self._last, self.files_written = path, self.files_written + (path is not None)
        return self._open[slot]

    def _path_for(self, slot: int, stamp: Stamp) -> Path:
        with _explained(path := Path(self.place(stamp.source, stamp.frame))):
            path.parent.mkdir(parents=True, exist_ok=True)
            if self._length:
                fresh = Segments(path, self._length, self._keep, self._run.protected)
                path = self._segments.setdefault(slot, fresh).begin(stamp)
            self._run.protected.refuse(path)
        return path

    def _finished(self, path: Path) -> str:
        """Where the file is, now that it is whole."""
        return str(path)

    def _writer(self, path: Path | None) -> Writer:
        if path is None or self.template is None:
            return JsonLinesWriter(None)
        if self.format is CSV:
            sources = self._run.sources
            return CsvWriter(path, any(one.is_live or one.may_drop for one in sources))
        if self.format is ARRAY:
            return ArrayWriter(path, stacked=not self.template.per_frame)
        if self.format is PICTURE:
            from vxpipe.media.sinks.pictures import PictureWriter

            return PictureWriter(path, **self.options)
        if self.format is VIDEO:
            from vxpipe.media.sinks.video import VideoWriter

            return VideoWriter(path, is_segment=bool(self._length), **self.options)
        return JsonLinesWriter(path)

    def _close(self, slot: int) -> None:
        if file := self._open.pop(slot, None):
            with _explained(file.path):
                file.writer.close(self._run.stopping.is_set())
            if file.path is not None:
                self._completed[slot] = self._finished(file.path)


@contextmanager
def _explained(path: Path | None) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        raise
    except OSError as error:
        fix = "free some space; `segment` and `keep` limit what a recording takes"
        raise OutputError(
            f"cannot write {path or 'stdout'}: {error.strerror}",
            fix * (error.errno == errno.ENOSPC),
        ) from error
    except Error as error:
        raise OutputError(f"cannot write {path or 'stdout'}: {error.message}", error.fix) from error
