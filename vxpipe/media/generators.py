"""Makes frames of what a declared source yields."""

from __future__ import annotations

import logging
import math
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from threading import Event
from typing import Any

from vxpipe.data.values import snapshot
from vxpipe.errors import Error, InputError, Mismatch, show
from vxpipe.media.declaration import SOURCES, Interruption, SourceDeclaration
from vxpipe.media.frame import DEFAULT_RATE, Arrival, Frame, Link
from vxpipe.media.inputs import read_value
from vxpipe.media.live.timeline import Timeline
from vxpipe.media.outage import Outage
from vxpipe.media.source import Source

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reader:
    """It holds nothing of a plugin's, so another process can unpickle it before loading that."""

    key: str
    """Empty for a file whose ending nobody has declared. FFmpeg may know it all the same."""
    written: Mapping[str, Any]

    @property
    def declared(self) -> SourceDeclaration:
        found = SOURCES.get(self.key) if self.key else SOURCES.built_in(".mp4")
        assert found is not None
        return found

    def frames(self, place: Path | str, name: str, stopping: Event) -> Generator[Frame]:
        """All of a source that ends."""
        count, last = 0, 0.0
        with _reading(self.items(place, stopping), name) as items:
            for item in items:
                frame = item if isinstance(item, Frame) else _in_order(item, count, last)
                count, last = count + 1, frame.time
                yield frame
            if not (count or stopping.is_set()):
                raise Error("it has no frames")

    def items(self, place: Path | str, stopping: Event) -> Generator[Any]:
        """Each a `Frame`, or else a value and its time, which may be None."""
        declared = self.declared
        options = {
            k: one.validate(self.written[k]) for k, one in declared.own.items() if k in self.written
        }
        with declared.guarded(str(place)), ExitStack() as stack:
            made = declared.make(place, **options)
            stack.callback(getattr(made, "close", lambda: None))
            if (items := iter(made)) is not made:
                stack.callback(getattr(items, "close", lambda: None))
            for item in items:
                if isinstance(item, Frame):
                    yield item
                elif item is not None:
                    yield _timed(item, declared.kind)
                elif stopping.is_set():
                    return


class YieldedSource(Source):
    """At a URL or a plain name. A live one is opened again whenever it is interrupted."""

    def __init__(self, uri: str, reader: Reader) -> None:
        self._uri, self._reader = uri, reader
        self.is_still = reader.declared.is_still
        self.is_live = self.is_concurrent = reader.declared.is_live

    @property
    def kind(self) -> type:
        return self._reader.declared.kind

    def frames(self, link: Link) -> Generator[Frame]:
        if self.is_live:
            return self._live(link)
        return self._reader.frames(self._uri, self.name, link.stopping)

    def _live(self, link: Link) -> Generator[Frame]:
        timeline, outage, has_worked = Timeline(), Outage(self.name), False
        while not link.stopping.is_set():
            is_new = True
            timeline.restart()
            with _reading(self._reader.items(self._uri, link.stopping), self.name) as items:
                try:
                    for value, stamp in items:
                        if is_new:
                            link.fault, link.reconnects = "", link.reconnects + has_worked
                            is_new, has_worked = False, True
                            outage.worked()
                        now = Arrival.now()
                        yield Frame.of(value, timeline.advance(stamp, now, math.inf, None), now)
                    return
                except Interruption as error:
                    link.fault = error.message
            link.stopping.wait(outage.failed(link.fault))


@contextmanager
def _reading(items: Generator[Any], name: str) -> Iterator[Generator[Any]]:
    try:
        yield items
    except InputError:
        raise
    except Error as error:
        raise InputError(f"cannot read {name}: {error.message}", error.fix) from error.__cause__
    finally:
        try:
            items.close()
        except Error as error:  # it was left early, so nobody waits for its errors
            _log.warning("cannot close %s: %s", name, error.message)


def _in_order(item: tuple[Any, float | None], index: int, last: float) -> Frame:
    value, time = item
    time = index / DEFAULT_RATE if time is None else time
    if time < last:
        raise Mismatch(
            f"at least {last:g}", time, "times start at 0 and never go back", about="time"
        )
    return Frame.of(value, time)


def _timed(item: Any, kind: type) -> tuple[Any, float | None]:
    value, time = item if type(item) is tuple and len(item) == 2 else (item, None)
    if time is not None and not (isinstance(time, Real) and math.isfinite(time)):
        raise Mismatch("seconds", show(time), "yield a value, or (value, seconds)", about="time")
    # Several frames are in flight, and the source may be refilling one buffer.
    return snapshot(read_value(value, kind)), None if time is None else float(time)
