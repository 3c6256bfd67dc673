"""JSON lines and CSV."""

from __future__ import annotations

import csv
import io
import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from vxpipe.data.counts import Events
from vxpipe.data.detections import Detections
from vxpipe.data.json_form import to_json
from vxpipe.data.predictions import Classes
from vxpipe.media.sinks.open_file import has_content
from vxpipe.media.sinks.writer import Stamp

_BOX_COLUMNS = ("x1", "y1", "x2", "y2")
_ROW_COLUMNS = ("class_id", "label", "score", *_BOX_COLUMNS, "track_id")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class JsonLinesWriter:
    """One object a frame, written at once, so that a reader only ever sees whole lines."""

    def __init__(self, path: Path | None, *, appends: bool) -> None:
        self._file = None if path is None else _open(path, appends)
        if path and self._file and appends and not _ends_a_line(path):
            append_whole(self._file, b"\n")  # a power cut must not spoil the next line too

    def write(self, stamp: Stamp, values: Mapping[str, Any]) -> None:
        if self._file is None:  # escaped, as the encoding of stdout is not ours to choose
            sys.stdout.write(json.dumps(stamp.record(values)) + "\n")
            sys.stdout.flush()
        else:
            append_whole(self._file, json_line(stamp, values) + b"\n")

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


class CsvWriter:
    """One row for each detection, class, event or other value."""

    def __init__(self, path: Path, columns: list[str], *, appends: bool) -> None:
        self._file = _open(path, appends)
        self._columns = columns
        if not has_content(path):
            append_whole(self._file, _header(columns))

    def write(self, stamp: Stamp, values: Mapping[str, Any]) -> None:
        text = io.StringIO()
        rows = csv.DictWriter(text, self._columns)
        for name, value in values.items():
            head = stamp.record({}) | {"output": name}
            if stamp.emitted is not None and name not in stamp.emitted:
                continue
            if "held" in self._columns:
                head["held"] = json.dumps(name in (stamp.held or ()))
            for row in _rows(value):
                rows.writerow({column: _inert(cell) for column, cell in (head | row).items()})
        append_whole(self._file, _encoded(text.getvalue()))

    def close(self) -> None:
        self._file.close()


def csv_columns(stamp: Stamp, has_clock: bool) -> list[str]:
    optional = ["held"] * (stamp.held is not None) + ["clock"] * has_clock
    return ["source", "frame", "time", "output", *_ROW_COLUMNS, "value", *optional]


def is_table_of(path: Path, columns: list[str]) -> bool:
    """Whether rows with these columns can be added to the file."""
    with path.open("rb") as file:
        return file.read(len(header := _header(columns))) == header and _ends_a_line(path)


def json_line(stamp: Stamp, values: Mapping[str, Any]) -> bytes:
    return _encoded(json.dumps(stamp.record(values), ensure_ascii=False))


def append_whole(file: io.FileIO, data: bytes | memoryview) -> None:
    """Write all of `data` or, on a full disk, none of it."""
    view, written = memoryview(data).cast("B"), 0
    try:
        while written < len(view):
            written += file.write(view[written:])
    except OSError:
        if written and file.seekable():
            file.truncate(file.tell() - written)
        raise


def _open(path: Path, appends: bool) -> io.FileIO:
    return io.FileIO(path, "a" if appends else "w")


def _ends_a_line(path: Path) -> bool:
    if not has_content(path):
        return True
    with path.open("rb") as file:
        file.seek(-1, io.SEEK_END)
        return file.read() == b"\n"


def _header(columns: list[str]) -> bytes:
    return f"{','.join(columns)}\r\n".encode()


def _encoded(text: str) -> bytes:
    # Bytes of a file name that are not Unicode come out as escapes, which JSON reads back.
    return text.encode(errors="backslashreplace")


def _rows(value: Any) -> Iterator[dict[str, Any]]:
    plain = to_json(value)
    if isinstance(value, Classes | Detections | Events):
        for row in plain:
            row |= zip(_BOX_COLUMNS, row.pop("box", ()), strict=False)
            cells = {column: row.pop(column) for column in _ROW_COLUMNS if column in row}
            yield cells | {"value": json.dumps(row, ensure_ascii=False) if row else None}
    elif isinstance(plain, bool | list | dict):
        yield {"value": json.dumps(plain, ensure_ascii=False)}
    else:
        yield {"value": plain}


def _inert(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets the quote that keeps it text."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
