"""Joins the sources of a graph's inputs into streams of frames."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

from vxpipe.errors import InputError, show, suggest
from vxpipe.graph.graph import Endpoint
from vxpipe.media.feeding import is_one_value
from vxpipe.media.frame import Frame
from vxpipe.media.sources import IterableSource, Source, find_sources


@dataclass(frozen=True)
class Stream:
    """A source for each input. The first sets the pace and gives the name."""

    sources: dict[str, Source]

    @property
    def leader(self) -> Source:
        return next(iter(self.sources.values()))

    def frames(self) -> Generator[tuple[Frame, dict[str, Any]]]:
        """Each of the leader's frames, with every input's value nearest to it in time."""
        with ExitStack() as stack:
            (name, lead), *others = (
                (name, stack.enter_context(closing(source.frames())))
                for name, source in self.sources.items()
            )
            followers = {name: _Follower(name, frames) for name, frames in others}
            for frame in lead:
                nearest = {other: follower.at(frame.time) for other, follower in followers.items()}
                yield frame, {name: frame.value} | nearest
            for follower in followers.values():
                if follower.error is not None:
                    raise follower.error


class _Follower:
    """When its source ends or fails it holds the last frame, so that the leader loses nothing."""

    def __init__(self, name: str, frames: Iterator[Frame]) -> None:
        self.error: InputError | None = None
        self._frames = frames
        first = next(frames, None)
        if first is None:
            raise InputError(f"the source of input '{name}' is empty, or was used up")
        self._current = first
        self._next = self._read()

    def at(self, time: float) -> Any:
        while self._next is not None and self._next.time - time <= time - self._current.time:
            self._current, self._next = self._next, self._read()
        return self._current.value

    def _read(self) -> Frame | None:
        try:
            return next(self._frames, None)
        except InputError as error:
            self.error = error
            return None


def join_sources(sources: Mapping[str, Sequence[Source]]) -> list[Stream]:
    """Pair the inputs' sources in order. An input with a single source serves every stream."""
    count = max(map(len, sources.values()), default=0)
    if any(len(found) not in (1, count) for found in sources.values()):
        counts = ", ".join(f"{len(found)} for '{name}'" for name, found in sources.items())
        raise InputError(
            f"the inputs' sources do not pair up: {counts}", "give each as many, or just one"
        )
    return [
        Stream({name: found[index % len(found)] for name, found in sources.items()})
        for index in range(count)
    ]


def given_sources(given: Any, kinds: Mapping[str, type]) -> dict[str, Sequence[Source]]:
    """The sources that a caller gave: for the first input, or in a mapping by input."""
    if given is None:
        return {}
    by_input = given if isinstance(given, Mapping) else {next(iter(kinds), ""): given}
    for name in by_input.keys() - kinds.keys():
        raise InputError(f"the graph has no input {show(name)}", suggest(name, kinds, "inputs"))
    return {name: _sources(source, kinds[name]) for name, source in by_input.items()}


def _sources(given: Any, kind: type) -> Sequence[Source]:
    paths = given if isinstance(given, list | tuple) and given else [given]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        return [source for path in paths for source in find_sources(Endpoint(os.fspath(path)))]
    if is_one_value(given, kind) or not isinstance(given, Iterable):
        return [IterableSource([given], kind)]
    return [IterableSource(given, kind)]
