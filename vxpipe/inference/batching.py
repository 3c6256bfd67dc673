"""Runs calls together: the crops of a frame, and the frames that reach a GPU at about one time."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from time import monotonic
from typing import Generic, TypeVar

Call = TypeVar("Call")
Answer = TypeVar("Answer")


def in_batches(
    calls: Sequence[Call],
    key: Callable[[Call], Hashable],
    limit: Callable[[Call], int],
    run: Callable[[list[Call]], Sequence[Answer]],
) -> list[Answer]:
    """Each call's answer. Calls of one `key` go to `run` together, up to `limit` at a time."""
    groups: dict[Hashable, list[int]] = {}
    for index, call in enumerate(calls):
        groups.setdefault(key(call), []).append(index)
    answers: dict[int, Answer] = {}
    for members in groups.values():
        size = limit(calls[members[0]])
        for start in range(0, len(members), size):
            batch = members[start : start + size]
            answers.update(zip(batch, run([calls[index] for index in batch]), strict=True))
    return [answers[index] for index in range(len(calls))]


def padded_to_a_bucket(calls: Sequence[Call]) -> list[Call]:
    """With the last one repeated up to a power of two: a GPU plans anew for each shape."""
    return [*calls, *[calls[-1]] * ((1 << (len(calls) - 1).bit_length()) - len(calls))]


class Batcher(Generic[Call, Answer]):
    """Gathers the calls of several threads. The first in line computes for all that it finds.

    Calls gather while a batch runs. With the device free, the first waits for company for at most
    `wait` seconds from its arrival.
    """

    def __init__(self, size: int, wait: float) -> None:
        self._size = size
        self._wait = wait
        self._line: list[tuple[Sequence[Call], Future[Sequence[Answer] | None]]] = []
        self._is_busy = False
        self._changed = threading.Condition()

    def run(
        self,
        calls: Sequence[Call],
        compute: Callable[[Sequence[Call]], Sequence[Answer]],
        callers: int,
    ) -> Sequence[Answer]:
        """`callers` is how many threads can come at all, so that none waits in vain."""
        mine: Future[Sequence[Answer] | None] = Future()
        deadline = monotonic() + self._wait
        with self._changed:
            self._line.append((calls, mine))
            self._changed.notify_all()
            self._changed.wait_for(
                lambda: mine.done() or (not self._is_busy and self._line[0][1] is mine)
            )
            batch = []
            if not mine.done():
                enough = min(self._size, callers)
                self._changed.wait_for(lambda: len(self._line) >= enough, deadline - monotonic())
                batch, self._line = self._line[: self._size], self._line[self._size :]
                self._is_busy = True
        if batch:
            self._compute(batch, compute)
        answers = mine.result()
        return compute(calls) if answers is None else answers

    def _compute(
        self,
        batch: Sequence[tuple[Sequence[Call], Future[Sequence[Answer] | None]]],
        compute: Callable[[Sequence[Call]], Sequence[Answer]],
    ) -> None:
        try:
            answers = iter(compute([call for calls, _ in batch for call in calls]))
            for calls, future in batch:
                future.set_result([next(answers) for _ in calls])
        except Exception:
            if len(batch) == 1:
                raise
        finally:
            with self._changed:
                for _, future in batch:
                    if not future.done():  # each tries alone, so an error goes to its own frame
                        future.set_result(None)
                self._is_busy = False
                self._changed.notify_all()
