"""The files that a run reads, which no sink may replace."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from vxpipe.errors import Error


class ProtectedFiles:
    """They are known by identity so that links and spellings do not matter."""

    def __init__(self, paths: Iterable[str | Path]) -> None:
        self.paths = [Path(os.path.abspath(path)) for path in paths]
        self._identities = set(map(_identity, self.paths)) - {None}

    def __contains__(self, path: Path) -> bool:
        return _identity(path) in self._identities

    def refuse(self, path: Path) -> None:
        if path in self:
            raise Error(f"it would overwrite the input {path}", "write to another name or folder")


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
