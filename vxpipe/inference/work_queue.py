"""Threads that run what they are given, in order."""

from __future__ import annotations

import os
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class WorkQueue:
    """A `ThreadPoolExecutor` whose `submit` and `finish` take no lock.

    Both are reached from finalizers, which the garbage collector runs at any point of any thread,
    the inside of the executor's own lock included.
    """

    def __init__(self, threads: int, name: str) -> None:
        self._process = os.getpid()
        self._work: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = (
            queue.SimpleQueue()
        )
        self._threads = [
            threading.Thread(target=self._serve, name=name, daemon=True) for _ in range(threads)
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, task: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        if os.getpid() == self._process:
            self._work.put((task, future))
        else:
            cause = "its thread is the parent's; start this process with `spawn`, not `fork`"
            future.set_exception(RuntimeError(cause))
        return future

    def finish(self, *, wait: bool) -> None:
        """End the threads once they have run everything submitted so far."""
        for _ in self._threads:
            self._work.put(None)
        for thread in self._threads if wait else ():
            thread.join()

    def _serve(self) -> None:
        while work := self._work.get():
            _run(*work)
            del work  # or an idle thread would keep its last frame or session alive


def _run(task: Callable[[], T], future: Future[T]) -> None:
    if not future.set_running_or_notify_cancel():
        return
    try:
        future.set_result(task())
    except BaseException as error:
        future.set_exception(error)
