"""JSON lines and CSV."""

from __future__ import annotations

import csv
import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TextIO

from vxpipe.data.counts import Events
from vxpipe.data.detections import Detections
from vxpipe.data.predictions import Classes
from vxpipe.data.values import to_json
from vxpipe.media.sinks.writer import Stamp

_BOX_COLUMNS = ("x1", "y1", "x2", "y2")
_ROW_COLUMNS = ("class_id", "label", "score", *_BOX_COLUMNS, "track_id")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class JsonLinesWriter:
    """One object a frame, flushed at once, so that a reader only ever sees whole lines."""

    def __init__(self, path: Path | None) -> None:
        self._file = None if path is None else _open_text(path)

    def write(self, stamp: Stamp, values: Mapping[str, Any]) -> None:
        # Escaped on stdout, whose encoding is not ours to choose.
        line = json.dumps(stamp.record(values), ensure_ascii=self._file is None)
        file = self._file or sys.stdout
        file.write(line + "\n")
        file.flush()

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


class CsvWriter:
    """One row for each detection, class, event or other value."""

    def __init__(self, path: Path) -> None:
        self._file = _open_text(path)
        self._rows: csv.DictWriter[str] | None = None

    def write(self, stamp: Stamp, values: Mapping[str, Any]) -> None:
        if self._rows is None:
            columns = ["source", "frame", "time", "output", *_ROW_COLUMNS, "value"]
            self._rows = csv.DictWriter(self._file, columns + ["held"] * (stamp.held is not None))
            self._rows.writeheader()
        for name, value in values.items():
            head = stamp.record({}) | {"output": name}
            if stamp.held is not None:
                head["held"] = json.dumps(name in stamp.held)
            for row in _rows(value):
                self._rows.writerow({column: _inert(cell) for column, cell in (head | row).items()})
        self._file.flush()

    def close(self) -> None:
        self._file.close()


def _open_text(path: Path) -> TextIO:
    # Bytes of a file name that are not Unicode come out as escapes, which JSON reads back.
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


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
