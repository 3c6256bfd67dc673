"""An op's formula says what it does to one pixel. It must agree with the kernel, bit for bit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from vxpipe.data.pixel_formats import FORMATS, channel_names
from vxpipe.data.types import ImageType, type_of
from vxpipe.errors import Error, Mismatch, show
from vxpipe.graph.bound import BoundOp, as_declared
from vxpipe.ops.pointwise.terms import Term

WRITABLE = {"u8": 1, "s16": 1, "rgb": 3, "bgr": 3, "rgbx": 4}
"""The formats that a formula can make, with their channels."""


@dataclass(frozen=True, eq=False)
class Pixel:
    """One pixel of an image: its format, and its channels in the order of their memory."""

    format: str
    channels: tuple[Term, ...]

    @property
    def level(self) -> Term:
        if self.format not in ("u8", "s16"):
            raise Mismatch("a u8 or s16 image", self.format)
        return self.channels[0]

    def channel(self, name: str) -> Term:
        """Of YUV there is only `y`, as chroma samples lie on another grid."""
        names = channel_names(self.format) if FORMATS[self.format].model != "gray" else ""
        if (term := dict(zip(names, self.channels, strict=False)).get(name)) is None:
            raise Mismatch(f"an image with a channel {name} for each pixel", self.format)
        return term


def evaluate(bound: BoundOp, inputs: Sequence[Any]) -> Pixel:
    """From pixels and constant tensors. `Mismatch` means that only the kernel can take these."""
    assert bound.op.formula is not None
    types = [ImageType(one.format) if isinstance(one, Pixel) else type_of(one) for one in inputs]
    format = getattr(bound.output_types(*types)[0], "format", None)
    if format not in WRITABLE:
        raise Mismatch(f"a rule that gives one of {', '.join(WRITABLE)}", format)
    subject = f"the formula of {bound.op.name}"
    try:
        made = bound.consult(bound.op.formula, as_declared(bound.inputs, inputs))
    except Error:
        raise
    except Exception as error:
        raise Error(f"{subject} raised {type(error).__name__}: {error}") from error
    terms = list(made) if isinstance(made, list | tuple) else [made]
    if len(terms) != WRITABLE[format] or not all(isinstance(term, Term) for term in terms):
        got = ", ".join("a term" if isinstance(one, Term) else show(one, 20) for one in terms)
        raise Error(f"{subject} returned {got}", f"return {WRITABLE[format]} for {format}")
    ordered = terms[::-1] if format == "bgr" else terms
    return Pixel(format, tuple(term.narrowed(format) for term in ordered))
