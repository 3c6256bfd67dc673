"""Sends results to the file or files that a sink names, and never over an input."""

from __future__ import annotations

import logging
import os
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any

from vxpipe.errors import Error, OutputError, shorten
from vxpipe.graph.document import Endpoint
from vxpipe.media.sinks.arrays import ArrayWriter
from vxpipe.media.sinks.claims import Claim, refuse_if_claimed
from vxpipe.media.sinks.formats import ARRAY, CSV, JSON_LINES, PICTURE, STDOUT, VIDEO, SinkFormat
from vxpipe.media.sinks.naming import PathTemplate
from vxpipe.media.sinks.open_file import OpenFile, explained, has_content
from vxpipe.media.sinks.protected import ProtectedFiles
from vxpipe.media.sinks.records import CsvWriter, JsonLinesWriter, csv_columns, is_table_of
from vxpipe.media.sinks.segments import Segments, unused_name
from vxpipe.media.sinks.sink import Run, Sink
from vxpipe.media.sinks.writer import Stamp, Writer
from vxpipe.media.source import Source

_CLASH = "use {name} if their endings differ; or name the sources"
_CHECK_SECONDS = 0.25
_REMEMBERED_FILES = 100_000

_log = logging.getLogger(__name__)


@dataclass
class Series:
    """The files of one stream, or of all streams if they share them."""

    source: Source
    is_endless: bool
    """Its frames cannot be had again, so nothing that an earlier run wrote is replaced."""
    claim: Claim | None = None
    file: OpenFile | None = None
    segments: Segments | None = None
    frames: deque[int] = field(default_factory=deque)
    """In each of its files that should still be there."""
    beginnings: list[int] = field(default_factory=list)
    """Unless it is endless, the frame that each file began with."""
    checked: float = 0.0
    witness: Path | None = None
    """A finished file, which will be missing if the folder has been removed."""


class FileSink(Sink):
    def __init__(self, endpoint: Endpoint, format: SinkFormat) -> None:
        super().__init__(endpoint, format)
        self.template = None if endpoint.uri in STDOUT else PathTemplate(endpoint.uri)
        self._is_numbered = bool(self.template and self.template.per_frame)
        self._length, self._keep = self.options.pop("segment", None), self.options.pop("keep", None)
        if self._keep and not self._length:
            raise Error("`keep` counts segments", "add their length in seconds, as in segment: 60")
        if self._length and (self.template is None or self._is_numbered):
            raise Error("stdout, or a file for each frame, has no segments", "remove `segment`")
        self._is_shared = format is not PICTURE and not (
            self._is_numbered or (self.template and self.template.per_source)
        )
        self._series: dict[int, Series] = {}
        self._last: Path | None = None
        self.files_written = 0
        self.frames_lost = 0
        """With files that were deleted while a live stream was written to them."""
        self._ended: Series | None = None

    @property
    def is_segmented(self) -> bool:
        return bool(self._length)

    @property
    def completed(self) -> list[str]:
        """The files of the stream that has just ended, unless it was live or had segments."""
        series = self._ended
        return [str(self.place(series.source, n)) for n in series.beginnings] if series else []

    @property
    def home(self) -> str:
        """The folder that all its files are under."""
        start = self.template.fixed_start if self.template else ""
        return (
            start.rpartition("/")[0] if "://" in start else os.path.abspath(os.path.dirname(start))
        )

    def place(self, source: Source, frame: int) -> Path | str:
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
                f"streams that run at the same time cannot share {self.label}",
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
            path, name = self.place(source, 0), str(source.path or source.place or source.name)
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
            suffix = template.path(source, 0).suffix
            for path in (path for path in protected.paths if path.suffix == suffix):
                if template.could_name(path, source):
                    protected.refuse(path)

    def refuse_if_claimed(self, sources: Sequence[Source]) -> None:
        for source in sources[:1] if self._is_shared else sources:
            if isinstance(place := self.template and self.place(source, 0), Path):
                refuse_if_claimed(place)

    def start(self, run: Run) -> None:
        super().start(run)
        self.refuse_if_claimed(run.sources)
        for stream, source in enumerate(run.sources):
            if source.is_concurrent:
                self._series_of(stream)
        self._claim_next_file(-1)

    def end(self, stream: int) -> None:
        if self._is_shared:
            return
        self._ended = self._series_of(stream)
        self._close(self._ended)
        self._check_folder(self._ended)
        if not self._run.sources[stream].is_concurrent:
            self._claim_next_file(stream)
        self._release(stream)

    def close(self) -> None:
        with ExitStack() as stack:
            for stream, series in list(self._series.items()):
                stack.callback(self._release, stream)
                stack.callback(self._check_folder, series)
                stack.callback(self._close, series)

    def _series_of(self, stream: int) -> Series:
        key, sources = 0 if self._is_shared else stream, self._run.sources
        if key not in self._series:
            writers = sources if self._is_shared else [sources[key]]
            series = Series(sources[key], any(source.is_concurrent for source in writers))
            series.frames = deque(maxlen=self._keep or _REMEMBERED_FILES)
            series.witness = None if series.is_endless else self._last
            self._claim(series)
            self._series[key] = series
        return self._series[key]

    def _claim_next_file(self, stream: int) -> None:
        """Before the last one is released, so that a second run never finds them all free."""
        for following in range(stream + 1, len(self._run.sources)):
            if not self._run.sources[following].is_concurrent:
                self._series_of(following)
                return

    def _claim(self, series: Series) -> None:
        if isinstance(path := self.template and self.place(series.source, 0), Path):
            if series.claim:
                series.claim.release()
            with explained(path):
                path.parent.mkdir(parents=True, exist_ok=True)
            series.claim = Claim(path)

    def _release(self, key: int) -> None:
        if claim := self._series.pop(key).claim:
            claim.release()

    def _write(self, stamp: Stamp, values: Mapping[str, Any]) -> None:
        series = self._series_of(stamp.stream)
        if self._is_numbered or (series.segments and series.segments.is_due(stamp)):
            self._close(series)
        elif perf_counter() - series.checked > _CHECK_SECONDS:
            series.checked = perf_counter()
            if series.file and series.file.has_left:
                self._close(series)
        if series.file is None:
            series.file = self._begin(series, stamp)
            series.frames.append(0)
        series.file.write(stamp, values)
        series.frames[-1] += 1

    def _begin(self, series: Series, stamp: Stamp) -> OpenFile:
        if self.template is None:
            return OpenFile(None, JsonLinesWriter(None, appends=False), is_watched=False)
        is_alone = not self._is_shared or len(self._run.sources) == 1
        if is_alone and series.source.is_live and stamp.clock is None:
            series.is_endless = False  # it has turned out to be a recording on a web server
        if series.claim and series.claim.is_lost:
            self._check_folder(series)
            self._claim(series)
        path = self._path_for(series, stamp)
        with explained(path):
            writer = self._writer(path, stamp, appends=series.is_endless)
            is_brief = self._is_numbered or self.format is PICTURE
            file = OpenFile(path, writer, is_watched=not is_brief)
        if self._is_numbered:
            series.witness = series.witness or path
        if not series.is_endless:
            series.beginnings.append(stamp.frame)
        self._last, self.files_written = path, self.files_written + 1
        return file

    def _path_for(self, series: Series, stamp: Stamp) -> Path:
        with explained(path := Path(self.place(series.source, stamp.frame))):
            path.parent.mkdir(parents=True, exist_ok=True)
            if self._length:
                fresh = Segments(path, self._length, self._keep, self._run.protected)
                series.segments = series.segments or fresh
                path = series.segments.begin(stamp)
            elif self._spares_earlier(series) and not self._can_append(path, stamp):
                path = Path(unused_name(str(path), has_content))
            self._run.protected.refuse(path)
        return path

    def _spares_earlier(self, series: Series) -> bool:
        """A lone picture is a snapshot, which its reader expects under the name that it gave."""
        return series.is_endless and (self._is_numbered or self.format is not PICTURE)

    def _can_append(self, path: Path, stamp: Stamp) -> bool:
        if self._is_numbered or not has_content(path):
            return False
        is_table = self.format is CSV and is_table_of(path, self._columns(stamp))
        return is_table or self.format is JSON_LINES

    def _columns(self, stamp: Stamp) -> list[str]:
        has_clock = any(one.is_live or one.may_drop for one in self._run.sources)
        return csv_columns(stamp, has_clock, self.kinds)

    def _writer(self, path: Path, stamp: Stamp, *, appends: bool) -> Writer:
        if self.format is CSV:
            return CsvWriter(path, self._columns(stamp), appends=appends)
        if self.format is ARRAY:
            return ArrayWriter(path, stacked=not self._is_numbered)
        if self.format is PICTURE:
            from vxpipe.media.sinks.pictures import PictureWriter

            return PictureWriter(path, **self.options)
        if self.format is VIDEO:
            from vxpipe.media.sinks.video import VideoWriter

            return VideoWriter(path, is_segment=bool(self._length), **self.options)
        return JsonLinesWriter(path, appends=appends)

    def _close(self, series: Series) -> None:
        file, series.file = series.file, None
        if file is None:
            return
        has_left, was_only_moved = file.has_left, file.has_a_name
        file.close(self._run.stopping.is_set())
        if file.path and not has_left:
            self._finished(file.path)
        elif series.is_endless and was_only_moved:
            self.files_written -= 1
        elif file.path:
            self._lose(series, file.path)

    def _check_folder(self, series: Series) -> None:
        """Whoever takes finished files away leaves the lock, which goes only with the folder."""
        witness = series.witness
        if series.claim and series.claim.is_lost and witness and not witness.exists():
            self._lose(series, witness)

    def _lose(self, series: Series, path: Path) -> None:
        """A live stream must go on, or more would be lost."""
        is_all = series.claim and series.claim.is_lost
        lost = [series.frames.pop() for _ in range(len(series.frames) if is_all else 1)]
        series.witness = None
        if not series.is_endless:
            fix = "leave its folder alone until the run ends, and run again"
            raise OutputError(f"{shorten(path)} was moved or removed during the run", fix)
        _log.warning("%s was removed, and %d frames are lost", shorten(path), sum(lost))
        self.files_written -= len(lost)
        self.frames_lost += sum(lost)

    def _finished(self, path: Path) -> None:
        """The file is whole."""
