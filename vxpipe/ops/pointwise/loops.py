"""Writes formulas as one loop over the pixels, in LLVM's assembly language."""

from __future__ import annotations

import struct
from collections.abc import Sequence

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.data.pixel_formats import FORMATS
from vxpipe.ops.pointwise.formulas import Pixel
from vxpipe.ops.pointwise.terms import Term, levels

_INTRINSICS = {"min": "smin", "max": "smax"}

_FUNCTION = """\
{preamble}
define void @run(i64 %height, i64 %width{arguments}) nounwind {{
entry:
  br label %row
row:
  %y = phi i64 [0, %entry], [%next_y, %row_done]
  br label %pixel
pixel:
  %x = phi i64 [0, %row], [%next_x, %pixel]
  {body}
  %next_x = add nuw nsw i64 %x, 1
  %has_pixels = icmp slt i64 %next_x, %width
  br i1 %has_pixels, label %pixel, label %row_done
row_done:
  %next_y = add nuw nsw i64 %y, 1
  %has_rows = icmp slt i64 %next_y, %height
  br i1 %has_rows, label %row, label %done
done:
  ret void
}}
"""


class Loop:
    """A `Target`. Its function takes the size, then each image's address and bytes a row.

    Every term is an i32, and LLVM narrows those that fit in less.
    """

    def __init__(self) -> None:
        self._arguments: list[str] = []
        self._body: list[str] = []
        self._preamble: dict[str, None] = {}

    def read(self, format: str, pixel_bytes: int, offsets: Sequence[int]) -> Pixel:
        """The next argument, as an image whose channels lie at `offsets` in each pixel."""
        limits, kind = levels(format), _integer(levels(format))
        loads = [
            self._emit(f"load {kind}, ptr {address}, align 1")
            for address in self._addresses(pixel_bytes, offsets)
        ]
        return Pixel(format, tuple(Term(self, self._widen(one, limits), limits) for one in loads))

    def write(self, pixel: Pixel) -> None:
        """Store `pixel` in the next argument, whose pixels lie side by side."""
        kind, size = _integer(levels(pixel.format)), np.dtype(FORMATS[pixel.format].dtype).itemsize
        whole = size * len(pixel.channels)
        addresses = self._addresses(whole, range(0, whole, size))
        for term, address in zip(pixel.channels, addresses, strict=True):
            narrow = self._emit(f"trunc i32 {term.code} to {kind}")
            self._body.append(f"store {kind} {narrow}, ptr {address}, align 1")

    def source(self) -> str:
        return _FUNCTION.format(
            preamble="\n".join(self._preamble),
            arguments="".join(self._arguments),
            body="\n  ".join(self._body),
        )

    def constant(self, number: int) -> str:
        return str(number)

    def apply(self, operation: str, a: Term, b: Term, limits: range) -> str:
        kind, (x, y) = self._lanes([a, b], limits)
        if operation in _INTRINSICS:
            result = self._call(_INTRINSICS[operation], kind, x, y)
        else:
            result = self._emit(f"{operation.replace('shr', 'ashr')} {kind} {x}, {y}")
        return self._emit(f"sext i16 {result} to i32") if kind == "i16" else result

    def between(self, term: Term, wanted: range, inside: int, outside: int) -> str:
        kind, (level,) = self._lanes([term], wanted)
        above = self._emit(f"icmp sge {kind} {level}, {wanted[0]}")
        below = self._emit(f"icmp sle {kind} {level}, {wanted[-1]}")
        both = self._emit(f"and i1 {above}, {below}")
        return self._emit(f"select i1 {both}, i32 {inside}, i32 {outside}")

    def wrap(self, term: Term, limits: range) -> str:
        return self._widen(self._emit(f"trunc i32 {term.code} to {_integer(limits)}"), limits)

    def scale(self, term: Term, factor: float, to_even: bool, limits: range, wraps: bool) -> str:
        real = self._emit(f"sitofp i32 {term.code} to double")
        product = self._emit(f"fmul double {real}, {_real(factor)}")
        if to_even:
            # Adding this pushes the fraction out, where rint would be a call on older processors.
            shifted = self._emit(f"fadd double {product}, {_real(1.5 * 2**52)}")
            product = self._emit(f"fsub double {shifted}, {_real(1.5 * 2**52)}")
        if wraps:
            whole = self._emit(f"fptosi double {product} to i64")
            return self._widen(self._emit(f"trunc i64 {whole} to {_integer(limits)}"), limits)
        for test, end in (("olt", limits[0]), ("ogt", limits[-1])):
            is_past = self._emit(f"fcmp {test} double {product}, {_real(end)}")
            product = self._emit(f"select i1 {is_past}, double {_real(end)}, double {product}")
        return self._emit(f"fptosi double {product} to i32")

    def blend(self, a: Term, b: Term, share_of_a: np.float32) -> str:
        first, second = (
            self._emit(f"fmul float {self._emit(f'sitofp i32 {t.code} to float')}, {_real(share)}")
            for t, share in ((a, float(share_of_a)), (b, float(1 - share_of_a)))
        )
        return self._emit(f"fptosi float {self._emit(f'fadd float {first}, {second}')} to i32")

    def look_up(self, index: Term, table: Array) -> str:
        name, entries = f"@table{len(self._body)}", ", ".join(f"i32 {n}" for n in table.tolist())
        self._preamble[f"{name} = private constant [{len(table)} x i32] [{entries}]"] = None
        address = self._emit(f"getelementptr i32, ptr {name}, i32 {index.code}")
        return self._emit(f"load i32, ptr {address}")

    def _lanes(self, terms: Sequence[Term], limits: range) -> tuple[str, list[str]]:
        """16-bit lanes go twice as fast, and LLVM often misses them unless it is told."""
        spans = limits, *(term.limits for term in terms)
        if all(span[0] >= -32768 and span[-1] <= 32767 for span in spans):
            return "i16", [self._emit(f"trunc i32 {term.code} to i16") for term in terms]
        return "i32", [term.code for term in terms]

    def _addresses(self, pixel_bytes: int, offsets: Sequence[int]) -> list[str]:
        image = f"%image{len(self._arguments)}"
        self._arguments.append(f", ptr noalias {image}, i64 {image}_stride")
        down = self._emit(f"mul nsw i64 %y, {image}_stride")
        across = self._emit(f"mul nsw i64 %x, {pixel_bytes}")
        row = self._emit(f"getelementptr inbounds i8, ptr {image}, i64 {down}")
        pixel = self._emit(f"getelementptr inbounds i8, ptr {row}, i64 {across}")
        return [self._emit(f"getelementptr inbounds i8, ptr {pixel}, i64 {at}") for at in offsets]

    def _widen(self, code: str, limits: range) -> str:
        return self._emit(f"{'sext' if limits[0] else 'zext'} {_integer(limits)} {code} to i32")

    def _call(self, intrinsic: str, kind: str, a: str, b: str) -> str:
        function = f"{kind} @llvm.{intrinsic}.{kind}"
        self._preamble[f"declare {function}({kind}, {kind})"] = None
        return self._emit(f"call {function}({kind} {a}, {kind} {b})")

    def _emit(self, instruction: str) -> str:
        name = f"%v{len(self._body)}"
        self._body.append(f"{name} = {instruction}")
        return name


def _integer(limits: range) -> str:
    return f"i{(len(limits) - 1).bit_length()}"


def _real(number: float) -> str:
    """LLVM reads floats of either width exactly only as the bits of a double."""
    return f"0x{struct.pack('>d', number).hex()}"
