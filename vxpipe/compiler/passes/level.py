"""What the standard passes share: a program's steps level by level, and how to group them."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeGuard

from vxpipe.data.tensor import Tensor
from vxpipe.data.types import ValueType
from vxpipe.graph.call import Call, Group
from vxpipe.graph.each import Each
from vxpipe.graph.graph import Nesting
from vxpipe.graph.program import Program
from vxpipe.graph.step import Step, read_from_outside


@dataclass(frozen=True)
class Context:
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Those under `runtime`."""
    notes: list[str] = field(default_factory=list)
    """What the pass has to say of its work."""


def is_plain(step: Step) -> TypeGuard[Call]:
    """Whether it is one call of a pure kernel."""
    return isinstance(step, Call) and step.bound.op.pure


def names(steps: Iterable[Step]) -> str:
    return ", ".join(step.name for step in steps)


def edited(program: Program, edit: Callable[[Level], Sequence[Step]]) -> Program:
    """With what `edit` makes of its own steps, and then of those in each gate and `each`."""

    def level(steps: Sequence[Step], kept: Collection[str], is_repeated: bool) -> tuple[Step, ...]:
        return tuple(
            replace(step, steps=level(step.steps, step.results.values(), repeats))
            if step.results
            else step
            for step in edit(Level(steps, set(kept), is_repeated, program.types))
            for repeats in [is_repeated or isinstance(step, Each)]
        )

    return replace(program, steps=level(program.steps, program.outputs.values(), False))


@dataclass(frozen=True)
class Level:
    steps: Sequence[Step]
    kept: Collection[str]
    """The slots that leave it."""
    is_repeated: bool
    """It lies inside an `each`."""
    types: Mapping[str, ValueType]

    @cached_property
    def makers(self) -> dict[str, Step]:
        return {slot: step for step in self.steps for slot in step.outputs}

    @cached_property
    def readers(self) -> dict[str, list[Step | None]]:
        """By slot. None stands for whatever reads it outside."""
        found: dict[str, list[Step | None]] = {slot: [None] for slot in self.kept}
        for step in self.steps:
            for slot in step.inputs:
                found.setdefault(slot, []).append(step)
        return found

    def sources(self, step: Step) -> list[Step]:
        return [self.makers[slot] for slot in step.inputs if slot in self.makers]

    def constant(self, slot: str) -> Call | None:
        """The step of a tensor that never changes."""
        step = self.makers.get(slot)
        if step and is_plain(step) and not step.inputs and len(step.outputs) == 1:
            return step if self.types[slot].kind is Tensor else None
        return None

    def groupable(self) -> list[Call]:
        """Not those that a gate can leave with nothing new, as results say so of each one."""
        held, constant, found = set[str](), set[str](), []
        for step in () if self.is_repeated else self.steps:
            read = step.inputs[:1] if isinstance(step, Each) else step.inputs
            varying = set(read) - constant
            if step.period or (varying and varying <= held):
                held.update(step.outputs)
            elif is_plain(step):
                found.append(step)
                constant.update(() if varying else step.outputs)
        return found

    def connected(self, kinds: Mapping[Step, Hashable]) -> list[list[Step]]:
        """Steps of one kind that read each other, such that no group waits for what it feeds.

        A path that leaves a kind enters a later stage, and groups keep within one stage.
        """
        stages: dict[Step, int] = {}
        leaders = {step: step for step in kinds}

        def leader(step: Step) -> Step:
            while leaders[step] is not step:
                leaders[step] = step = leaders[leaders[step]]
            return step

        for step in self.steps:
            kind, sources = kinds.get(step), self.sources(step)
            reached = (stages[one] + (one in kinds and kinds[one] != kind) for one in sources)
            stages[step] = stage = max(reached, default=0)
            for one in sources if step in kinds else ():
                if one in kinds and (kinds[one], stages[one]) == (kind, stage):
                    leaders[leader(one)] = step
        groups: dict[Step, list[Step]] = {}
        for step in filter(kinds.__contains__, self.steps):
            groups.setdefault(leader(step), []).append(step)
        return list(groups.values())

    def group(self, nesting: Nesting, members: Sequence[Step]) -> Group:
        """It has the name of its last. Constant tensors are copied in: its code depends on them."""
        parts = dict.fromkeys(
            part for step in members for part in (*map(self.constant, step.inputs), step) if part
        )
        made = (slot for step in members for slot in step.outputs)
        return Group(
            name=members[-1].name,
            inputs=tuple(read_from_outside(list(parts), ())),
            outputs=tuple(s for s in made if not set(self.readers.get(s, ())) <= parts.keys()),
            location=members[-1].location,
            steps=tuple(parts),
            nesting=nesting,
        )

    def with_groups(self, groups: Sequence[Group]) -> Sequence[Step]:
        if not groups:
            return self.steps
        inside = {part for group in groups for part in group.steps}
        last = {group.steps[-1]: group for group in groups}
        steps = [last.get(step, step) for step in self.steps if step in last or step not in inside]
        read = {*self.kept, *(slot for step in steps for slot in step.inputs)}
        constants = [self.constant(slot) for step in self.steps for slot in read & {*step.outputs}]
        return _in_running_order([*(one for one in constants if one in inside and one), *steps])


def _in_running_order(steps: Sequence[Step]) -> list[Step]:
    """As near to their order as their inputs allow."""
    makers = {slot: index for index, step in enumerate(steps) for slot in step.outputs}
    followers: dict[int, list[int]] = {index: [] for index in range(len(steps))}
    for index, step in enumerate(steps):
        for slot in filter(makers.__contains__, step.inputs):
            followers[makers[slot]].append(index)
    awaited = Counter(index for after in followers.values() for index in after)
    ready, ordered = [index for index in followers if not awaited[index]], []
    while ready:
        ordered.append(index := heapq.heappop(ready))
        for follower in followers[index]:
            awaited[follower] -= 1
            if not awaited[follower]:
                heapq.heappush(ready, follower)
    return [steps[index] for index in ordered]
