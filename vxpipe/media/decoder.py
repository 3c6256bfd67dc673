"""What files and live streams share: choosing the video, and making frames of its packets."""

from __future__ import annotations

from fractions import Fraction
from functools import partial
from typing import Any

import av
from av.codec.hwaccel import hwdevices_available

from vxpipe.data.pixel_formats import ColorRange, ColorSpace
from vxpipe.errors import InputError, show, suggest
from vxpipe.limits import PIXELS, check_pixels
from vxpipe.media.av_frames import FrameReader
from vxpipe.media.containers import hardware
from vxpipe.media.frame import DEFAULT_RATE, Arrival, Frame, VideoTraits

WEB_PROTOCOLS = "http,https,tcp,tls,crypto,httpproxy"
"""Without `file`: a playlist from a server must not make us read the disk."""


def check_hardware(name: str) -> None:
    kind, built = name.partition(":")[0], hwdevices_available()
    if kind not in built:
        fix = suggest(kind, built, "hardware decoders in this PyAV")
        raise InputError(f"there is no hardware decoder {show(name)}", fix)
    try:
        if not av.CodecContext.create("h264", "r", hwaccel=hardware(name)).is_hwaccel:
            raise RuntimeError("FFmpeg's H.264 decoder cannot use it")
    except (av.FFmpegError, RuntimeError) as error:
        cause = getattr(error, "strerror", error)
        fix = "check its driver, or remove `hwaccel` to decode on the CPU"
        raise InputError(f"the hardware decoder {show(name)} does not work: {cause}", fix) from None


def failure(error: av.FFmpegError, timeout: float, *, is_silent: bool = False) -> str:
    """The cause alone. PyAV's own wording holds the URL, with its password."""
    timed_out = is_silent or isinstance(error, av.ExitError | av.TimeoutError)
    return f"no answer for {timeout:g} s" if timed_out else str(error.strerror)


def video_stream(container: av.container.InputContainer, name: object) -> av.VideoStream:
    cover_art = av.stream.Disposition.attached_pic
    streams = [s for s in container.streams.video if not s.disposition & cover_art]
    if not streams or container.format.name == "tty":  # FFmpeg would play text as a terminal
        raise InputError(f"cannot read {name}: it holds no video")
    if streams[0].codec_context is None:
        raise InputError(f"cannot read {name}: FFmpeg has no decoder for its codec")
    check_pixels(streams[0].codec_context.width, streams[0].codec_context.height, name)
    return streams[0]


def _fraction(ratio: Any) -> Fraction:
    """From version 19, PyAV has a type of its own for these."""
    return Fraction(ratio.numerator, ratio.denominator)


def frame_rate(stream: av.VideoStream) -> Fraction:
    return _fraction(stream.guessed_rate or stream.average_rate or DEFAULT_RATE)


class FrameMaker:
    """From one stream's decoded pictures to frames. The colour tags replace the stream's."""

    def __init__(
        self,
        stream: av.VideoStream,
        name: str,
        color_space: ColorSpace | None = None,
        color_range: ColorRange | None = None,
    ) -> None:
        self.rate = frame_rate(stream)
        self.time_base = _fraction(stream.time_base or 1 / self.rate)
        self._aspect = _fraction(stream.sample_aspect_ratio or 1)
        self._reader = FrameReader(name, color_space, color_range)
        self._most_pixels = PIXELS.value
        self._traits: dict[int, VideoTraits] = {}

    def frame(self, picture: av.VideoFrame, time: float, arrival: Arrival | None = None) -> Frame:
        if picture.width * picture.height > self._most_pixels:
            check_pixels(picture.width, picture.height, self._reader.name)
        ticks = picture.duration or 0
        if ticks not in self._traits:
            is_turned = self._reader.orient(picture).transpose
            aspect = 1 / self._aspect if is_turned else self._aspect
            duration = ticks * self.time_base or 1 / self.rate
            self._traits = {ticks: VideoTraits(self.time_base, self.rate, duration, aspect)}
        return Frame(partial(self._reader.image, picture), time, self._traits[ticks], arrival)
