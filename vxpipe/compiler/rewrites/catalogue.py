"""Which function replaces which ONNX operator, at which opsets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from vxpipe.errors import Error, Mismatch, show, suggest
from vxpipe.registry import Registry, is_built_in

if TYPE_CHECKING:
    import onnx_ir as ir

    from vxpipe.compiler.rewrites.node_builder import Builder

Replacement: TypeAlias = "ir.Value | Sequence[ir.Value | None] | None"
RewriteFunction: TypeAlias = "Callable[[Builder, ir.Node], Replacement]"
F = TypeVar("F", bound=RewriteFunction)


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


REWRITES: Registry[tuple[Rewrite, ...]] = Registry("rewrite", "rewrites", "rewrite")
"""By operator. A plugin may have several for one, at different opsets."""
_MODULES = "activations", "normalization", "reductions"
REWRITES.expect(*(f"vxpipe.compiler.rewrites.{module}" for module in _MODULES))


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
        override: Take the place of other plugins' rewrites of this operator, at these opsets only.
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
        _add(added, override)
        return function

    return register


def rewritable() -> list[str]:
    """The operators that have a rewrite, as a pipeline file names them."""
    return sorted(REWRITES.all())


def rewrites_of(name: str) -> tuple[Rewrite, ...]:
    """An operator's rewrites. Of those that cover an opset, the first one holds."""
    if found := (*REWRITES.of_plugins().get(name, ()), *(REWRITES.built_in(name) or ())):
        return found
    raise Error(f"there is no rewrite for {show(name)}", suggest(name, rewritable(), "rewrites"))


def operator_name(domain: str, operator: str) -> str:
    return f"{domain}.{operator}" if domain else operator


def _add(added: Rewrite, override: bool) -> None:
    module = added.function.__module__
    known = () if is_built_in(module) else REWRITES.of_plugins().get(added.name, ())
    if not override and (rival := next(filter(added.overlaps, known), None)):
        raise Error(
            f"'{added.name}' already has a rewrite at opset {max(added.since, rival.since)}, "
            f"by {rival.origin}",
            "give `since` and `until` that do not overlap, or replace it with override=True",
        )
    REWRITES.add(added.name, (added, *known), module, override=True)
