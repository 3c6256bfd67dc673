"""Cameras that are plugged into this machine."""

from __future__ import annotations

import re
import sys
import threading
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, NamedTuple

import av
import av.device

from vxpipe.errors import InputError, show
from vxpipe.media.containers import open_input
from vxpipe.media.frame import DEFAULT_RATE
from vxpipe.media.live.connection import Lost
from vxpipe.media.live.receiver import TIMEOUT, Opener, ReceivedSource
from vxpipe.media.shutdown import inside_ffmpeg

_DRIVERS = {"win32": "dshow", "darwin": "avfoundation"}
_COMPRESSED = ("mjpeg", "h264")
_FFMPEG_NAMES = {"yuyv": "yuyv422", "uyvy": "uyvy422", "iyuv": "yuv420p", "u8": "gray"}
_SCREEN = re.compile(r"Capture screen \d+")
"""AVFoundation lists screens after the cameras."""

_listing = threading.Lock()
"""To list a Mac's cameras, PyAV changes the process's log level and then restores it."""


class Camera(NamedTuple):
    address: str
    """As FFmpeg's driver wants it."""
    description: str


def find_cameras() -> dict[str, Camera]:
    """By what follows `camera:`. On Linux that is the number of `/dev/videoN`."""
    driver, devices = _driver(), []
    with _listing, inside_ffmpeg(), suppress(av.FFmpegError, ValueError):
        listed = av.device.enumerate_input_devices(driver)
        devices = [one for one in listed if "video" in (one.media_types or ["video"])]
    if driver == "v4l2":
        numbered = {one.name.removeprefix("/dev/video"): one for one in devices}
        return {key: Camera(one.name, one.description) for key, one in sorted(numbered.items())}
    return {
        str(index): Camera(
            f"video={one.name}" if driver == "dshow" else f"{index}:none", one.description
        )
        for index, one in enumerate(devices)
        if not (driver == "avfoundation" and _SCREEN.match(one.description))
    }


class CameraSource(ReceivedSource):
    def __init__(
        self,
        number: str,
        size: tuple[int, int] | None = None,
        rate: float | None = None,
        format: str | None = None,
        timeout: float = TIMEOUT,
        **decoding: Any,
    ) -> None:
        super().__init__(timeout, **decoding)
        self._camera = _camera(number)
        driver = _driver()
        if driver == "avfoundation":  # whose default is 29.97, which no built-in camera offers
            rate = rate or DEFAULT_RATE
        format_key = "vcodec" if format in _COMPRESSED else "pixel_format"
        options = {
            "video_size": size and f"{size[0]}x{size[1]}",
            "framerate": rate and f"{rate:g}",
            "input_format" if driver == "v4l2" else format_key: _FFMPEG_NAMES.get(
                format or "", format
            ),
        }
        self._options = {key: str(value) for key, value in options.items() if value}
        if driver == "v4l2":
            # FFmpeg frees packets that it probed and nobody read through a driver that it has
            # closed. So it keeps none, or only the first where that is a keyframe worth having.
            self._options |= {"probesize": "32"} if format == "h264" else {"fflags": "+nobuffer"}
        if "vcodec" in self._options:  # a flag of the ffmpeg program, and no option of the driver
            fix = "remove it: the camera compresses if `size` and `rate` need that"
            raise InputError(f"`format: {format}` can be asked for on Linux only", fix)

    def _attempt(self) -> AbstractContextManager[Opener]:
        return nullcontext(self._open)

    def _open(self) -> av.container.InputContainer:
        address = self._camera.address
        if _driver() == "avfoundation":
            # An address is a place in a list. After an unplugging, it may be the screen's.
            alike = [
                c for c in find_cameras().values() if c.description == self._camera.description
            ]
            if not alike:
                raise Lost(f"{self._camera.description} is not plugged in")
            address = address if self._camera in alike else alike[0].address
        return open_input(
            address, _driver(), container_options=self._options, hwaccel=self._hwaccel
        )


def _driver() -> str:
    return _DRIVERS.get(sys.platform, "v4l2")


def _camera(number: str) -> Camera:
    if number.startswith("/") and _driver() == "v4l2":  # such as /dev/v4l/by-id/..., which stays
        return Camera(number, number)
    cameras = find_cameras()
    if number not in cameras:
        listed = ", ".join(f"camera:{key} ({one.description})" for key, one in cameras.items())
        fix = "plug one in, and check that you may use it: on Linux, join the group `video`"
        raise InputError(
            f"there is no {show(f'camera:{number}')}", f"there are {listed}" if listed else fix
        )
    return cameras[number]
