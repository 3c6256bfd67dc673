"""Opens, reads and closes FFmpeg's inputs, on any thread and up to the moment of exit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO, Any, cast

import av
from av.codec.hwaccel import HWAccel

from vxpipe.media.shutdown import Clock, inside_ffmpeg, read_for_ffmpeg
from vxpipe.media.survey import Survey

vars(av.container.core)["time"] = Clock()


class Pipe:
    """An unbuffered file, for FFmpeg to read."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self.name = name
        self.seekable, self.seek, self.tell = file.seekable, file.seek, file.tell
        self._file = file
        self._passed, self._has_ended = Survey(), False

    def read(self, size: int) -> bytes:
        data = read_for_ffmpeg(self._file, size)
        self._passed.extend(data)
        self._has_ended = not data
        return data

    def survey(self) -> Survey | None:
        """None if FFmpeg found the video's end before the pipe's."""
        if self.seekable():
            return Survey.of(self._file)
        return self._passed if self._has_ended else None


def open_input(
    file: Any, format: str | None = None, *, hwaccel: str | None = None, **settings: Any
) -> av.container.InputContainer:
    """`file` is a URL, a device's address or a `Pipe`."""
    # Before version 19, PyAV refuses a file whose title is not UTF-8 unless it is told not to.
    if int(av.__version__.partition(".")[0]) < 19:
        settings["metadata_errors"] = "replace"
    with inside_ffmpeg():
        container: av.container.InputContainer = av.open(
            file, "r", format, hwaccel=hardware(hwaccel), **settings
        )
    return container


def hardware(name: str | None) -> HWAccel | None:
    """`name` is as in `cuda` or `cuda:1`. A stream that it cannot decode is an error."""
    if name is None:
        return None
    kind, _, device = name.partition(":")
    return HWAccel(kind, device or None, allow_software_fallback=False)


def demux(container: av.container.InputContainer) -> Iterator[av.Packet[Any]]:
    """The packets of every stream. They and their frames may outlive the container."""
    packets, is_lent = container.demux(), "v4l2" in container.format.name
    while True:
        with inside_ffmpeg():
            packet = next(packets, None)
        if packet is None:
            return
        if packet.size:
            yield _copy(packet) if is_lent else packet


def _copy(lent: av.Packet[Any]) -> av.Packet[Any]:
    """V4L2's packets point into the driver's memory, which closing the device unmaps."""
    packet: av.Packet[Any] = av.Packet(lent.size)
    packet.update(cast(Any, lent))  # older stubs do not know that it is a buffer
    for name in ("stream", "time_base", "pts", "dts", "duration", "is_keyframe"):
        setattr(packet, name, getattr(lent, name))
    return packet


def close_input(container: av.container.InputContainer) -> None:
    with inside_ffmpeg():
        container.close()
