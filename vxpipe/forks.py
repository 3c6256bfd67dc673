"""A forked child has its parent's objects, but none of the threads that they would wait for."""

from __future__ import annotations

import ctypes
import os
import shutil
import weakref
from pathlib import Path

_threaded: weakref.WeakSet[object] = weakref.WeakSet()


def never_free_in_children(owner: object) -> None:
    """For an object whose destructor joins threads, as ONNX Runtime's and FFmpeg's do."""
    _threaded.add(owner)


def remove_with(owner: object, folder: Path) -> None:
    """When `owner` goes in this process. A child's copy of it leaves the folder alone."""
    weakref.finalize(owner, _remove, folder, os.getpid())


def _remove(folder: Path, process: int) -> None:
    if os.getpid() == process:
        shutil.rmtree(folder, ignore_errors=True)


def _leak() -> None:
    # A reference from Python would be dropped at exit.
    for owner in _threaded:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leak)
