"""A value from a source, and its place in time."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from vxpipe.errors import InputError

DEFAULT_RATE = 30
"""Frames a second, for inputs that carry no times."""


@dataclass(frozen=True)
class VideoTraits:
    """What a video sink needs to keep a source's timing and shape exactly."""

    time_base: Fraction
    rate: Fraction
    duration: Fraction
    """Of this frame, in seconds."""
    pixel_aspect: Fraction


@dataclass(frozen=True)
class Frame:
    value: Any
    time: float
    """Seconds from the stream's start."""
    traits: VideoTraits | None = None


class DamagedInput(InputError):
    """Raised after the last frame of a file that could be read only in part."""
