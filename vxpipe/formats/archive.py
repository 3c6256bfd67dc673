"""A bundle's file: a ZIP archive whose manifest has a checksum for every other member."""

from __future__ import annotations

import hashlib
import json
import shutil
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

from vxpipe.errors import Error, show
from vxpipe.formats.graph_reader import check_header
from vxpipe.inference.cache import file_digest, writing

FORMAT = "vxpipe.bundle"
VERSION = 1

_MANIFEST = "manifest.json"
_MAX_MANIFEST_BYTES = 16 << 20
_MAX_EXPANSION = 100
"""Of the unpacked size over the file's. Bundles are written uncompressed."""
_DAMAGED = "copy it again, or build it again"


def write_archive(path: Path, members: Mapping[str, Path | bytes]) -> None:
    """The same members give the same bytes."""
    digests = {
        name: file_digest(data) if isinstance(data, Path) else hashlib.sha256(data).hexdigest()
        for name, data in members.items()
    }
    manifest = json.dumps({"format": FORMAT, "version": VERSION, "sha256": digests}, indent=1)
    with writing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, data in {_MANIFEST: manifest.encode(), **members}.items():
            if isinstance(data, bytes):
                archive.writestr(zipfile.ZipInfo(name), data)
                continue
            entry = zipfile.ZipInfo(name)
            entry.file_size = data.stat().st_size  # which tells whether it needs ZIP64
            with data.open("rb") as source, archive.open(entry, "w") as target:
                shutil.copyfileobj(source, target)


def unpack_archive(path: Path, folder: Path) -> set[str]:
    """Check every member and write it under `folder`. Returns their names."""
    try:
        with zipfile.ZipFile(path) as archive:
            digests = _read_manifest(archive)
            if (
                sum(one.file_size for one in archive.infolist())
                > _MAX_EXPANSION * path.stat().st_size
            ):
                raise Error(f"it would unpack to over {_MAX_EXPANSION} times its size", _DAMAGED)
            for name, digest in digests.items():
                if file_digest(Path(archive.extract(name, folder))) != digest:
                    raise Error(f"it is damaged: {show(name)} fails its checksum", _DAMAGED)
            return set(digests)
    except OSError as error:
        raise Error(f"it cannot be read and unpacked: {error.strerror or error}") from None
    # The last two are for members that claim a password or an unknown compression.
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise Error(f"it is damaged, or is no bundle: {error}", _DAMAGED) from None


def _read_manifest(archive: zipfile.ZipFile) -> dict[str, str]:
    names = [name for name in archive.namelist() if not name.endswith("/")]
    _refuse_escapes(archive.namelist())
    if _MANIFEST not in names or archive.getinfo(_MANIFEST).file_size > _MAX_MANIFEST_BYTES:
        raise Error(f"it is no bundle, as it has no {_MANIFEST}", "make one with `vxpipe build`")
    manifest = json.loads(archive.read(_MANIFEST))
    check_header(manifest, FORMAT, VERSION, "a vxpipe bundle")
    digests = manifest.get("sha256")
    if not isinstance(digests, dict):
        raise Error("it is damaged: its manifest has no checksums", _DAMAGED)
    _refuse_escapes(list(digests))
    for name in {*digests, _MANIFEST}.symmetric_difference(names):
        state = "is missing" if name in digests else "is not in the manifest"
        raise Error(f"it is damaged: {show(name)} {state}", _DAMAGED)
    return digests


def _refuse_escapes(names: list[str]) -> None:
    for name in names:
        path = PureWindowsPath(name)  # which knows both kinds of slash, and drives
        if path.anchor or ".." in path.parts:
            raise Error(f"the path of its member {show(name)} leaves the bundle", "do not trust it")
