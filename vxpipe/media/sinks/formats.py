"""Which format a sink's name asks for, and what that format can hold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Le

from vxpipe.data.image import Image
from vxpipe.data.kinds import kind_of
from vxpipe.data.tensor import Tensor
from vxpipe.data.types import is_kind
from vxpipe.errors import Error, show, suggest
from vxpipe.graph.parameters import Parameter
from vxpipe.media.objects import is_stored
from vxpipe.media.options import declare_options
from vxpipe.media.urls import scheme_of
from vxpipe.secrets import STORES, as_written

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
        return kind_of(kind).has_json if self.kinds is None else is_kind(kind, self.kinds)


_ROLLING = declare_options(segment=Annotated[float, Ge(1)], keep=Annotated[int, Ge(1)])
_ENCODING = declare_options(crf=Annotated[int, Ge(1), Le(51)], preset=_Preset)
_QUEUED = declare_options(queue=Annotated[int, Ge(1)])

JSON_LINES = SinkFormat("JSON lines", (".jsonl", ".ndjson"), None, _ROLLING)
CSV = SinkFormat("CSV", (".csv",), None, _ROLLING)
VIDEO = SinkFormat(
    "a video",
    (".mp4", ".mkv", ".mov"),
    (Image,),
    _ENCODING | _ROLLING | declare_options(fps=Annotated[float, Gt(0.01), Le(1000)]),
)
PICTURE = SinkFormat(
    "an image file",
    (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff"),
    (Image,),
    declare_options(quality=Annotated[int, Ge(1), Le(100)]),
)
ARRAY = SinkFormat("a NumPy file", (".npy",), (Tensor, Image, float))
MQTT = SinkFormat(
    "an MQTT message",
    (),
    None,
    _QUEUED | declare_options(qos=Annotated[int, Ge(0), Le(2)], retain=bool),
)
WEBHOOK = SinkFormat("a webhook", (), None, _QUEUED | declare_options(headers=dict[str, str]))
PUBLISHED = SinkFormat("a video stream", (), (Image,), _ENCODING)
PREVIEW = SinkFormat("the preview", (), (Image,))
WINDOW = SinkFormat("a window", (), (Image,))
SINK_FORMATS = (JSON_LINES, CSV, VIDEO, PICTURE, ARRAY, MQTT, WEBHOOK, PUBLISHED, PREVIEW, WINDOW)
SINK_OPTIONS = {name: one for known in SINK_FORMATS for name, one in known.options.items()}

_BY_NAME = dict.fromkeys(STDOUT, JSON_LINES) | {"preview": PREVIEW, "window": WINDOW}
_BY_SCHEME = (
    dict.fromkeys(["mqtt", "mqtts"], MQTT)
    | dict.fromkeys(["http", "https"], WEBHOOK)
    | dict.fromkeys(["rtsp", "rtsps", "rtmp", "rtmps"], PUBLISHED)
)


def sink_format(uri: str) -> SinkFormat:
    if uri in _BY_NAME:
        return _BY_NAME[uri]
    if "://" in uri and not is_stored(uri):
        if (scheme := scheme_of(uri)) not in _BY_SCHEME:
            fix = suggest(scheme, [*_BY_SCHEME, *STORES], "kinds of URL")
            raise Error(f"cannot write to {show(uri, 200)}", fix)
        return _BY_SCHEME[scheme]
    by_suffix = {suffix: known for known in SINK_FORMATS for suffix in known.suffixes}
    suffix = PurePath(uri).suffix.lower()
    if suffix not in by_suffix:
        fix = suggest(suffix, by_suffix, "endings") if suffix == ".json" else ""
        raise Error(
            f"cannot tell a format from the name {show(as_written(uri), 200)}",
            fix or f"end it with one of {', '.join(by_suffix)}, or write stdout, preview or window",
        )
    return by_suffix[suffix]
