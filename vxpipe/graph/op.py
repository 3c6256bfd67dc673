"""The declaration of an op, from which calls, verify, help and schema all derive."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Protocol, TypeAlias, TypeVar, overload

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.data.image import Image
from vxpipe.data.tensor import Tensor
from vxpipe.errors import Error, Mismatch, show
from vxpipe.graph.calling import call_now
from vxpipe.graph.parameters import Parameter
from vxpipe.graph.signature import NODE_KEYS, Port, Signature, read_signature
from vxpipe.graph.value import Value
from vxpipe.registry import Registry, is_built_in

if TYPE_CHECKING:
    from vxpipe.graph.graph import Graph

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)
R = TypeVar("R")

Interface: TypeAlias = Callable[[Mapping[str, Any]], tuple[Sequence[str], Sequence[str]]]

_DATA = frozenset({Image, Tensor, np.ndarray})
"""A call with only these is told apart first: on a quick kernel, sorting its arguments shows."""


class Op(Generic[P, R_co]):
    """A declared op. Called with data it runs at once; called with graph values it adds a node.

    Attributes:
        kernel: The function, or for an op with state the class.
        rule: From the inputs' types, and the parameters that it names, to the outputs' types.
        composite: The kernel only calls other ops, so verify replaces the node with those.
        pure: The same inputs give the same result and nothing else happens, so calls may be saved.
        interface: From the parameters to the names of inputs and outputs, where these vary.
        subgraph: From the parameters to the graph that replaces the node.
        batched: From several calls' inputs, and the parameters, to each call's result at once.
        formula: What it does to one pixel, by which it is fused and lowered.
        has_formula: From the parameters to whether `formula` holds for them.
        lowering: What it does to arrays, in NumPy functions that symbols take.
        emitter: A built-in op's lowering, which `ops.emitters` supplies when one is wanted.
        upload: From its inputs and parameters to the tables that its emitter reads on a device.
        download: From what a device sent down, its inputs and its parameters to its results.
        runs_model: Its parameter `model` is run on a provider, and others may be merged with it.
        writes_buffer: The kernel takes its result's memory from `output_array`.
        speedups: Its parameters that `vxpipe tune` may switch on, to trade accuracy for speed.
    """

    def __init__(
        self,
        name: str,
        kernel: Callable[P, R_co],
        signature: Signature,
        *,
        rule: Callable[..., Any] | None = None,
        composite: bool = False,
        pure: bool = False,
        formula: Callable[..., Any] | None = None,
        lowering: Callable[..., Any] | None = None,
        interface: Interface | None = None,
        subgraph: Callable[[Mapping[str, Any]], Graph] | None = None,
    ) -> None:
        functools.update_wrapper(self, kernel, updated=())
        self.name = name
        self.kernel = kernel
        self.signature = signature
        self.rule = rule
        self.composite = composite
        self.formula = formula
        self.has_formula: Callable[[Mapping[str, Any]], bool] = lambda params: formula is not None
        self.lowering = lowering
        self.interface = interface
        self.subgraph = subgraph
        self.batched: Callable[..., Sequence[Any]] | None = None
        self.emitter: Callable[..., Any] | None = None
        self.upload: Callable[..., Mapping[str, Array]] | None = None
        self.download: Callable[..., Sequence[Any] | None] | None = None
        self.runs_model = self.writes_buffer = False
        self.speedups: tuple[str, ...] = ()
        self.module = kernel.__module__
        self.stateful = inspect.isclass(kernel)
        self.is_built_in = is_built_in(self.module)
        self.pure = bool(pure or formula or lowering or self.is_built_in) and not self.stateful

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self.signature.inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self.signature.outputs

    @property
    def params(self) -> Mapping[str, Parameter]:
        return self.signature.params

    @property
    def doc(self) -> str:
        return self.signature.doc

    @property
    def _ports_by_key(self) -> dict[int | str, Port]:
        return {key: port for index, port in enumerate(self.inputs) for key in (index, port.name)}

    @overload
    def __call__(self, first: Value | Array, /, *inputs: Any, **arguments: Any) -> Any: ...
    @overload
    def __call__(self, *inputs: P.args, **arguments: P.kwargs) -> R_co: ...
    def __call__(self, *positional: Any, **keywords: Any) -> Any:
        is_simple = self.interface is None and self.params.keys() >= keywords.keys()
        if is_simple and _DATA.issuperset(map(type, positional)):
            return call_now(self, dict(enumerate(positional)), keywords)
        inputs, params = self._split_arguments(positional, keywords)
        each = each_options(params.get("each"))
        for given in (*inputs.values(), params.get("when"), each.get("of")):
            if isinstance(given, Value):
                return given.graph._add_call(None, self, inputs, params)
        if params.get("each") is not None:
            from vxpipe.graph import cascade, replication  # which declare ops of their own

            if isinstance(each.get("of"), replication.REPEATED):
                return replication.call_on_items(self, inputs, params, each)
            return cascade.call_on_crops(self, inputs, params, each)
        return call_now(self, inputs, params)

    def _split_arguments(
        self, positional: Sequence[Any], keywords: Mapping[str, Any]
    ) -> tuple[dict[int | str, Any], dict[str, Any]]:
        """Sort a call's arguments into inputs, by position or port, and everything else."""
        inputs: dict[int | str, Any] = dict(enumerate(positional))
        if self.interface and len(positional) == 1 and isinstance(positional[0], Mapping):
            inputs = dict(positional[0])
        ports = {port.name for port in self.inputs}
        params = {}
        for key, value in keywords.items():
            is_data = isinstance(value, Value) or hasattr(value, "__dlpack__")
            is_free = self.interface is not None and key not in NODE_KEYS
            if key not in self.params and (key in ports or (is_free and is_data)):
                inputs[key] = value
            else:
                params[key] = value
        optional = {
            key
            for position, port in enumerate(self.inputs)
            if not port.required and not port.variadic
            for key in (position, port.name)
        }
        return {k: v for k, v in inputs.items() if v is not None or k not in optional}, params

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[Any, ...]:
        """A class that was declared an op can still be derived from."""
        return (self.kernel,)

    def __repr__(self) -> str:
        return f"<Op {self.name}>"


OPS: Registry[Op[..., Any]] = Registry(
    "op", "ops", "op", "`vxpipe ops` lists them; your own need `plugins: [my_ops.py]` in the file"
)
PARTS: Registry[Op[..., Any]] = Registry("part", "parts", "op", "upgrade vxpipe")
"""What composite ops expand into, besides other ops. Stored graphs may name these."""


def each_options(given: Any) -> dict[str, Any]:
    return dict(given) if isinstance(given, Mapping) else {"of": given}


class Decorator(Protocol):
    def __call__(self, kernel: Callable[P, R], /) -> Op[P, R]: ...


@overload
def op(kernel: Callable[P, R], /) -> Op[P, R]: ...
@overload
def op(
    name: str | None = None,
    *,
    rule: Callable[..., Any] | None = None,
    composite: bool = False,
    pure: bool = False,
    formula: Callable[..., Any] | None = None,
    lowering: Callable[..., Any] | None = None,
    override: bool = False,
    output: str = "output",
) -> Decorator: ...
def op(
    name: str | Callable[..., Any] | None = None,
    *,
    rule: Callable[..., Any] | None = None,
    composite: bool = False,
    pure: bool = False,
    formula: Callable[..., Any] | None = None,
    lowering: Callable[..., Any] | None = None,
    override: bool = False,
    output: str = "output",
) -> Any:
    """Register a function, or a class with state per stream, as an op.

    Positional arguments are its inputs and keyword-only ones its parameters. It returns one
    value, or a `NamedTuple` of several.

    Args:
        name: By default the function's.
        rule: Takes the inputs' types and any parameters that it names; returns the outputs' types,
            or raises `vx.Mismatch`. Without one, verify knows only the kinds.
        composite: The function only calls other ops, and a graph gets those in its place.
        pure: The function has no side effects and no randomness, so two like nodes may share one
            call, and one on constants may run only once.
        formula: Takes one pixel of each image and any parameters that it names; returns the
            result's level, or its red, green and blue. The op is then pure, fused and lowered.
        lowering: Takes a symbol for each input and any parameters that it names; returns the
            outputs' symbols. The op is then pure, merged with a model on a GPU, and exported.
        override: Replace another plugin's op of the same name. A built-in one gives way anyhow.
        output: What its one output is called.
    """

    def declare(kernel: Callable[P, R], /) -> Op[P, R]:
        if not any(
            test(kernel) for test in (inspect.isfunction, inspect.ismethod, inspect.isclass)
        ):
            raise Mismatch(
                "a Python function or class as an op",
                show(kernel),
                "call it from a function of your own, whose signature says what it takes",
            )
        chosen = name if isinstance(name, str) else kernel.__name__
        if not all(part.isidentifier() for part in chosen.split(".")):
            raise Error(f"'{chosen}' cannot name an op", "give it a name, as in @vx.op('my_op')")
        signature = read_signature(kernel, chosen, output)
        forms: dict[str, Any] = {"formula": formula, "lowering": lowering}
        declared = Op(chosen, kernel, signature, rule=rule, composite=composite, pure=pure, **forms)
        _check_forms(declared)
        OPS.add(chosen, declared, declared.module, override=override)
        return declared

    return declare(name) if callable(name) else declare


def _check_forms(declared: Op[..., Any]) -> None:
    name, form = declared.name, "formula" if declared.formula else "lowering"
    if (given := declared.formula or declared.lowering) is None:
        return
    if not callable(given):
        raise Mismatch(f"a function as the {form} of '{name}'", show(given))
    if declared.formula and declared.lowering:
        raise Error(f"'{name}' has a formula and a lowering", "keep the formula: it serves as both")
    if declared.stateful or declared.composite:
        raise Error(f"'{name}' has state or is a composite, so it can have no {form}", "remove it")
    if declared.rule is None:
        raise Error(f"'{name}' has a {form} but no rule", "add a `rule` that gives its types")
    if declared.formula and len(declared.outputs) != 1:
        raise Error(f"'{name}' has a formula but several outputs", "give it a `lowering` instead")


def part(
    name: str, *, rule: Callable[..., Any] | None = None
) -> Callable[[Callable[P, R]], Op[P, R]]:
    """Declare an op that is only ever a step of some node, and so cannot be named in a file."""

    def declare(kernel: Callable[P, R]) -> Op[P, R]:
        declared = Op(name, kernel, read_signature(kernel, name), rule=rule)
        PARTS.add(name, declared, declared.module)
        return declared

    return declare


def built_in_op(name: str) -> Op[..., Any]:
    """Whatever plugin has taken its name."""
    found = OPS.built_in(name)
    assert found is not None
    return found


def get_op(name: str) -> Op[..., Any]:
    """The op registered as `name`."""
    return OPS.get(name)


def list_ops() -> list[str]:
    """The names of all registered ops, sorted."""
    return sorted(OPS.all())


def call(name: str, /, *inputs: Any, **params: Any) -> Any:
    """Call the op registered as `name`."""
    return OPS.get(name)(*inputs, **params)
