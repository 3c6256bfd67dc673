"""A value of a recipe, on which NumPy's operators and some of its functions write ONNX."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

if TYPE_CHECKING:
    from vxpipe.compiler.lowering.recipe import Recipe

_END = 2**62
_MAX_RANK = 8
_ARITHMETIC = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "matmul": "MatMul",
    "minimum": "Min",
    "maximum": "Max",
    "negative": "Neg",
    "absolute": "Abs",
    "rint": "Round",
    **{name: name.title() for name in "floor ceil exp log sqrt sin cos".split()},
}
_TESTS = {
    "less": "Less",
    "less_equal": "LessOrEqual",
    "equal": "Equal",
    "greater": "Greater",
    "greater_equal": "GreaterOrEqual",
    "bitwise_and": "And",
    "invert": "Not",
}


class Symbol(NDArrayOperatorsMixin):
    """Plain numbers and arrays take its dtype. Its shape is not known."""

    def __init__(self, recipe: Recipe, name: str, dtype: np.dtype[Any]) -> None:
        self.recipe = recipe
        self.name = name
        self.dtype = dtype

    def then(self, operator: str, *more: Any, dtype: DTypeLike | None = None, **given: Any) -> Any:
        """The one output of an operator whose first input this is."""
        return self.recipe.add(operator, [self, *more], [dtype or self.dtype], **given)[0]

    def astype(self, dtype: DTypeLike) -> Any:
        to = np.dtype(dtype)
        return self if to == self.dtype else self.then("Cast", dtype=to, to=to)

    @property
    def shape(self) -> Any:
        return self.then("Shape", dtype=np.int64)

    def side(self, axis: int) -> Any:
        """As a float64, like the sizes in `fitting`."""
        return self.shape[axis].astype(np.float64)

    def reshape(self, *sizes: Any) -> Any:
        """A 0 keeps the size that is there."""
        return self.then("Reshape", self.sizes(*sizes))

    def expand(self, *sizes: Any) -> Any:
        return self.then("Expand", self.sizes(*sizes))

    def sizes(self, *sizes: Any) -> Any:
        """Numbers and symbols as one int64 vector."""
        if not any(isinstance(size, Symbol) for size in sizes):
            return np.array(sizes, np.int64)
        return np.stack([self.like(size).astype(np.int64) for size in sizes])

    def transpose(self, *order: int) -> Any:
        return self.then("Transpose", perm=list(order))

    def arange(self) -> Any:
        """From 0 up to this single number."""
        return self.like(0).then("Range", self, self.like(1))

    def best(self, count: Any, *, largest: bool = True) -> list[Any]:
        """The values and indices of the `count` largest along the last axis, in order."""
        dtypes = self.dtype, np.dtype(np.int64)
        return self.recipe.add("TopK", [self, self.sizes(count)], dtypes, largest=int(largest))

    def like(self, value: Any) -> Any:
        """`value` as a symbol."""
        return value if isinstance(value, Symbol) else self.recipe.constant(value, self.dtype)

    def __getitem__(self, key: Any) -> Any:
        entries = list(key) if isinstance(key, tuple) else [key]
        split = next((i for i, entry in enumerate(entries) if entry is ...), len(entries))
        # The rank is not known, so what follows the ellipsis counts from the end.
        ends = (entries[:split], range(_MAX_RANK)), (entries[:split:-1], range(-1, -_MAX_RANK, -1))
        value = self
        for side, axes in ends:
            taken = [entry for entry in side if entry is not None]
            for place, entry in reversed(list(enumerate(taken))):
                if not isinstance(entry, slice):
                    value = value.then("Gather", entry, axis=axes[place])
                elif entry != slice(None):
                    stop = _END if entry.stop is None else entry.stop
                    value = value.then("Slice", [entry.start or 0], [stop], [axes[place]])
            kept = [entry for entry in side if entry is None or isinstance(entry, slice)]
            if new := [axes[place] for place, entry in enumerate(kept) if entry is None]:
                value = value.then("Unsqueeze", new)
        return value

    def __bool__(self) -> bool:
        raise TypeError("a symbol has no value until its model runs")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name = ufunc.__name__
        if name == "floor_divide":
            return np.floor(inputs[0] / inputs[1])
        first, *others = _alike(self, inputs)
        if name in _TESTS:
            return first.then(_TESTS[name], *others, dtype=np.bool_)
        return first.then(_ARITHMETIC[name], *others)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _FUNCTIONS[function.__name__](self, *args, **kwargs)


def _alike(any_symbol: Symbol, values: Sequence[Any]) -> list[Symbol]:
    """`values` as symbols of one dtype."""
    dtypes = [value.dtype for value in values if isinstance(value, Symbol)]
    dtype = np.result_type(*dtypes or [np.dtype(np.float64)])
    constant = any_symbol.recipe.constant
    return [v.astype(dtype) if isinstance(v, Symbol) else constant(v, dtype) for v in values]


def _where(found: Symbol, condition: Any, if_so: Any, otherwise: Any) -> Any:
    if_so, otherwise = _alike(found, [if_so, otherwise])
    inputs = [condition, if_so, otherwise]
    return found.recipe.add("Where", inputs, [if_so.dtype])[0]


def _concatenate(found: Symbol, values: Sequence[Any], axis: int = 0) -> Any:
    first, *others = _alike(found, values)
    return first.then("Concat", *others, axis=axis) if others else first


def _stack(found: Symbol, values: Sequence[Any], axis: int = 0) -> Any:
    return _concatenate(found, [v.then("Unsqueeze", [axis]) for v in _alike(found, values)], axis)


def _extreme(operator: str) -> Callable[..., Any]:
    def reduce(found: Symbol, value: Symbol, axis: int, keepdims: bool = False) -> Any:
        return value.then(operator, axes=[axis], keepdims=int(keepdims))

    return reduce


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "where": _where,
    "concatenate": _concatenate,
    "stack": _stack,
    "max": _extreme("ReduceMax"),
    "min": _extreme("ReduceMin"),
    "sum": lambda _, x, axis, keepdims=False: x.then("ReduceSum", [axis], keepdims=int(keepdims)),
    "clip": lambda _, x, low, high: np.minimum(np.maximum(x, low), high),
    "take": lambda _, x, indices, axis: x.then("Gather", indices, axis=axis),
}
