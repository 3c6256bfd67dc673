"""`each`: a node's steps, repeated for crops or items. They run on a batch of those at a time."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeAlias

from vxpipe.data.values import shared
from vxpipe.errors import Mismatch
from vxpipe.graph.program import Draft, Slots
from vxpipe.graph.step import Scope, Step, moved, needed_steps, read_from_outside

AddNode: TypeAlias = Callable[[Mapping[str, str]], Slots]
"""Adds a node's own steps, reading other slots in place of some."""


class Repeated(Protocol):
    """A node that has `each`."""

    each: dict[str, Any]


_BATCH = 16
"""Crops whose tensors exist at once. It bounds memory, however many detections there are."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Each(Step):
    """Its first input leads: the detections, or the pyramid or list. Its `results` are by port."""

    pieces: Mapping[str, str]
    """For each slot within that holds a crop, level or item, the slot of the whole."""

    def rewired(self, moves: Mapping[str, str]) -> Self:
        return replace(super().rewired(moves), pieces=moved(self.pieces, moves))

    def _repeat(
        self, scope: Scope, count: int, take: Callable[[Any, slice], Sequence[Any]]
    ) -> list[dict[str, Any] | None]:
        """The results of each. `take` gives some pieces of a whole; `MISSING` ones are not run."""
        outer = {slot: scope.values[slot] for slot in self.inputs}
        # A multiple of the models' fixed batch, so that only the last batch is padded.
        multiple = max((step.batch_multiple for step in self.steps), default=1)
        size = -(-_BATCH // multiple) * multiple
        results: list[dict[str, Any] | None] = [None] * count
        scope.buffers.offer(())
        for start in range(0, count, size):
            scope.enter(self)
            taken = [
                take(outer[whole], slice(start, start + size)) for whole in self.pieces.values()
            ]
            rows = {
                index: outer | dict(zip(self.pieces, map(shared, together), strict=True))
                for index, together in enumerate(zip(*taken, strict=True), start)
                if all(piece is not MISSING for piece in together)
            }
            for step in self.steps:
                scope.enter(step)
                step.run_batch(scope, list(rows.values()))
            for index, values in rows.items():
                results[index] = {name: values[slot] for name, slot in self.results.items()}
        scope.enter(self)
        return results


MISSING = object()


def repeated_node(
    draft: Draft, leader: str, pieces: Mapping[str, str], add_node: AddNode
) -> dict[str, Any]:
    """The fields of an `Each` that hold a node. `pieces` has the slot within for each whole."""
    start = len(draft.steps)
    results = add_node(pieces)
    steps = tuple(needed_steps(draft.take_from(start), results.values()))
    if pieces and (stateful := next((step for step in steps if step.places), None)):
        raise Mismatch(
            "a node without state, as what it runs on is no stream",
            f"'{stateful.name.partition('/(')[0]}', which has state, `when` or `every`",
            "move it out of what `each` repeats",
            about="each",
        )
    read = [s for s in read_from_outside(steps, results.values()) if s not in pieces.values()]
    return {
        "inputs": tuple(dict.fromkeys([leader, *pieces, *read])),
        "steps": steps,
        "pieces": {piece: whole for whole, piece in pieces.items()},
        "results": results,
    }
