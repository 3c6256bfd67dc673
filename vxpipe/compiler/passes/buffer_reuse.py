"""Values whose lives do not overlap take turns in the same memory."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from vxpipe.compiler.passes.level import Context, Level, edited, is_plain
from vxpipe.graph import marks
from vxpipe.graph.call import Call, Group
from vxpipe.graph.program import Program
from vxpipe.graph.step import Step
from vxpipe.runtime.groups import SHORTCUTS


def plan_buffers(program: Program, context: Context) -> Program:
    """Number the buffers of values that stay inside the graph. Each worker keeps one of each."""
    unused, given = count(), list[int]()

    def numbered(level: Level) -> Sequence[Step]:
        free: list[int] = []
        taken: dict[str, int] = {}
        steps = []
        for step in level.steps:
            spent = {slot for slot in step.inputs if level.readers[slot][-1] is step}
            if isinstance(step, Call | Group):
                left = {key: mark for key, mark in step.marks.items() if key != marks.BUFFERS}
                if _writes_buffers(step) and not any(s in level.kept for s in step.outputs):
                    numbers = [heapq.heappop(free) if free else next(unused) for _ in step.outputs]
                    taken.update(zip(step.outputs, numbers, strict=True))
                    left[marks.BUFFERS] = numbers
                    given.extend(numbers)
                step = step if left == step.marks else replace(step, marks=left)
            steps.append(step)
            for slot in spent & taken.keys():
                heapq.heappush(free, taken.pop(slot))
        return steps

    planned = edited(program, lambda level: level.steps if level.is_repeated else numbered(level))
    if given:
        counts = f"{len(set(given))}, for {len(given)} of the values"
        context.notes.append(f"buffers kept from frame to frame: {counts}")
    return planned


def _writes_buffers(step: Step) -> bool:
    if isinstance(step, Group):
        return (shortcut := SHORTCUTS.find(step.nesting)) is not None and shortcut.writes_buffers
    return is_plain(step) and step.bound.op.writes_buffer
