"""Pointwise ops that read each other become one loop."""

from __future__ import annotations

from collections.abc import Sequence

from vxpipe.compiler.passes.level import Context, Level, edited, names
from vxpipe.data.image import Image
from vxpipe.graph.call import Call
from vxpipe.graph.program import Program
from vxpipe.graph.step import Step

_MAX_NODES = 64
"""In one loop. The compiler's time grows faster than the count."""


def fuse(program: Program, context: Context) -> Program:
    """Each such group becomes one `fused` step, whose inner values are never whole images."""

    def fused(level: Level) -> Sequence[Step]:
        pointwise = [step for step in level.groupable() if _is_pointwise(level, step)]
        groups = [
            members[start : start + _MAX_NODES]
            for members in level.connected(dict.fromkeys(pointwise, True))
            for start in range(0, len(members) - 1, _MAX_NODES)
        ]
        context.notes.extend(f"one loop computes {names(members)}" for members in groups)
        return level.with_groups([level.group("fused", members) for members in groups])

    return edited(program, fused)


def _is_pointwise(level: Level, step: Call) -> bool:
    """Its formula holds, and whatever it reads beside images is constant."""
    ports = zip(step.inputs, step.bound.inputs, strict=True)
    varying = [(slot, port) for slot, port in ports if not level.constant(slot)]
    are_images = (port.kinds == (Image,) or level.types[s].kind is Image for s, port in varying)
    return step.bound.op.has_formula(step.bound.params) and bool(varying) and all(are_images)
