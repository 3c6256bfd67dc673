"""What an emitter has to work with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from vxpipe.data.tensor import Tensor
from vxpipe.graph.bound import BoundOp
from vxpipe.graph.op import Op
from vxpipe.ops.emitters.operands import Numbers
from vxpipe.ops.emitters.recipe import Recipe

F = TypeVar("F", bound=Callable[..., Any])


@dataclass
class Site:
    """One call of an op that is being written into a recipe.

    Attributes:
        is_export: The model stands alone. On a device, the host works out whatever depends on the
            frame's size, and finishes the results.
        prefix: Of the names of the inputs that the op's `upload` fills.
        totals: For each picture, sums that are NaN or +inf if an answer rests on such numbers.
        takes_batches: What was written keeps the pictures of a batch apart.
    """

    recipe: Recipe
    bound: BoundOp
    input_types: Sequence[Any]
    output_types: Sequence[Any]
    is_export: bool
    prefix: str
    totals: list[Any] = field(default_factory=list)
    takes_batches: bool = True

    def numbers(self, value: Numbers | Tensor) -> Numbers:
        return Numbers(self.recipe.constant(value.numpy())) if isinstance(value, Tensor) else value


def emits(op: Op[..., Any]) -> Callable[[F], F]:
    """Declare an op's emitter: from a `Site`, operands and parameters to an operand, or a list."""

    def declare(emitter: F) -> F:
        op.emitter = emitter
        return emitter

    return declare
