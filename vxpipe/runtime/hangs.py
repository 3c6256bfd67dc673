"""A node that never returns must not keep a run from ending, nor go unnamed."""

from __future__ import annotations

import logging
import threading
from collections.abc import Mapping
from concurrent.futures import wait

from vxpipe.inference.work_queue import WorkQueue
from vxpipe.media.sinks.writer import Stamp
from vxpipe.runtime.scheduler import TASK_GRACE_SECONDS, WORKER
from vxpipe.runtime.state import StreamState, Turn

_POLL_SECONDS = 0.1

_log = logging.getLogger(__name__)


def leave_hung_nodes(state: StreamState, computing: Mapping[Turn, Stamp]) -> None:
    """`computing` has the frames that a stop has waited for in vain."""
    first: dict[str, Stamp] = {}
    for turn, stamp in computing.items():
        if turn not in state.waiting:
            first.setdefault(turn.node, stamp)
    for node, stamp in first.items():
        state.instances.pop(node, None)  # it cannot be closed while it runs
        _log.warning(
            "%s hangs on frame %d of %s, and is left behind",
            f"node '{node}'" if node else "the conversion of the picture",
            stamp.frame,
            stamp.source,
        )


def close_nodes(state: StreamState, stopping: threading.Event | None) -> None:
    """A `close` may take its time, as for an upload, until `stopping` is set."""
    if stopping is None or not any(hasattr(one, "close") for one in state.instances.values()):
        state.close()
        return
    try:
        thread = WorkQueue(1, WORKER)
    except RuntimeError:  # Python is exiting, and starts no more threads
        state.close()
        return
    closed = thread.submit(state.close)
    while not (stopping.is_set() or closed.done()):
        wait([closed], _POLL_SECONDS)
    is_done = bool(wait([closed], TASK_GRACE_SECONDS).done)
    thread.finish(wait=is_done)
    if is_done:
        closed.result()
    else:
        _log.warning("node '%s' hangs in its `close`, and is left behind", state.closing)
