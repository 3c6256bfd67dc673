"""Which file format a sink's name asks for, and what that format can hold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt, Le

from vxpipe.data.image import Image
from vxpipe.data.pyramid import Pyramid
from vxpipe.data.tensor import Tensor
from vxpipe.data.types import is_kind
from vxpipe.errors import Error, show, suggest
from vxpipe.graph.parameters import Parameter
from vxpipe.media.options import declare_options
from vxpipe.media.sinks.arrays import ArrayWriter
from vxpipe.media.sinks.records import CsvWriter, JsonLinesWriter
from vxpipe.media.sinks.writer import Writer

STDOUT = ("-", "stdout")

_Preset = Literal[
    "ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower"
]


@dataclass(frozen=True)
class SinkFormat:
    name: str
    suffixes: tuple[str, ...]
    kinds: tuple[type, ...] | None
    """None for records, which hold any number of outputs of any kind but images."""
    options: Mapping[str, Parameter] = field(default_factory=dict)

    def holds(self, kind: type) -> bool:
        return kind not in (Image, Pyramid) if self.kinds is None else is_kind(kind, self.kinds)


JSON_LINES = SinkFormat("JSON lines", (".jsonl", ".ndjson"), None)
CSV = SinkFormat("CSV", (".csv",), None)
VIDEO = SinkFormat(
    "a video",
    (".mp4", ".mkv", ".mov"),
    (Image,),
    declare_options(
        crf=Annotated[int, Ge(1), Le(51)], preset=_Preset, fps=Annotated[float, Gt(0.01), Le(1000)]
    ),
)
PICTURE = SinkFormat(
    "an image file",
    (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff"),
    (Image,),
    declare_options(quality=Annotated[int, Ge(1), Le(100)]),
)
ARRAY = SinkFormat("a NumPy file", (".npy",), (Tensor, Image, float))
SINK_FORMATS = (JSON_LINES, CSV, VIDEO, PICTURE, ARRAY)


def sink_format(uri: str) -> SinkFormat:
    if uri in STDOUT:
        return JSON_LINES
    if "://" in uri:
        raise Error(f"{show(uri, 200)} is a network sink, and those are not supported")
    by_suffix = {suffix: known for known in SINK_FORMATS for suffix in known.suffixes}
    suffix = PurePath(uri).suffix.lower()
    if suffix not in by_suffix:
        fix = suggest(suffix, by_suffix, "endings") if suffix == ".json" else ""
        raise Error(
            f"cannot tell a format from the name {show(uri, 200)}",
            fix or f"end it with one of {', '.join(by_suffix)}, or write stdout",
        )
    return by_suffix[suffix]


def open_writer(
    kind: SinkFormat, path: Path | None, options: Mapping[str, Any], per_frame: bool
) -> Writer:
    if path is None or kind is JSON_LINES:
        return JsonLinesWriter(path)
    if kind is CSV:
        return CsvWriter(path)
    if kind is ARRAY:
        return ArrayWriter(path, stacked=not per_frame)
    if kind is PICTURE:
        from vxpipe.media.sinks.pictures import PictureWriter

        return PictureWriter(path, **options)
    from vxpipe.media.sinks.video import VideoWriter

    return VideoWriter(path, **options)
