"""What a recording's bytes say about damage that FFmpeg passes over."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from typing import IO

TRANSPORT_SIZES = (188, 192, 204)
"""The packets of one MPEG-TS all have one of these sizes, and a `G` in the same place."""

_HEAD = _TAIL = 65536
"""More than an ASF header or an Ogg page takes."""
_GRID_SAMPLE = 4096
_MATROSKA_UNSIZED = bytes.fromhex("18538067 01ffffffffffffff")
_MATROSKA_FRAMES = (b"\xa3", b"\xa0", bytes.fromhex("1f43b675"))
"""What a block or a cluster of them begins with."""
_MATROSKA_BLOCK_HEADER = 4
_FLV_UNSIZED = b"filesize" + bytes(9)
_OGG_HEADER, _OGG_LAST_PAGE = 27, 4


@dataclass
class Survey:
    size: int = 0
    has_holes: bool = False
    """Some packets of MPEG-TS have been overwritten."""
    _head: bytes = b""
    _tail: bytes = b""
    _grid: tuple[int, int] | None = None
    """For MPEG-TS, where the first `G` is, and how far apart they are."""

    @classmethod
    def of(cls, file: IO[bytes]) -> Survey:
        survey, size = cls(), file.seek(0, os.SEEK_END)
        file.seek(0)
        survey.extend(file.read(_HEAD))
        if survey._grid is None and size - _TAIL > _HEAD:  # so the middle has nothing to tell
            survey.size = file.seek(size - _TAIL)
        while data := file.read(2**20):
            survey.extend(data)
        return survey

    def extend(self, data: bytes) -> None:
        recent, start = self._tail + data, self.size - len(self._tail)
        if len(self._head) < _HEAD:
            self._head = recent[:_HEAD]
            self._grid = _transport_grid(self._head[:_GRID_SAMPLE])
        if self._grid:
            marks = recent[(self._grid[0] - start) % self._grid[1] :: self._grid[1]]
            self.has_holes |= re.search(b"[^G]GG", marks) is not None  # not padding at the end
        self._tail, self.size = recent[-_TAIL:], self.size + len(data)

    @property
    def was_streamed(self) -> bool:
        """Its writer could not go back to the header, so a length there is a guess."""
        return _MATROSKA_UNSIZED in self._head or _FLV_UNSIZED in self._head

    @property
    def is_padded(self) -> bool:
        """Filler follows the last packet of MPEG-TS."""
        if self._grid is None:
            return False
        return self._tail[-1 - (self.size - 1 - self._grid[0]) % self._grid[1]] in (0, 255)

    def is_cut(self, format: str, read_until: int | None) -> bool:
        """`read_until` is where the last whole packet ends, if that is known."""
        unread = 0 if read_until is None else self.size - read_until
        if format == "yuv4mpegpipe":
            return unread > 0
        if format == "apng":
            return b"IEND" not in self._tail
        if format == "matroska" and self.was_streamed:
            unread -= _MATROSKA_BLOCK_HEADER
            rest = self._tail[-unread:] if unread > 0 else b""
            return unread > _TAIL or rest.startswith(_MATROSKA_FRAMES)
        if format == "asf":  # the header states its own size, and so does the data that follows
            start = int.from_bytes(self._head[16:24], "little")
            length = int.from_bytes(self._head[start + 16 : start + 24], "little")
            return start + length > self.size
        if format == "ogg" and (start := self._tail.rfind(b"OggS\0")) >= 0:
            page = self._tail[start:].ljust(_OGG_HEADER, b"\0")
            body = _OGG_HEADER + page[_OGG_HEADER - 1]
            return not page[5] & _OGG_LAST_PAGE or len(page) < body + sum(page[_OGG_HEADER:body])
        return False


def _transport_grid(head: bytes) -> tuple[int, int] | None:
    grids = ((first, size) for size in TRANSPORT_SIZES for first in range(size))
    found = (grid for grid in grids if not head[grid[0] :: grid[1]].strip(b"G"))
    return next(found, None) if len(head) == _GRID_SAMPLE else None


def jpeg_is_whole(picture: bytes) -> bool:
    """Whether an end marker follows the last scan."""
    return picture.rfind(b"\xff\xd9") > picture.rfind(b"\xff\xda")


def gif_is_whole(last_frame: bytes) -> bool:
    """Whether its blocks lead to the trailer, which anything may follow."""

    def past_palette(flags_at: int) -> int:
        flags = int.from_bytes(last_frame[flags_at : flags_at + 1])
        return flags_at + 1 + (6 << (flags & 7) if flags & 0x80 else 0)

    at = past_palette(10) + 2 if last_frame.startswith(b"GIF8") else 0
    while (mark := last_frame[at : at + 1]) in (b"!", b","):
        at = at + 2 if mark == b"!" else past_palette(at + 9) + 1
        while at < len(last_frame) and last_frame[at]:
            at += last_frame[at] + 1
        at += 1
    return mark == b";"
