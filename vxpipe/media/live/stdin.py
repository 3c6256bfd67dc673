"""Standard input: raw frames of a stated size, or else any stream that FFmpeg can read."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Generator
from contextlib import AbstractContextManager, nullcontext
from fractions import Fraction
from functools import partial
from itertools import count
from typing import Any

import av
import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.data.image import Image
from vxpipe.data.pixel_formats import ColorRange, ColorSpace, pixel_format
from vxpipe.errors import InputError, Mismatch, show
from vxpipe.limits import check_pixels
from vxpipe.media.av_frames import SHARED_FORMATS, untagged_space
from vxpipe.media.containers import Pipe, open_input
from vxpipe.media.frame import DEFAULT_RATE, Arrival, DamagedInput, Frame, Link, VideoTraits
from vxpipe.media.live.receiver import Opener, ReceivedSource
from vxpipe.media.source import Source
from vxpipe.media.survey import Survey

_FOR_EVER = float("inf")


def stdin_source(shorthand: str, options: dict[str, Any]) -> Source:
    """`shorthand` is what follows `stdin:`."""
    if shorthand:
        match = re.fullmatch(r"([1-9]\d{0,8})x([1-9]\d{0,8})(?::(\w+))?", shorthand)
        if match is None:
            raise Mismatch("stdin:WIDTHxHEIGHT[:FORMAT]", show(f"stdin:{shorthand}"))
        options = {"size": (int(match[1]), int(match[2])), "format": match[3] or "rgb"} | options
    if "size" in options:
        if "hwaccel" in options:
            raise InputError("raw frames need no decoder", "remove `hwaccel`")
        return _RawFrames(**options)
    if options.keys() & {"rate", "format"}:
        raise InputError("raw frames on stdin need a `size`", "add one, as in size: [640, 480]")
    return _PipedStream(_FOR_EVER, **options)


class _RawFrames(Source):
    name, is_concurrent = "stdin", True

    def __init__(
        self,
        size: tuple[int, int],
        format: str = "rgb",
        rate: float = DEFAULT_RATE,
        color_space: ColorSpace | None = None,
        color_range: ColorRange | None = None,
    ) -> None:
        check_pixels(*size, self.name)
        self._layout = pixel_format(SHARED_FORMATS.get(format, format))
        self._shapes = self._layout.plane_shapes(*size)
        self._layout.check(
            [np.broadcast_to(np.zeros((), self._layout.dtype), s) for s in self._shapes]
        )
        levels = color_range or ("full" if format.startswith("yuvj") else "limited")
        self._tags = color_space or untagged_space(*size), levels
        self._traits = VideoTraits.steady(Fraction(rate).limit_denominator(1001))

    def frames(self, link: Link) -> Generator[Frame]:
        ends = np.cumsum([math.prod(shape) for shape in self._shapes])
        with _stdin() as pipe:
            for index in count():
                samples = np.empty(ends[-1], self._layout.dtype)
                if (filled := _fill(pipe, samples)) < samples.nbytes:
                    break
                planes = map(np.reshape, np.split(samples, ends[:-1]), self._shapes)
                image = partial(Image, list(planes), self._layout.name, *self._tags)
                arrival = Arrival.now() if self.may_drop else None
                yield Frame(image, float(index * self._traits.duration), self._traits, arrival)
        if filled or not index:
            raise (DamagedInput if index else InputError)(
                f"stdin ended {filled:,} bytes into frame {index}, which takes {samples.nbytes:,}",
                "check its size and format",
            )


class _PipedStream(ReceivedSource):
    name = "stdin"
    is_live = reconnects = False

    def _has_end(self, container: av.container.InputContainer) -> bool:
        return True

    def _survey(self) -> Survey | None:
        return self._pipe.survey()

    def _attempt(self) -> AbstractContextManager[Opener]:
        self._pipe, options = Pipe(_stdin(), "stdin"), {"protocol_whitelist": "none"}
        return nullcontext(
            partial(open_input, self._pipe, container_options=options, hwaccel=self._hwaccel)
        )


def _stdin() -> io.FileIO:
    # Unbuffered: a thread that waits in a buffered read holds a lock that Python needs to exit.
    return io.FileIO(0, closefd=False)


def _fill(pipe: io.FileIO, samples: Array) -> int:
    space, filled = samples.data.cast("B"), 0
    while filled < len(space) and (taken := pipe.readinto(space[filled:])):
        filled += taken
    return filled
