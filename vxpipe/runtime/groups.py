"""A group's shortcut: the quicker way to do what its steps do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from vxpipe.data.types import ValueType
from vxpipe.errors import Error
from vxpipe.graph.call import Group
from vxpipe.inference.provider import Provider
from vxpipe.inference.session import Session
from vxpipe.inference.session_options import KnownShapes
from vxpipe.registry import Registry


class ModelAccess(NamedTuple):
    """How a file is run in a group's place. `gather` joins calls into batches, if they may be."""

    provider: Provider
    open: Callable[[KnownShapes], Session]
    gather: Callable[..., Any] | None


class Shortcut(ABC):
    writes_buffers: ClassVar[bool] = False
    """It takes its results' memory from `output_array`."""

    def __init__(self, group: Group) -> None:
        self.group = group
        self.origins: dict[str, tuple[int, ...]] = {s: (i,) for i, s in enumerate(group.inputs)}
        """For each slot, which of the group's inputs it comes from, those of first ports first."""
        for part in group.parts:
            behind = dict.fromkeys(index for slot in part.inputs for index in self.origins[slot])
            self.origins |= dict.fromkeys(part.outputs, tuple(behind))

    def load(self, access: Callable[[Path], ModelAccess]) -> bool:
        """Whether it can be used, as far as can be known before a frame."""
        return True

    @abstractmethod
    def __call__(self, inputs: Sequence[Any]) -> list[Any] | None:
        """The group's outputs, or None if its steps must run after all."""

    def types_inside(self, inputs: Sequence[ValueType]) -> dict[str, Any] | None:
        """The type of each slot; None if a part refuses its inputs, and so must run to say why."""
        types = dict(zip(self.group.inputs, inputs, strict=True))
        try:
            for part in self.group.parts:
                made = part.bound.output_types(*(types[slot] for slot in part.inputs))
                types.update(zip(part.outputs, made, strict=True))
        except Error:
            return None
        return types


SHORTCUTS: Registry[type[Shortcut]] = Registry("kind of group", "kinds", "", "upgrade vxpipe")
SHORTCUTS.expect("vxpipe.runtime.merged_group", "vxpipe.runtime.fused_group")
