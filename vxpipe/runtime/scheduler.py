"""Runs tasks on several threads, and gives their results back in order."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import closing
from typing import Generic, TypeVar

from vxpipe.inference.work_queue import WorkQueue

T = TypeVar("T")

_POLL_SECONDS = 0.1
"""Waits are this short so that Ctrl-C gets through, which on Windows an endless wait prevents."""
_FEEDER_GRACE_SECONDS = 1.0


class Scheduler(Generic[T]):
    """One thread draws tasks from `tasks`, and `workers` threads run them.

    At most `2 * workers + 1` tasks are drawn and not yet consumed: one running and one waiting for
    each worker, and one being drawn. That is the back-pressure. An exception, from a task or from
    `tasks`, is raised where its result would have come. Once `stopping` is set no more are drawn;
    tasks start in order and none is skipped, so one may wait for an earlier one. They should return
    early themselves.
    """

    def __init__(
        self, tasks: Generator[Callable[[], T]], workers: int, stopping: threading.Event
    ) -> None:
        self._tasks = tasks
        self._stopping = stopping
        self._workers = workers
        self._pool: WorkQueue | None = None
        # A queue and no semaphore, so that `close` takes no lock: a finalizer may call it.
        self._room: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._pending: queue.SimpleQueue[Future[T] | None] = queue.SimpleQueue()
        # A daemon, because a caller's iterable may block for ever.
        self._feeder = threading.Thread(target=self._feed, name="vxpipe-reader", daemon=True)

    def results(self) -> Iterator[T]:
        if self._stopping.is_set():
            return
        self._pool = WorkQueue(self._workers, "vxpipe-worker")
        for _ in range(2 * self._workers + 1):
            self._room.put(True)
        self._feeder.start()
        while not self._stopping.is_set():
            try:
                future = self._pending.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if future is None or not self._finishes(future):
                return
            self._room.put(True)
            yield future.result()

    def close(self) -> None:
        """Stop, and wait for the tasks that are running."""
        self._stopping.set()
        self._room.put(False)
        # The garbage collector may close an abandoned iterator from one of these very threads.
        can_wait = not threading.current_thread().name.startswith("vxpipe-")
        if self._pool is not None:
            self._pool.finish(wait=can_wait)
        if can_wait and self._feeder.is_alive():
            self._feeder.join(_FEEDER_GRACE_SECONDS)

    def _finishes(self, future: Future[T]) -> bool:
        while not self._stopping.is_set():
            try:
                return not isinstance(future.exception(_POLL_SECONDS), CancelledError)
            except TimeoutError:
                continue
        return False

    def _feed(self) -> None:
        assert self._pool is not None
        try:
            with closing(self._tasks):
                while self._room.get() and not self._stopping.is_set():
                    task = next(self._tasks, None)
                    if task is None:
                        break
                    self._pending.put(self._pool.submit(task))
        except BaseException as error:
            failed: Future[T] = Future()
            failed.set_exception(error)
            self._pending.put(failed)
        self._pending.put(None)
