"""A file that is being written, and which may be moved or removed meanwhile."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vxpipe.errors import Error, OutputError
from vxpipe.media.sinks.claims import is_at
from vxpipe.media.sinks.writer import Stamp, Writer


class OpenFile:
    """One that is written at one go need not be watched."""

    def __init__(self, path: Path, writer: Writer, *, is_watched: bool) -> None:
        self.path = path
        self._writer = writer
        self._descriptor: int | None = None
        if is_watched and (path.is_file() or not path.exists()):
            self._descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o666)

    @property
    def has_left(self) -> bool:
        """Whether its name no longer leads to it."""
        return self._descriptor is not None and not is_at(self._descriptor, self.path)

    @property
    def has_a_name(self) -> bool:
        """As it has when it was only moved, by logrotate say."""
        return self._descriptor is not None and os.fstat(self._descriptor).st_nlink > 0

    def write(self, stamp: Stamp, values: Mapping[str, Any]) -> None:
        with explained(self.path):
            self._writer.write(stamp, values)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        with explained(self.path):
            self._writer.close()


def has_content(place: str | Path) -> bool:
    return os.path.isfile(place) and os.path.getsize(place) > 0


@contextmanager
def explained(path: Path | str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        raise
    except OSError as error:
        fix = "free some space; `segment` and `keep` limit what a recording takes"
        raise OutputError(
            f"cannot write {path}: {error.strerror}", fix * (error.errno == errno.ENOSPC)
        ) from error
    except Error as error:
        raise OutputError(f"cannot write {path}: {error.message}", error.fix) from (
            error.__cause__ or error
        )
