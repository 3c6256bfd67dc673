"""RTSP, RTMP, SRT, HLS and HTTP streams."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any
from urllib.parse import SplitResult

import av

from vxpipe.errors import InputError
from vxpipe.media.containers import Pipe, open_input
from vxpipe.media.decoding import WEB_PROTOCOLS
from vxpipe.media.live.connection import Lost
from vxpipe.media.live.receiving import HLS_TIMEOUT, TIMEOUT, Opener, ReceivedSource
from vxpipe.media.source import Intake

_PROTOCOLS = f"{WEB_PROTOCOLS},rtp,udp,rtmp,rtmps,srt"
_PROBE_MICROSECONDS = "1000000"
"""FFmpeg would otherwise look at five seconds of a stream before it gave the first frame."""


class NetworkSource(ReceivedSource):
    def __init__(
        self,
        name: str,
        intake: Intake,
        url: SplitResult,
        timeout: float | None = None,
        transport: str = "tcp",
        **decoding: Any,
    ) -> None:
        is_hls = url.path.lower().endswith(".m3u8")
        super().__init__(name, intake, timeout or (HLS_TIMEOUT if is_hls else TIMEOUT), **decoding)
        self._url = url
        self._options = {"protocol_whitelist": _PROTOCOLS, "analyzeduration": _PROBE_MICROSECONDS}
        if url.scheme.startswith("rtsp"):
            # Over UDP a busy reader loses packets, and the picture smears.
            self._options |= {"rtsp_transport": transport, "allowed_media_types": "video"}
        self._relay = _find_relay() if url.scheme == "srt" and not _has_srt() else None

    @contextmanager
    def _attempt(self) -> Iterator[Opener]:
        open_it = partial(open_input, hwaccel=self._hwaccel)
        if self._relay is None:
            url = self._url.geturl()
            yield partial(open_it, url, container_options=self._options, timeout=self._timeout)
            return
        probing = ["-analyzeduration", _PROBE_MICROSECONDS]
        copying = ["-map", "0:v:0", "-c", "copy", "-flush_packets", "1", "-f", "mpegts", "-"]
        command = [self._relay, "-loglevel", "quiet", *probing, "-i", self._url.geturl(), *copying]
        # In a session of its own, so that Ctrl-C is not taken for a lost stream.
        with subprocess.Popen(
            command, 0, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True
        ) as relay:
            assert relay.stdout is not None
            pipe = Pipe(relay.stdout, "relay")

            def open_pipe() -> av.container.InputContainer:
                try:
                    return open_it(pipe, "mpegts", container_options=self._options)
                except av.FFmpegError:
                    raise Lost("ffmpeg could not open it") from None

            try:
                yield open_pipe
            finally:
                relay.kill()

    def _has_end(self, container: av.container.InputContainer) -> bool:
        is_snapshot = container.format.name in ("image2", "jpeg_pipe")
        # An endless MP4 states the duration of its first fragments, but no count and no size.
        is_open_ended = "mp4" in container.format.name and (container.size or 0) <= 0
        if is_snapshot or (is_open_ended and not container.streams.video[0].frames):
            return False
        return self._url.scheme.startswith("http") and bool(container.duration)


@cache
def _has_srt() -> bool:
    """FFmpeg looks a protocol up before it applies the whitelist, so this connects to nothing."""
    try:
        av.open("srt://", container_options={"protocol_whitelist": "none"})
    except av.FFmpegError as error:
        return not isinstance(error, av.ProtocolNotFoundError)
    return True


def _find_relay() -> str:
    """PyAV's wheels are built without SRT, so the ffmpeg program unwraps the stream."""
    program = shutil.which("ffmpeg")
    listing = [program or "", "-loglevel", "quiet", "-protocols"]
    if program and b"srt" in subprocess.run(listing, capture_output=True).stdout.split():
        return program
    raise InputError(
        "this PyAV cannot read SRT, and there is no ffmpeg program on the PATH that can",
        "install FFmpeg, as with `apt install ffmpeg`",
    )
