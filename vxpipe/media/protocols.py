"""The built-in sources. Each imports FFmpeg or Pillow only when it is used."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, TypedDict, Unpack

from annotated_types import Ge, Gt, Le

from vxpipe.data.pixel_formats import ColorRange, ColorSpace
from vxpipe.media.file_sources import RemoteFile
from vxpipe.media.frame import Frame
from vxpipe.media.inputs import STILL_SUFFIXES, VIDEO_SUFFIXES
from vxpipe.media.source import Rate, Source, source
from vxpipe.media.urls import split_url

_WHOLE_FILES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi")
"""At the end of an HTTP URL. A camera may serve anything else without end."""

_Side = Annotated[int, Ge(1)]


class _Decoded(TypedDict, total=False):
    color_space: ColorSpace
    color_range: ColorRange
    hwaccel: str


class _Timed(_Decoded, total=False):
    timeout: Annotated[float, Gt(0), Le(3600)]


class _Raw(_Decoded, total=False):
    size: tuple[_Side, _Side]
    rate: Rate
    format: str


class _Camera(_Raw, _Timed):
    pass


def _check_decoder(uri: str, options: Mapping[str, Any]) -> None:
    if "hwaccel" in options:
        from vxpipe.media.decoder import check_hardware

        check_hardware(options["hwaccel"])


@source(endings=sorted(STILL_SUFFIXES), still=True, check=_check_decoder)
def picture(path: Path, **unused: Unpack[_Decoded]) -> Iterator[Frame]:
    from vxpipe.media.stills import read_still

    yield Frame.of(read_still(path), 0.0)


@source(endings=sorted(VIDEO_SUFFIXES), check=_check_decoder)
def video(path: Path, **options: Unpack[_Decoded]) -> Iterator[Frame]:
    from vxpipe.media.video import read_video

    return read_video(path, **options)


@source(schemes=["rtsp", "rtsps"], check=_check_decoder)
def rtsp(uri: str, *, transport: Literal["tcp", "udp"] = "tcp", **rest: Unpack[_Timed]) -> Source:
    from vxpipe.media.live.network import NetworkSource

    return NetworkSource(split_url(uri), transport=transport, **rest)


@source(schemes=["rtmp", "rtmps", "srt", "http", "https"], check=_check_decoder)
def network(uri: str, **options: Unpack[_Timed]) -> Source:
    url = split_url(uri)
    if url.scheme.startswith("http") and PurePosixPath(url.path).suffix.lower() in _WHOLE_FILES:
        return RemoteFile(url.geturl().replace(" ", "%20"), **options)
    from vxpipe.media.live.network import NetworkSource

    return NetworkSource(url, **options)


@source(names="camera:", check=_check_decoder)
def camera(uri: str, **options: Unpack[_Camera]) -> Source:
    from vxpipe.media.live.cameras import CameraSource

    return CameraSource(uri.removeprefix("camera:"), **options)


@source(names=["stdin", "stdin:", "-"], check=_check_decoder)
def stdin(uri: str, **options: Unpack[_Raw]) -> Source:
    from vxpipe.media.live.stdin import stdin_source

    return stdin_source(uri.partition(":")[2], dict(options))
