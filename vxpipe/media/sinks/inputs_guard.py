"""The files that a run reads, which no sink may replace."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from vxpipe.errors import Error
from vxpipe.media.inputs import STILL_SUFFIXES
from vxpipe.media.source import Source
from vxpipe.media.urls import scheme_of


class ProtectedFiles:
    """They are known by identity so that links and spellings do not matter."""

    def __init__(self, paths: Iterable[str | Path], sources: Sequence[Source] = ()) -> None:
        self._growing = [one.folders for one in sources if one.folders is not None]
        places = list(paths)
        self._urls = {place for place in places if scheme_of(str(place))}
        self.paths = [Path(os.path.abspath(place)) for place in places if place not in self._urls]
        self._identities = set(map(_identity, self.paths)) - {None}

    def __contains__(self, path: Path | str) -> bool:
        return path in self._urls or _identity(Path(path)) in self._identities

    def refuse(self, path: Path | str) -> None:
        if path in self:
            raise Error(f"it would overwrite the input {path}", "write to another name or folder")
        is_picture = isinstance(path, Path) and path.suffix.lower() in STILL_SUFFIXES
        for folders in filter(None, self._growing) if is_picture and os.path.exists(path) else ():
            if Path(path).resolve().parent in folders:
                fix = "write to another folder, or give the paths as a list"
                raise Error(f"it would overwrite {path}, which may be among the inputs", fix)


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
