"""A blocking generator as an asynchronous one."""

from __future__ import annotations

import asyncio
import queue
import threading
from collections.abc import AsyncGenerator, Callable, Generator
from concurrent.futures import Future
from contextlib import ExitStack, closing
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


async def in_thread(
    make: Callable[[], Generator[T]], stopping: threading.Event
) -> AsyncGenerator[T]:
    """Setting `stopping` must make the generator end. It may not yield None."""
    thread, cleanup = _Thread(), ExitStack()
    generator = cache(lambda: cleanup.enter_context(closing(make())))

    def step() -> T | None:
        return next(generator(), None)

    try:
        while (item := await asyncio.wrap_future(thread.submit(step))) is not None:
            yield item
    finally:
        stopping.set()
        closed = thread.submit(cleanup.close)
        thread.finish()
        await asyncio.shield(asyncio.wrap_future(closed))


class _Thread:
    """No executor: a few silent cameras would use one up, and Python would wait for it to exit."""

    def __init__(self) -> None:
        self._calls = queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]()
        threading.Thread(target=self._serve, name="astream", daemon=True).start()

    def submit(self, call: Callable[[], T]) -> Future[T]:
        future = Future[T]()
        self._calls.put((call, future))
        return future

    def finish(self) -> None:
        self._calls.put(None)

    def _serve(self) -> None:
        while asked := self._calls.get():
            call, future = asked
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except BaseException as error:
                    future.set_exception(error)
