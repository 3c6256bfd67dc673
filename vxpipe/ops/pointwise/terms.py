"""Whole-number arithmetic on one pixel, which knows the range of every result."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.data.formats import FORMATS
from vxpipe.ops.vision.pixels import Policy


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


@dataclass(frozen=True)
class Term:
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

    def number(self, value: int) -> Term:
        code = self.target.constant(value)
        return Term(self.target, code, range(value, value + 1), value in (0, 255))

    def __add__(self, other: Term) -> Term:
        return self._apply("add", other, self.low + other.low, self.high + other.high)

    def __sub__(self, other: Term) -> Term:
        return self._apply("sub", other, self.low - other.high, self.high - other.low)

    def __mul__(self, other: Term) -> Term:
        ends = (a * b for a in (self.low, self.high) for b in (other.low, other.high))
        return self._apply("mul", other, *ends)

    def __rshift__(self, bits: int) -> Term:
        return self._apply("shr", self.number(bits), self.low >> bits, self.high >> bits)

    def min(self, other: Term) -> Term:
        return self._apply("min", other, min(self.low, other.low), min(self.high, other.high))

    def max(self, other: Term) -> Term:
        return self._apply("max", other, max(self.low, other.low), max(self.high, other.high))

    def distance(self, other: Term) -> Term:
        difference = self.max(other) - self.min(other)
        return replace(difference, limits=range(max(difference.high, 0) + 1))

    def bitwise(self, operation: str, other: Term) -> Term:
        """Of two bytes. With a mask it needs no bits, which some providers cannot work on."""
        if not (self.is_mask or other.is_mask):
            return self._apply(operation, other, 0, 255)
        plain = {"and": self.min, "or": self.max, "xor": self.distance}[operation]
        return replace(plain(other), is_mask=self.is_mask and other.is_mask)

    def between(self, wanted: range, inside: int, outside: int) -> Term:
        code = self.target.between(self, wanted, inside, outside)
        return Term(self.target, code, range(256), {inside, outside} <= {0, 255})

    def narrowed(self, format: str, policy: Policy = "saturate") -> Term:
        limits = levels(format)
        if policy == "wrap" and not (self.low in limits and self.high in limits):
            return Term(self.target, self.target.wrap(self, limits), limits)
        floored = self if self.low >= limits[0] else self.max(self.number(limits[0]))
        return floored if floored.high <= limits[-1] else floored.min(self.number(limits[-1]))

    def scaled(self, factor: float, to_even: bool, format: str, policy: Policy) -> Term:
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
        index = (self - self.number(first_level)).max(self.number(0))
        code = self.target.look_up(index.min(self.number(len(table) - 1)), table)
        return Term(self.target, code, range(int(table.min()), int(table.max()) + 1))

    def _apply(self, operation: str, other: Term, *ends: int) -> Term:
        limits = range(min(ends), max(ends) + 1)
        return Term(self.target, self.target.apply(operation, self, other, limits), limits)
