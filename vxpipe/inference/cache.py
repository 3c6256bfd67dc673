"""Where vxpipe keeps what it can make again, and how it writes whole files."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vxpipe.errors import ModelError, OutputError


def cache_folder() -> Path:
    """`VXPIPE_CACHE`, or else the platform's place for caches."""
    import platformdirs

    return Path(os.environ.get("VXPIPE_CACHE") or platformdirs.user_cache_dir("vxpipe", False))


def store(path: Path, content: bytes) -> None:
    """Write a file of the cache."""
    try:
        with writing(path) as draft:
            draft.write_bytes(content)
    except OutputError as error:
        raise ModelError(error.message, "set VXPIPE_CACHE to a writable folder") from None


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """A file to write that then becomes `path`, so that no one ever sees half of it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            yield Path(folder, path.name)
            os.replace(Path(folder, path.name), path)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from None


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
