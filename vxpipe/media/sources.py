"""Finds the streams behind a path, a folder, a glob, a URL or a device."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt, Le

from vxpipe.data.formats import ColorRange, ColorSpace
from vxpipe.errors import InputError, show, suggest
from vxpipe.graph.document import Endpoint
from vxpipe.graph.parameters import Parameter
from vxpipe.media.feeding import is_media
from vxpipe.media.files import FileSource, RemoteFile
from vxpipe.media.objects import StoredSource, find_objects, is_stored
from vxpipe.media.options import declare_options, validate_options
from vxpipe.media.source import Intake, Overload, Source
from vxpipe.media.urls import scheme_of, split_url, stream_name
from vxpipe.secrets import STORES, as_written

_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "srt", "http", "https")
_WHOLE_FILES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi")
"""At the end of an HTTP URL. A camera may serve anything else without end."""

_Rate = Annotated[float, Gt(0), Le(1000)]
_Side = Annotated[int, Ge(1)]
_COMMON = declare_options(
    name=str,
    overload=Overload,
    fps=_Rate,
    params=dict[str, Any],
    color_space=ColorSpace,
    color_range=ColorRange,
    hwaccel=str,
)
_FILE = declare_options(realtime=bool, loop=bool)
_TIMED = declare_options(timeout=Annotated[float, Gt(0), Le(3600)])
_NETWORK = _TIMED | declare_options(transport=Literal["tcp", "udp"])
_RAW = declare_options(size=tuple[_Side, _Side], rate=_Rate, format=str)
SOURCE_OPTIONS = _COMMON | _FILE | _NETWORK | _RAW


def find_sources(endpoint: Endpoint) -> list[Source]:
    """One source for each file that `endpoint` names. An existing path beats a glob."""
    found = _find(endpoint)
    root = _root(endpoint.uri)
    for source in found:
        source.root = root
        source.is_named = bool(endpoint.options.get("name"))
    return found


def _find(endpoint: Endpoint) -> list[Source]:
    uri = endpoint.uri
    if is_stored(uri):
        name, intake, options = _options(endpoint, {})
        urls = sorted(find_objects(uri), key=_natural_order)
        if urls == [uri] and "${" in as_written(uri).rpartition("/")[2]:
            name = name or stream_name(uri).rpartition("/")[2]
        stored = [
            StoredSource(name or url.rpartition("/")[2], intake, url, **options) for url in urls
        ]
        return _as_written(stored, endpoint)
    if scheme_of(uri):
        return [_network_source(endpoint)]
    if mistyped := re.match(rf"({'|'.join(_SCHEMES)})(//|;/)", uri):  # it may hold a password
        raise InputError(f"a source starts with {mistyped[0]}", f"write {mistyped[1]}://")
    if uri.startswith("camera:"):
        from vxpipe.media.live.cameras import CameraSource

        name, intake, options = _options(endpoint, _RAW | _TIMED)
        return [CameraSource(name or uri, intake, uri.removeprefix("camera:"), **options)]
    if uri in ("-", "stdin") or uri.startswith("stdin:"):
        from vxpipe.media.live.piped import stdin_source

        name, intake, options = _options(endpoint, _RAW)
        return [stdin_source(name or "stdin", intake, uri.partition(":")[2], options)]
    name, intake, options = _options(endpoint, _FILE)
    paths = _files(uri)
    return _as_written([FileSource(name or p.name, intake, p, **options) for p in paths], endpoint)


def would_find(uri: str, place: str) -> bool:
    """Whether the folder or glob `uri` would give the file or object `place`, once it exists."""
    from fsspec.utils import glob_translate

    if not is_media(place):
        return False
    uri, place = (
        one.rstrip("/")
        if is_stored(one)
        else Path(os.path.realpath(Path(one).expanduser())).as_posix()
        for one in (uri, place)
    )
    if place.rpartition("/")[0] == uri:
        return True
    # A `**` that is not a whole name is a `*` to glob, and an error to fsspec.
    pattern = "/".join(p if p == "**" else re.sub(r"\*+", "*", p) for p in uri.split("/"))
    return re.match(glob_translate(pattern), place) is not None


def _root(uri: str) -> str:
    """What a glob has before its first wildcard's folder."""
    if not glob.has_magic(uri):
        return ""
    fixed = re.split(r"[*?[]", uri)[0]
    return (
        fixed.rpartition("/")[0]
        if is_stored(uri)
        else os.path.abspath(os.path.dirname(os.path.expanduser(fixed)))
    )


def _as_written(files: Sequence[Source], endpoint: Endpoint) -> list[Source]:
    if "name" in endpoint.options and len(files) > 1:
        raise InputError(f"one name cannot serve the {len(files)} files of {endpoint.uri}")
    for file in files:
        file.options = endpoint.options
    return list(files)


def _network_source(endpoint: Endpoint) -> Source:
    scheme = scheme_of(endpoint.uri)
    if scheme not in _SCHEMES:
        raise InputError(
            f"cannot read {show(endpoint.uri, 200)}",
            suggest(scheme, [*_SCHEMES, *STORES], "kinds of URL"),
        )
    url = split_url(endpoint.uri)
    name, intake, options = _options(endpoint, _NETWORK if scheme.startswith("rtsp") else _TIMED)
    name = name or stream_name(endpoint.uri)
    if scheme.startswith("http") and PurePosixPath(url.path).suffix.lower() in _WHOLE_FILES:
        return RemoteFile(name, intake, url.geturl().replace(" ", "%20"), **options)
    from vxpipe.media.live.network import NetworkSource

    return NetworkSource(name, intake, url, **options)


def _options(
    endpoint: Endpoint, own: Mapping[str, Parameter]
) -> tuple[str | None, Intake, dict[str, Any]]:
    for key in endpoint.options.keys() & SOURCE_OPTIONS.keys() - own.keys() - _COMMON.keys():
        fix = f"remove it; the options here are {', '.join([*_COMMON, *own])}"
        raise InputError(f"{show(endpoint.uri, 200)} takes no option '{key}'", fix)
    options = validate_options({**_COMMON, **own}, endpoint.options)
    if "hwaccel" in options:
        from vxpipe.media.decoding import check_hardware

        check_hardware(options["hwaccel"])
    intake = {key: options.pop(key) for key in ("overload", "fps", "params") if key in options}
    return options.pop("name", None), Intake(**intake), options


def _files(uri: str) -> list[Path]:
    path = Path(os.path.expanduser(uri))
    if os.path.isdir(path):
        root, pattern, nothing = path, "*", f"the folder {path} holds no images or videos"
    elif os.path.exists(path):
        return [path]
    elif any(mark in str(path) for mark in "*?["):
        # The part that exists is no pattern, whatever brackets its name holds.
        root = next(parent for parent in path.parents if os.path.isdir(parent))
        pattern, nothing = str(path.relative_to(root)), f"no images or videos match {path}"
    elif as_written(uri) != uri:  # which may be a URL that lacks its scheme
        raise InputError(f"there is no file or folder {show(as_written(uri), 300)}")
    else:
        nearby = glob.glob("*.*", root_dir=path.parent)
        raise InputError(
            f"there is no file or folder {show(str(path), 300)}",
            suggest(path.name, nearby, "files in that folder"),
        )
    matches = (root / match for match in glob.glob(pattern, root_dir=root, recursive=True))
    files = [match for match in matches if is_media(match) and not match.is_dir()]
    if not files:
        raise InputError(nothing, "to look in subfolders too, give a glob such as 'folder/**/*'")
    return sorted(files, key=_natural_order)


def _natural_order(path: Path | str) -> tuple[list[Any], str]:
    """`2.jpg` comes before `10.jpg`."""
    pieces = re.split(r"(\d+)", str(path))
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], str(path)
