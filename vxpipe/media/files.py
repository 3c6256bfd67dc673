"""Sources that wait to be read: files, here or on a web server, and a caller's iterable."""

from __future__ import annotations

import copy
import logging
import os
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any

from vxpipe.data.image import Image
from vxpipe.data.values import snapshot
from vxpipe.media.feeding import STILL_SUFFIXES, read_value
from vxpipe.media.frame import DEFAULT_RATE, Arrival, DamagedInput, Frame, Link
from vxpipe.media.source import Intake, Source

_log = logging.getLogger(__name__)


class FileSource(Source):
    path: Path

    def __init__(
        self,
        name: str,
        intake: Intake,
        path: Path,
        realtime: bool = False,
        loop: bool = False,
        **decoding: Any,
    ) -> None:
        self.name, self.intake, self.path = name, intake, path
        self._is_picture = path.suffix.lower() in STILL_SUFFIXES
        self.is_still = self._is_picture and not loop
        self.is_live, self.is_concurrent = realtime, realtime or loop
        self._loops = loop
        self._decoding = decoding
        self._begun: Generator[Frame] | None = None

    def frames(self, link: Link) -> Generator[Frame]:
        frames = self.unpaced()
        return _paced(frames, link) if self.is_live else frames

    def unpaced(self) -> Generator[Frame]:
        begun, self._begun = self._begun, None
        return begun or (self._looped() if self._loops else self._once())

    def absolute(self) -> FileSource:
        """A twin to send to another process."""
        twin = copy.copy(self)
        twin.path, twin._begun = Path(os.path.abspath(self.path)), None
        return twin

    def peek(self) -> Frame:
        """The first frame. The next reading goes on from there, and so need not decode it again."""
        rest = self.unpaced()
        first = next(rest)
        self._begun = _resumed(first, rest)
        return first

    def count(self) -> int | None:
        if self.is_concurrent or self.intake.fps:
            return None
        if self.is_still:
            return 1
        from vxpipe.media.video import count_frames

        return count_frames(self.path)

    def _once(self) -> Generator[Frame]:
        if self._is_picture:
            from vxpipe.media.stills import read_still

            yield Frame.of(read_still(self.path), 0.0)
        else:
            from vxpipe.media.video import read_video

            yield from read_video(self.path, **self._decoding)

    def _looped(self) -> Generator[Frame]:
        end = 0.0
        while True:
            start = end
            try:
                with closing(self._once()) as frames:
                    for frame in frames:
                        duration = frame.traits.duration if frame.traits else 1 / DEFAULT_RATE
                        end = start + frame.time + float(duration)
                        yield replace(frame, time=start + frame.time)
            except DamagedInput as error:
                if not start:
                    _log.warning("%s", error.message)


class RemoteFile(Source):
    def __init__(self, name: str, intake: Intake, url: str, **options: Any) -> None:
        self.name, self.intake = name, intake
        self._url = url
        self._options = options

    def frames(self, link: Link) -> Generator[Frame]:
        from vxpipe.media.video import read_video

        return read_video(self._url, **self._options)


class IterableSource(Source):
    name = "iterable"

    def __init__(self, items: Iterable[Any], kind: type) -> None:
        self._items = items
        self._kind = kind
        self.folders: set[Path] = set()
        """Of the paths that it has yielded. Any picture there may be still to come."""

    def frames(self, link: Link) -> Generator[Frame]:
        for index, item in enumerate(self._items):
            if self._kind is Image and isinstance(item, str | os.PathLike):
                self.folders.add(Path(item).resolve().parent)
            # Several frames are in flight, and the caller may be refilling one buffer.
            yield Frame.of(snapshot(read_value(item, self._kind)), index / DEFAULT_RATE)


def _resumed(first: Frame, rest: Generator[Frame]) -> Generator[Frame]:
    with closing(rest):
        yield first
        del first
        yield from rest


def _paced(frames: Generator[Frame], link: Link) -> Generator[Frame]:
    """A frame arrives when it is due, however late it is read, as a camera's does."""
    start = None
    with closing(frames):
        for frame in frames:
            start = start or Arrival(*(now - frame.time for now in Arrival.now()))
            due = Arrival(start.clock + frame.time, start.counter + frame.time)
            if link.stopping.wait(max(0, due.counter - perf_counter())):
                return
            yield replace(frame, arrival=due)
