"""What the commands say on stderr, and how they end."""

from __future__ import annotations

import io
import logging
import os
import signal
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from typing import Any, TextIO

import typer

from vxpipe.errors import Error, GraphError, redact


class ExitStatus(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_USE = 2


def signal_status(number: int) -> int:
    return 128 + number


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


class _RedactingStream:
    """Stands in for stderr, where the argument parser, plugins and tracebacks write too."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(redact(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def set_up() -> None:
    sys.stderr = _RedactingStream(sys.stderr)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("vxpipe")
    logger.addHandler(_Handler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(signal_status(number)))


def say(text: str) -> None:
    # `sys.stderr` is looked up each time: a progress bar replaces it, to print above itself.
    print(text, file=sys.stderr, flush=True)


def columns(rows: Sequence[Sequence[str]], indent: str = "") -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join((indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows)


@contextmanager
def exiting_on_error(status: ExitStatus) -> Iterator[None]:
    try:
        yield
    except Error as error:
        if os.environ.get("VXPIPE_TRACEBACK"):
            say(traceback.format_exc())
        if isinstance(error, GraphError):
            count = len(error.problems)
            say(f"{error}\n{count} error{'' if count == 1 else 's'}")
        else:
            say(f"error: {error}")
        raise typer.Exit(status) from None
    except KeyboardInterrupt:
        raise typer.Exit(signal_status(signal.SIGINT)) from None
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(ExitStatus.DONE) from None
