"""Whole-number arithmetic on one pixel, which knows the range of every result."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal, NoReturn, Protocol

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.data.pixel_formats import FORMATS
from vxpipe.errors import show


class Target(Protocol):
    """What formulas are translated for. Each method returns its own kind of `Term.code`."""

    def constant(self, number: int) -> Any: ...

    def apply(self, operation: str, a: Term, b: Term, limits: range) -> Any:
        """One of add, sub, mul, min, max, and, or, xor and shr. The result lies in `limits`."""

    def between(self, term: Term, wanted: range, inside: int, outside: int) -> Any: ...

    def wrap(self, term: Term, limits: range) -> Any:
        """The low bits, as a number in `limits`."""

    def scale(self, term: Term, factor: float, to_even: bool, limits: range, wraps: bool) -> Any:
        """The product in float64, rounded to even or towards zero, then wrapped or saturated."""

    def blend(self, a: Term, b: Term, share_of_a: np.float32) -> Any:
        """In float32, each product rounded by itself, and the sum rounded down."""

    def look_up(self, index: Term, table: Array) -> Any: ...


def levels(format: str) -> range:
    limits = np.iinfo(FORMATS[format].dtype)
    return range(limits.min, limits.max + 1)


@dataclass(frozen=True, eq=False)
class Term:
    """Plain whole numbers can stand on either side of its operators."""

    target: Target
    code: Any
    limits: range
    is_mask: bool = False
    """It is 0 or 255."""

    @property
    def low(self) -> int:
        return self.limits[0]

    @property
    def high(self) -> int:
        return self.limits[-1]

    def like(self, value: Term | int) -> Term:
        """`value` as a term."""
        if isinstance(value, Term):
            return value
        if not isinstance(value, Integral):
            raise TypeError(f"{show(value)} is no whole number; for x * 0.75, write x * 3 >> 2")
        number = int(value)
        return Term(self.target, self.target.constant(number), _span(number), number in (0, 255))

    def __add__(self, other: Term | int) -> Term:
        other = self.like(other)
        return self._apply("add", other, self.low + other.low, self.high + other.high)

    def __sub__(self, other: Term | int) -> Term:
        other = self.like(other)
        difference = self._apply("sub", other, self.low - other.high, self.high - other.low)
        return replace(difference, is_mask=self.limits == _span(255) and other.is_mask)

    def __rsub__(self, other: int) -> Term:
        return self.like(other) - self

    def __mul__(self, other: Term | int) -> Term:
        other = self.like(other)
        ends = (a * b for a in (self.low, self.high) for b in (other.low, other.high))
        return self._apply("mul", other, *ends)

    __radd__, __rmul__ = __add__, __mul__

    def __rshift__(self, bits: int) -> Term:
        bits = min(bits, max(~self.low, self.high).bit_length())  # LLVM's shift must fit its lane
        return self._apply("shr", self.like(bits), self.low >> bits, self.high >> bits)

    def __bool__(self, *_: object) -> NoReturn:
        raise TypeError("a term stands for every pixel; choose with `between`, `min` and `max`")

    __eq__ = __lt__ = __le__ = __gt__ = __ge__ = __bool__

    def min(self, other: Term | int) -> Term:
        other = self.like(other)
        return self._apply("min", other, min(self.low, other.low), min(self.high, other.high))

    def max(self, other: Term | int) -> Term:
        other = self.like(other)
        return self._apply("max", other, max(self.low, other.low), max(self.high, other.high))

    def distance(self, other: Term | int) -> Term:
        difference = self.max(other) - self.min(other)
        return replace(difference, limits=range(max(difference.high, 0) + 1))

    def bitwise(self, operation: str, other: Term) -> Term:
        """Of two bytes. With a mask it needs no bits, which some providers cannot work on."""
        if not (self.is_mask or other.is_mask):
            return self._apply(operation, other, 0, 255)
        plain = {"and": self.min, "or": self.max, "xor": self.distance}[operation]
        return replace(plain(other), is_mask=self.is_mask and other.is_mask)

    def between(self, low: int, high: int, inside: int = 255, outside: int = 0) -> Term:
        """`inside` from `low` to `high`, both included, and `outside` elsewhere."""
        wanted = range(max(low, self.low), min(high, self.high) + 1)
        if not wanted:
            wanted, inside = self.limits, outside
        code = self.target.between(self, wanted, inside, outside)
        return Term(self.target, code, _span(inside, outside), {inside, outside} <= {0, 255})

    def narrowed(self, format: str, policy: Literal["saturate", "wrap"] = "saturate") -> Term:
        limits = levels(format)
        if policy == "wrap" and not (self.low in limits and self.high in limits):
            return Term(self.target, self.target.wrap(self, limits), limits)
        floored = self if self.low >= limits[0] else self.max(limits[0])
        return floored if floored.high <= limits[-1] else floored.min(limits[-1])

    def scaled(
        self, factor: float, to_even: bool, format: str, policy: Literal["saturate", "wrap"]
    ) -> Term:
        mantissa, exponent = math.frexp(factor)
        is_shift = mantissa == 0.5 and -15 < exponent < 1 and self.low >= 0 and not to_even
        if factor == 1 or is_shift:
            return (self >> 1 - exponent if is_shift else self).narrowed(format, policy)
        code = self.target.scale(self, factor, to_even, levels(format), policy == "wrap")
        return Term(self.target, code, levels(format))

    def blend(self, other: Term, share: float) -> Term:
        return Term(self.target, self.target.blend(self, other, np.float32(share)), range(256))

    def look_up(self, table: Array, first_level: int) -> Term:
        """A level past either end gets the entry there."""
        code = self.target.look_up((self - first_level).max(0).min(len(table) - 1), table)
        return Term(self.target, code, range(int(table.min()), int(table.max()) + 1))

    def _apply(self, operation: str, other: Term, *ends: int) -> Term:
        limits = _span(*ends)
        return Term(self.target, self.target.apply(operation, self, other, limits), limits)


def _span(*ends: int) -> range:
    if not -(2**31) <= min(ends) <= max(ends) < 2**31:
        raise OverflowError("a term may not fit in 32 bits; shift it right sooner")
    return range(min(ends), max(ends) + 1)
