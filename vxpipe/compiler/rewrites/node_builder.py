"""What a rewrite makes its nodes with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Protocol, overload

import numpy as np
import onnx
import onnx_ir as ir
from numpy.typing import ArrayLike

from vxpipe.compiler.rewrites.namespace import Names
from vxpipe.compiler.rewrites.schemas import find_schema, infer_outputs, same_type_as
from vxpipe.errors import Error, suggest

Operand = ir.Value | ArrayLike | None


class Operator(Protocol):
    @overload
    def __call__(
        self, *inputs: Operand, outputs: None = None, domain: str = "", **attributes: Any
    ) -> ir.Value: ...

    @overload
    def __call__(
        self, *inputs: Operand, outputs: int, domain: str = "", **attributes: Any
    ) -> Sequence[ir.Value]: ...


class Builder:
    """Has a method for each operator: `build.LeakyRelu(x, alpha=0.1)` returns the new value.

    An input may be a number or a list, which gets the type that the operator asks for there.
    `outputs=2` returns two values, and `domain=` takes the operator from another domain.

    Attributes:
        opset: The model's version of the standard domain, which new nodes have to be valid at.
    """

    def __init__(
        self, replaced: ir.Node, opsets: Mapping[str, int], names: Names, made: list[ir.Node]
    ) -> None:
        self.opset = opsets[""]
        self._replaced = replaced
        self._opsets = opsets
        self._names = names
        self._made = made

    def __getattr__(self, operator: str) -> Operator:
        if operator.startswith("_"):
            raise AttributeError(operator)
        return partial(self._add, operator)

    def constant(self, value: ArrayLike, like: ir.Value | None = None) -> ir.Value:
        """A constant of the element type of `like`, or else of the replaced node's first input."""
        like = like or self._replaced.inputs[0]
        if like is not None and like.dtype is not None:
            return self._literal(np.asarray(value).astype(like.dtype.numpy()))
        if like is not None and self.opset >= 15:
            return self.CastLike(self._literal(_plain_array(value)), like)
        raise Error(
            "a constant needs an element type, which the model does not give",
            "return None if the input's dtype is None",
        )

    def _literal(self, array: np.ndarray[Any, Any]) -> ir.Value:
        tensor = ir.tensor(array)
        if self.opset < 9 and not tensor.dtype.is_floating_point():  # Constant had only floats
            return self.Cast(self._literal(array.astype(np.float64)), to=tensor.dtype)
        value = self.Constant(value=tensor)
        value.const_value = tensor
        return value

    def _add(
        self,
        operator: str,
        /,
        *inputs: Operand,
        outputs: int | None = None,
        domain: str = "",
        **attributes: Any,
    ) -> Any:
        schema = find_schema(domain, operator, self._opsets.get(domain, 1))
        if schema is None and not domain:
            raise Error(f"opset {self.opset} has no operator '{operator}'")
        stem = f"{self._replaced.name or self._replaced.op_type}/{operator}"
        node = ir.Node(
            domain,
            operator,
            [self._operand(schema, inputs, index) for index in range(len(inputs))],
            [self._attribute(schema, *pair) for pair in attributes.items() if pair[1] is not None],
            outputs=[
                ir.Value(name=self._names.fresh(f"{stem}_output")) for _ in range(outputs or 1)
            ],
            name=self._names.fresh(stem),
        )
        self._made.append(node)
        if schema is not None:
            infer_outputs(schema, node)
        return node.outputs[0] if outputs is None else node.outputs

    def _operand(
        self, schema: onnx.defs.OpSchema | None, inputs: Sequence[Operand], index: int
    ) -> ir.Value | None:
        given = inputs[index]
        if given is None or isinstance(given, ir.Value):
            return given
        if schema is not None and not isinstance(given, np.ndarray | np.generic):
            for peer in same_type_as(schema, index, inputs):
                if isinstance(peer, ir.Value):
                    return self.constant(given, like=peer)
        return self._literal(_plain_array(given))

    def _attribute(self, schema: onnx.defs.OpSchema | None, name: str, value: Any) -> ir.Attr:
        if isinstance(value, ir.Attr):
            value = value.value
        if schema is None:
            return ir.convenience.convert_attribute(name, value)
        declared: Mapping[str, Any] = schema.attributes
        if name not in declared:
            raise Error(
                f"{schema.name} has no attribute '{name}' at this opset",
                suggest(name, declared, "attributes"),
            )
        # The schema's type, or `alpha=1` would be an integer.
        kind = ir.AttributeType(declared[name].type.value)
        return ir.convenience.convert_attribute(name, value, kind)


def _plain_array(value: ArrayLike) -> np.ndarray[Any, Any]:
    """Python's floats become float32, as providers like them. NumPy's keep their type."""
    array = np.asarray(value)
    is_typed = isinstance(value, np.ndarray | np.generic)
    return array.astype(np.float32) if array.dtype == np.float64 and not is_typed else array
