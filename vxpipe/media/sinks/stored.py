"""A file sink whose files go to object storage, each when it is complete."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from vxpipe.errors import Error, OutputError
from vxpipe.graph.document import Endpoint
from vxpipe.media.objects import reaching
from vxpipe.media.sinks.files import FileSink, Series
from vxpipe.media.sinks.formats import SinkFormat
from vxpipe.media.sinks.segments import unused_name
from vxpipe.media.sinks.writer import Stamp
from vxpipe.media.source import Source
from vxpipe.secrets import redact


class StoredSink(FileSink):
    def __init__(self, endpoint: Endpoint, format: SinkFormat) -> None:
        super().__init__(endpoint, format)
        if self.is_segmented:
            raise Error("object storage takes no segments", "record to a folder, and sync that")
        with reaching(endpoint.uri, "write", OutputError):  # its library must be installed
            pass
        self._drafts: dict[Path, str] = {}

    @property
    def key(self) -> str:
        return self.endpoint.uri

    @property
    def label(self) -> str:
        return redact(self.endpoint.uri)

    def place(self, source: Source, frame: int) -> str:
        assert self.template is not None
        return self.template.filled(source, frame)

    def check(self, sources: Sequence[Source]) -> None:
        super().check(sources)
        assert self.template is not None
        if not self.template.per_frame and any(source.is_live for source in sources):
            raise Error("a live stream's file would never be complete", "record to a folder")

    def _path_for(self, series: Series, stamp: Stamp) -> Path:
        url = self.place(series.source, stamp.frame)
        if self._spares_earlier(series):
            url = unused_name(url, _exists)
        self._run.protected.refuse(url)
        handle, name = tempfile.mkstemp(Path(url).suffix, "vxpipe-")
        os.close(handle)
        self._drafts[Path(name)] = url
        return Path(name)

    def _finished(self, path: Path) -> None:
        url = self._drafts.pop(path)
        with reaching(url, f"copy {path} to", OutputError) as (store, target):
            store.put_file(str(path), target)
        path.unlink()


def _exists(url: str) -> bool:
    with reaching(url, "write", OutputError) as (store, path):
        return bool(store.exists(path))
