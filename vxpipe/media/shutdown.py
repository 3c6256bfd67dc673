"""Keeps threads out of FFmpeg while the process exits.

FFmpeg calls back into Python, to read a pipe and, ten times a second, to check a timeout. A call
that comes once the interpreter has gone is a segfault. PyAV cannot cancel a wait, so at exit each
thread is parked in Python instead, the next time that it passes through.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

_WAIT_SECONDS = 1.0
"""A thread that takes longer is stuck in a driver or a name lookup."""

_inside: set[threading.Thread] = set()
_exiting = threading.Event()


@contextmanager
def inside_ffmpeg() -> Iterator[None]:
    """For every call that opens, reads or closes an input."""
    _enter()
    try:
        yield
    finally:
        _inside.discard(threading.current_thread())


def park_threads() -> None:
    _exiting.set()
    deadline = time.monotonic() + _WAIT_SECONDS
    # A forked child inherits the set, but not the threads.
    while any(thread.is_alive() for thread in _inside.copy()) and time.monotonic() < deadline:
        time.sleep(0.005)


class Clock:
    """Takes the place of the `time` module in PyAV's timeout check."""

    def monotonic(self) -> float:
        if threading.current_thread() in _inside:
            _enter()
        return time.monotonic()

    def __getattr__(self, name: str) -> object:
        return getattr(time, name)


def read_for_ffmpeg(pipe: IO[bytes], size: int) -> bytes:
    """A thread that waits for a pipe is in Python, so the exit need not wait for it."""
    _inside.discard(threading.current_thread())
    try:
        return pipe.read(size)
    finally:
        _enter()


def _enter() -> None:
    thread = threading.current_thread()
    _inside.add(thread)  # before the check, so that `park_threads` cannot miss it
    if _exiting.is_set() and thread.daemon:
        _inside.discard(thread)
        threading.Event().wait()
