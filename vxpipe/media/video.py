"""Decodes a video file with true times, and accounts for what could not be decoded."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from vxpipe.errors import InputError
from vxpipe.inference.cores import usable_cores
from vxpipe.media.containers import close_input, demux, open_input
from vxpipe.media.damage import DamageLog
from vxpipe.media.decoder import WEB_PROTOCOLS, FrameMaker, failure, video_stream
from vxpipe.media.frame import Frame
from vxpipe.media.survey import Survey
from vxpipe.secrets import redact

_WEB_TIMEOUT = 30.0
_MAX_DECODER_THREADS = 8


def read_video(
    place: Path | str, hwaccel: str | None = None, timeout: float = _WEB_TIMEOUT, **tags: Any
) -> Generator[Frame]:
    """Every frame of a file or URL that decodes. If any did not, `DamagedInput` at the end."""
    path = redact(str(place))
    with _open(place, hwaccel, timeout) as container:
        stream = video_stream(container, path)
        stream.codec_context.thread_type = "AUTO"
        stream.codec_context.thread_count = min(usable_cores() // 2, _MAX_DECODER_THREADS) or 1
        maker = FrameMaker(stream, path, **tags)
        damage = DamageLog(container, stream)
        decoder = _Decoder(container, stream, maker.time_base, maker.rate, damage)
        try:
            for picture, time in decoder.frames():
                yield maker.frame(picture, time)
        except GeneratorExit:
            if decoder.decoded > 1:  # one frame is only a look at the format
                damage.warn(path)
            raise
        damage.conclude(path, decoder.decoded, _survey(place))


def count_frames(path: Path) -> int | None:
    """The header's figure, or an estimate from it."""
    try:
        with _open(path) as container:
            stream = video_stream(container, path)
            seconds = (container.duration or 0) / av.time_base
            return stream.frames or round(seconds * (stream.average_rate or 0)) or None
    except InputError:
        return None


def _survey(place: Path | str) -> Survey | None:
    if isinstance(place, Path) and place.is_file():  # a named pipe cannot be read again
        with suppress(OSError), place.open("rb") as file:
            return Survey.of(file)
    return None


@contextmanager
def _open(
    place: Path | str, hwaccel: str | None = None, timeout: float = _WEB_TIMEOUT
) -> Iterator[av.container.InputContainer]:
    is_local = isinstance(place, Path)
    try:
        container = open_input(
            f"file:{place}" if is_local else str(place),
            # A playlist may name URLs, and a local file must not make us fetch them.
            container_options={"protocol_whitelist": "file" if is_local else WEB_PROTOCOLS},
            timeout=None if is_local else timeout,
            hwaccel=hwaccel,
        )
    except av.FFmpegError as error:
        fix = ""
        if isinstance(error, av.InvalidDataError):
            fix = "check that it is a whole video; an MP4 cut off while recording has no index"
        raise InputError(f"cannot read {place}: {failure(error, timeout)}", fix) from None
    except RuntimeError as error:  # the hardware decoder lacks this codec
        raise InputError(f"cannot read {place}: {error}", "remove `hwaccel`") from None
    try:
        yield container
    finally:
        close_input(container)


class _Decoder:
    def __init__(
        self,
        container: av.container.InputContainer,
        stream: av.VideoStream,
        time_base: Fraction,
        rate: Fraction,
        damage: DamageLog,
    ) -> None:
        self.decoded = 0
        self._damage = damage
        self._container = container
        self._stream = stream
        self._time_base = time_base
        self._interval = 1 / rate
        self._time: Fraction | None = None
        self._origin: Fraction | None = None
        # AVI stores no presentation times: a frame shows in the slot of the next packet in line.
        self._slots: deque[int | None] | None = deque() if container.format.name == "avi" else None

    def frames(self) -> Iterator[tuple[av.VideoFrame, float]]:
        for packet in self._packets():
            frames = self._damage.decode(packet, self._now)
            if frames is None:
                continue
            if packet is not None and self._slots is not None:
                self._slots.append(packet.dts)
            for frame in frames:
                time = self._advance(self._slots.popleft() if self._slots else frame.pts)
                self.decoded += 1
                yield frame, time

    @property
    def _now(self) -> float:
        return float(self._time or 0)

    def _packets(self) -> Iterator[av.Packet[Any] | None]:
        """The video's packets, then None to drain the decoder."""
        try:
            for packet in demux(self._container):
                self._damage.see(packet)
                if packet.stream_index == self._stream.index:
                    yield packet
        except av.FFmpegError as error:
            self._damage.see_failure(str(error.strerror))
        yield None

    def _advance(self, pts: int | None) -> float:
        """Seconds from the start. Missing times and restarted clocks continue at the frame rate."""
        following = Fraction(0) if self._time is None else self._time + self._interval
        if pts is None:
            self._time = following
            return float(following)
        stamp = pts * self._time_base
        if self._origin is None:
            start = self._stream.start_time
            self._origin = (pts if start is None else min(start, pts)) * self._time_base
        if self._time is not None and stamp - self._origin < self._time:
            self._origin = stamp - following
        self._time = stamp - self._origin
        return float(self._time)
