"""Which function replaces which ONNX operator, at which opsets."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from vxpipe.errors import Error, Mismatch, show, suggest
from vxpipe.graph.registry import registry

if TYPE_CHECKING:
    import onnx_ir as ir

    from vxpipe.compiler.rewrites.builder import Builder

Replacement: TypeAlias = "ir.Value | Sequence[ir.Value | None] | None"
RewriteFunction: TypeAlias = "Callable[[Builder, ir.Node], Replacement]"
F = TypeVar("F", bound=RewriteFunction)

_BUILT_IN_MODULES = tuple(
    f"vxpipe.compiler.rewrites.{name}" for name in ("activations", "normalization", "reductions")
)


@dataclass(frozen=True)
class Rewrite:
    domain: str
    operator: str
    since: int
    until: int | None
    function: RewriteFunction

    @property
    def name(self) -> str:
        return operator_name(self.domain, self.operator)

    @property
    def origin(self) -> str:
        """Where the function is, for messages. A partial has no name."""
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return f"{self.function.__module__}.{name}"

    def covers(self, opset: int) -> bool:
        return self.since <= opset and (self.until is None or opset <= self.until)

    def overlaps(self, other: Rewrite) -> bool:
        return self.covers(other.since) or other.covers(self.since)


# A module is imported once, but the table may be put back to a time before that.
_built_in: list[Rewrite] = []


def rewrite(
    operator: str,
    *,
    domain: str = "",
    since: int = 1,
    until: int | None = None,
    override: bool = False,
) -> Callable[[F], F]:
    """Register a function that replaces an ONNX operator by others.

    The function takes a builder and the `onnx_ir.Node`. It returns a value for each of the node's
    outputs, or None to leave the node as it is.

    Args:
        since: The first opset of `domain` that it is for.
        until: The last one.
        override: Take the place of other rewrites of this operator, at these opsets only.
    """
    if not (isinstance(operator, str) and operator and "." not in operator):
        fix = 'write @vx.rewrite("Softsign") or @vx.rewrite("Op", domain="com.example")'
        raise Mismatch("the name of an ONNX operator", show(operator), fix)
    if until is not None and until < since:
        raise Mismatch(f"an opset of {since} or more", until, about="until")

    def register(function: F) -> F:
        if not callable(function):
            raise Mismatch("a function of a builder and a node", show(function))
        added = Rewrite("" if domain == "ai.onnx" else domain, operator, since, until, function)
        if function.__module__ in _BUILT_IN_MODULES:
            _built_in.append(added)
        else:
            _add(added, override)
        return function

    return register


def rewritable() -> list[str]:
    """The operators that have a rewrite, as a pipeline file names them."""
    return sorted(operator_name(*key) for key in _table())


def rewrites_of(name: str) -> tuple[Rewrite, ...]:
    """An operator's rewrites. Of those that cover an opset, the first one holds."""
    domain, _, operator = name.rpartition(".")
    if found := _table().get((domain, operator)):
        return found
    raise Error(f"there is no rewrite for {show(name)}", suggest(name, rewritable(), "rewrites"))


def operator_name(domain: str, operator: str) -> str:
    return f"{domain}.{operator}" if domain else operator


def _add(added: Rewrite, override: bool) -> None:
    table, key = _table(), (added.domain, added.operator)
    known = table.get(key, ())
    if not override and (rival := next(filter(added.overlaps, known), None)):
        raise Error(
            f"'{added.name}' already has a rewrite at opset {max(added.since, rival.since)}, "
            f"by {rival.origin}",
            "give `since` and `until` that do not overlap, or replace it with override=True",
        )
    table[key] = (added, *known)


def _table() -> dict[tuple[str, str], tuple[Rewrite, ...]]:
    for module in _BUILT_IN_MODULES:
        importlib.import_module(module)
    for built_in in _built_in:
        key = built_in.domain, built_in.operator
        known = registry.rewrites.get(key, ())
        if built_in not in known:
            registry.rewrites[key] = (*known, built_in)
    return registry.rewrites
