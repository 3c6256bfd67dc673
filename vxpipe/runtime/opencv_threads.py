"""OpenCV has one thread pool for the whole process, which only competes with several workers."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.RLock()
_users = 0
_before = 0


@contextmanager
def opencv_on_one_thread() -> Iterator[None]:
    """The last to leave puts the setting back."""
    global _users, _before
    if (cv2 := sys.modules.get("cv2")) is None:  # no op in the graph uses it
        yield
        return
    with _lock:
        _users, _before = _users + 1, _before if _users else cv2.getNumThreads()
        cv2.setNumThreads(1)
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                cv2.setNumThreads(_before)
