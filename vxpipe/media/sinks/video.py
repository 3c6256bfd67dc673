"""H.264 video that browsers play, with the source's timestamps."""

from __future__ import annotations

import math
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2

from vxpipe.data.arrays import Array
from vxpipe.data.formats import FORMATS, ColorSpace
from vxpipe.data.image import Image
from vxpipe.errors import Error
from vxpipe.media.av_frames import plane_view
from vxpipe.media.frame import DEFAULT_RATE, VideoTraits
from vxpipe.media.sinks.writer import Stamp

# Matrix, primaries and transfer, as code points of ITU-T H.273.
_TAGS = {"bt709": (1, 1, 1), "bt601": (6, 6, 6)}
_LIMITED_RANGE = 1
_BLACK = (16, 128, 128)
_MIN_TICKS_PER_SECOND = 10_000


class VideoWriter:
    """The first frame sets size and colour tags. Later streams follow the earlier ones in time."""

    def __init__(
        self, path: Path, crf: int = 20, preset: str = "veryfast", fps: float | None = None
    ) -> None:
        self._path = path
        self._settings = {"crf": str(crf), "preset": preset}
        self._fps = None if fps is None else Fraction(fps).limit_denominator(1001)
        self._encoder: _Encoder | None = None
        self._stream_start = 0.0
        self._end = 0.0

    def write(self, stamp: Stamp, values: Mapping[str, Any]) -> None:
        image: Image = next(iter(values.values()))
        traits, time = stamp.traits, stamp.time
        if traits is None or self._fps:
            rate = self._fps or Fraction(DEFAULT_RATE)
            traits = VideoTraits(
                1 / rate, rate, 1 / rate, traits.pixel_aspect if traits else Fraction(1)
            )
            time = float(stamp.frame / rate)
        if stamp.frame == 0:
            self._stream_start = self._end
        time += self._stream_start
        self._end = time + float(traits.duration)
        try:
            self._encoder = self._encoder or _Encoder(self._path, image, traits, self._settings)
            self._encoder.encode(image, time, self._end)
        except av.FFmpegError as error:
            raise Error(error.strerror or str(error)) from error

    def close(self) -> None:
        try:
            if self._encoder is not None:
                self._encoder.close()
        except av.FFmpegError as error:
            raise Error(error.strerror or str(error)) from error


class _Encoder:
    def __init__(
        self, path: Path, first: Image, traits: VideoTraits, settings: dict[str, str]
    ) -> None:
        # A multiple of the source's clock keeps its times exact, and has room for other sources'.
        ticks = traits.time_base.denominator
        self._tick = Fraction(1, ticks * math.ceil(_MIN_TICKS_PER_SECOND / ticks))
        self._last_pts = -1
        self._durations: dict[int, int] = {}
        self._size = first.size
        is_601 = FORMATS[first.format].model == "yuv" and first.color_space == "bt601"
        self._space: ColorSpace = "bt601" if is_601 else "bt709"

        # With its index in front, an MP4 starts to play before it has fully arrived.
        options = {} if path.suffix.lower() == ".mkv" else {"movflags": "+faststart"}
        self._container = av.open(f"file:{path}", "w", container_options=options)
        # B-frames make MP4 misstate the length of a video whose rate varies.
        self._stream = self._container.add_stream("libx264", traits.rate, settings | {"bf": "0"})
        self._stream.time_base = self._tick
        codec = self._stream.codec_context
        codec.time_base = self._tick
        codec.pix_fmt = "yuv420p"
        codec.width, codec.height = (side + side % 2 for side in first.size)
        codec.sample_aspect_ratio = traits.pixel_aspect
        codec.colorspace, codec.color_primaries, codec.color_trc = _TAGS[self._space]
        codec.color_range = _LIMITED_RANGE
        codec.thread_type = "FRAME"

    def encode(self, image: Image, start: float, end: float) -> None:
        image = image.convert("iyuv", color_space=self._space, color_range="limited")
        frame = av.VideoFrame(self._stream.width, self._stream.height, "yuv420p")
        targets = [plane_view(plane, (plane.height, plane.width)) for plane in frame.planes]
        if image.size == self._size:
            _copy_padded(image, targets)
        else:
            _letterbox(image, targets)
        frame.pts = self._last_pts = max(round(start / self._tick), self._last_pts + 1)
        frame.time_base = self._tick
        self._durations[frame.pts] = max(1, round((end - start) / self._tick))
        self._mux(frame)

    def close(self) -> None:
        with self._container:
            self._mux(None)

    def _mux(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            # The last frame has no successor from which the muxer could tell its length.
            packet.duration = self._durations.pop(packet.pts or 0, 0)
            self._container.mux(packet)


def _copy_padded(image: Image, targets: list[Array]) -> None:
    """4:2:0 needs even sides, so an odd picture's last row or column is repeated."""
    for target, plane in zip(targets, image.planes, strict=True):
        rows, columns = plane.shape
        target[:rows, :columns] = plane
        target[:rows, columns:] = plane[:, -1:]
        target[rows:] = target[rows - 1]


def _letterbox(image: Image, targets: list[Array]) -> None:
    rows, columns = targets[1].shape  # laid out on the chroma grid, so that all planes line up
    scale = min(columns / image.width, rows / image.height)
    width, height = (max(1, round(side * scale)) for side in image.size)
    left, top = (columns - width) // 2, (rows - height) // 2
    for target, plane, black, step in zip(targets, image.planes, _BLACK, (2, 1, 1), strict=True):
        target[...] = black
        window = target[top * step : (top + height) * step, left * step : (left + width) * step]
        window[...] = cv2.resize(plane, window.shape[::-1], interpolation=cv2.INTER_AREA)
