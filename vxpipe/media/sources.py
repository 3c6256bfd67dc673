"""Finds the streams behind a path, a folder, a glob or an iterable."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from vxpipe.data.formats import ColorRange, ColorSpace
from vxpipe.data.values import snapshot
from vxpipe.errors import InputError, show, suggest
from vxpipe.graph.graph import Endpoint
from vxpipe.media.feeding import STILL_SUFFIXES, VIDEO_SUFFIXES, read_value
from vxpipe.media.frame import DEFAULT_RATE, Frame
from vxpipe.media.options import declare_options, validate_options

SOURCE_OPTIONS = declare_options(name=str, color_space=ColorSpace, color_range=ColorRange)


class Source(Protocol):
    """One stream of frames."""

    @property
    def name(self) -> str: ...

    @property
    def path(self) -> Path | None: ...

    @property
    def is_still(self) -> bool: ...

    def frames(self) -> Generator[Frame]:
        """Raises `InputError`, perhaps after yielding some frames."""

    def count(self) -> int | None:
        """About how many frames there are, if that is cheap to learn."""


@dataclass(frozen=True)
class FileSource:
    name: str
    path: Path
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def is_still(self) -> bool:
        return self.path.suffix.lower() in STILL_SUFFIXES

    def frames(self) -> Generator[Frame]:
        if self.is_still:
            from vxpipe.media.stills import read_still

            yield Frame(read_still(self.path), 0.0)
        else:
            from vxpipe.media.video import read_video

            yield from read_video(self.path, **self.options)

    def count(self) -> int | None:
        if self.is_still:
            return 1
        from vxpipe.media.video import count_frames

        return count_frames(self.path)


@dataclass(frozen=True)
class IterableSource:
    items: Iterable[Any]
    kind: type
    name: str = "iterable"
    path: None = None
    is_still: bool = False

    def frames(self) -> Generator[Frame]:
        for index, item in enumerate(self.items):
            # Several frames are in flight, and the caller may be refilling one buffer.
            yield Frame(snapshot(read_value(item, self.kind)), index / DEFAULT_RATE)

    def count(self) -> int | None:
        return None


def find_sources(endpoint: Endpoint) -> list[FileSource]:
    """One source for each file that `endpoint` names. An existing path beats a glob."""
    options = validate_options(SOURCE_OPTIONS, endpoint.options)
    name = options.pop("name", None)
    if "://" in endpoint.uri or re.fullmatch(r"camera:\d+", endpoint.uri):
        raise InputError(
            f"{show(endpoint.uri, 200)} is a live or network source, and those are not supported",
            "give a file, a folder or a glob, or feed frames from Python",
        )
    paths = _files(Path(os.path.expanduser(endpoint.uri)))
    if name is not None and len(paths) > 1:
        raise InputError(f"one name cannot serve the {len(paths)} files of {endpoint.uri}")
    return [FileSource(name or path.name, path, options) for path in paths]


def _files(path: Path) -> list[Path]:
    if os.path.isdir(path):
        root, pattern, nothing = path, "*", f"the folder {path} holds no images or videos"
    elif os.path.exists(path):
        return [path]
    elif any(mark in str(path) for mark in "*?["):
        # The part that exists is no pattern, whatever brackets its name holds.
        root = next(parent for parent in path.parents if os.path.isdir(parent))
        pattern, nothing = str(path.relative_to(root)), f"no images or videos match {path}"
    else:
        nearby = glob.glob("*.*", root_dir=path.parent)
        raise InputError(
            f"there is no file or folder {show(str(path), 300)}",
            suggest(path.name, nearby, "files in that folder"),
        )
    matches = (root / match for match in glob.glob(pattern, root_dir=root, recursive=True))
    suffixes = STILL_SUFFIXES | VIDEO_SUFFIXES
    files = [match for match in matches if match.suffix.lower() in suffixes and not match.is_dir()]
    if not files:
        raise InputError(nothing, "to look in subfolders too, give a glob such as 'folder/**/*'")
    return sorted(files, key=_natural_order)


def _natural_order(path: Path) -> tuple[list[Any], str]:
    """`2.jpg` comes before `10.jpg`."""
    pieces = re.split(r"(\d+)", str(path))
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], str(path)
