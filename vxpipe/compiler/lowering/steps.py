"""Writes a program's steps into a recipe, one after another."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from vxpipe.data.image import Image
from vxpipe.errors import Error
from vxpipe.graph.call import Call
from vxpipe.ops.emitters.adapters import emitter_of
from vxpipe.ops.emitters.recipe import NotLowerable, Recipe
from vxpipe.ops.emitters.site import Site


class Lowering:
    """A device and an export differ in where sizes come from, and in how far results are taken."""

    is_export: ClassVar[bool]

    def __init__(self, types: Mapping[str, Any]) -> None:
        self.recipe = Recipe()
        self.types = types
        self.values: dict[str, Any] = {}
        """By slot. A constant is there as itself."""
        self.totals: list[Any] = []
        self.takes_batches = True
        self._steps = 0

    def add(self, step: Call) -> None:
        """Raises `NotLowerable`."""
        try:
            made = self._emit(step)
        except Error as error:  # such as a constant that the op would refuse on its first frame
            raise NotLowerable(error.message, error.fix) from None
        except Exception as error:  # a plugin's op or family did what symbols do not allow
            raise NotLowerable(f"its lowering raised {type(error).__name__}: {error}") from error
        self.values.update(zip(step.outputs, made if type(made) is list else [made], strict=True))
        self._steps += 1

    def _emit(self, step: Call) -> Any:
        bound = step.bound
        if not step.inputs and bound.op.pure:
            return bound.run(())
        if (emit := emitter_of(bound)) is None:
            lack = "no form in ONNX" if bound.op.is_built_in else "no `formula` or `lowering`"
            raise NotLowerable(f"{bound.op.name} has {lack}")
        operands = [self._value(slot) for slot in step.inputs]
        if any(isinstance(operand, Image) for operand in operands):
            raise NotLowerable("it reads a constant image")
        given, made = ([self.types[slot] for slot in side] for side in (step.inputs, step.outputs))
        site = Site(self.recipe, bound, given, made, self.is_export, f"part{self._steps}")
        results = emit(site, *operands, **bound.params)
        self.totals += site.totals
        self.takes_batches &= site.takes_batches
        return results

    def _value(self, slot: str) -> Any:
        return self.values[slot]
