"""A blocking generator as an asynchronous one."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import ExitStack, closing
from functools import cache
from typing import TypeVar

from vxpipe.inference.work_queue import WorkQueue

T = TypeVar("T")


async def in_thread(
    make: Callable[[], Generator[T]], stopping: threading.Event
) -> AsyncGenerator[T]:
    """Setting `stopping` must make the generator end. It may not yield None."""
    # No executor: a few silent cameras would use one up, and Python would wait for it to exit.
    thread, cleanup = WorkQueue(1, "astream"), ExitStack()
    generator = cache(lambda: cleanup.enter_context(closing(make())))

    def step() -> T | None:
        return next(generator(), None)

    try:
        while (item := await asyncio.wrap_future(thread.submit(step))) is not None:
            yield item
    finally:
        stopping.set()
        closed = thread.submit(cleanup.close)
        thread.finish(wait=False)
        await asyncio.shield(asyncio.wrap_future(closed))
