"""Objects' masks, each kept only as large as its object."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vxpipe.data.arrays import Array, read_only
from vxpipe.errors import Mismatch


@dataclass(frozen=True, eq=False)
class Patch:
    """The part of one mask that can hold any of its pixels."""

    bitmap: Array
    left: int
    top: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "bitmap", read_only(self.bitmap))

    @classmethod
    def around(cls, mask: Array) -> Patch:
        rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
        if not len(rows):
            return cls(np.zeros((0, 0), bool), 0, 0)
        bitmap = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        return cls(bitmap.copy(), int(columns[0]), int(rows[0]))

    @classmethod
    def union(cls, patches: Sequence[Patch]) -> Patch:
        edges = np.array([patch.box for patch in patches])
        (left, top), (right, bottom) = edges[:, :2].min(axis=0), edges[:, 2:].max(axis=0)
        bitmap = np.zeros((bottom - top, right - left), bool)
        for patch, (x1, y1, x2, y2) in zip(patches, edges - [left, top] * 2, strict=True):
            bitmap[y1:y2, x1:x2] |= patch.bitmap
        return cls(bitmap, int(left), int(top))

    @property
    def box(self) -> tuple[int, int, int, int]:
        height, width = self.bitmap.shape
        return self.left, self.top, self.left + width, self.top + height


class Masks:
    """Reads as a boolean `(N, height, width)` array. A row is made when it is asked for."""

    def __init__(self, patches: Sequence[Patch], size: tuple[int, int]) -> None:
        self.patches = tuple(patches)
        self.frame_size = size

    @classmethod
    def of(cls, given: Masks | ArrayLike) -> Masks:
        if isinstance(given, Masks):
            return given
        dense = np.asarray(given)
        if dense.ndim != 3 or dense.dtype.kind not in "biu":
            got = f"{dense.dtype} {dense.shape}"
            raise Mismatch("booleans of shape (N, height, width)", got, about="masks")
        return cls([Patch.around(mask != 0) for mask in dense], (dense.shape[2], dense.shape[1]))

    @classmethod
    def concatenate(cls, parts: Sequence[Masks]) -> Masks:
        return cls([patch for part in parts for patch in part.patches], parts[0].frame_size)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self), self.frame_size[1], self.frame_size[0]

    @property
    def areas(self) -> Array:
        """The number of pixels in each."""
        return np.array([np.count_nonzero(patch.bitmap) for patch in self.patches], np.int64)

    def __len__(self) -> int:
        return len(self.patches)

    def __getitem__(self, rows: int | slice | ArrayLike) -> Any:
        """One mask as an array of the frame's size, or a selection as masks."""
        selected = np.arange(len(self))[rows]  # type: ignore[index]
        if selected.ndim:
            return Masks([self.patches[row] for row in selected], self.frame_size)
        x1, y1, x2, y2 = self.patches[selected].box
        mask = np.zeros(self.shape[1:], bool)
        mask[y1:y2, x1:x2] = self.patches[selected].bitmap
        return mask

    def __iter__(self) -> Iterator[Array]:
        return (self[row] for row in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(list(self), dtype or bool).reshape(self.shape)

    def __repr__(self) -> str:
        return f"<Masks {list(self.shape)}>"

    def run_lengths(self) -> list[dict[str, Any]]:
        """Each mask in COCO's compressed run-length form."""
        width, height = self.frame_size
        return [
            {"size": [height, width], "counts": _compressed(_runs(patch, width, height))}
            for patch in self.patches
        ]


def _runs(patch: Patch, width: int, height: int) -> list[int]:
    """Lengths of the runs down the frame's columns, starting with background."""
    columns, rows = np.nonzero(np.diff(patch.bitmap.T, axis=1, prepend=False, append=False))
    changes, counts = np.unique(
        (patch.left + columns) * height + patch.top + rows, return_counts=True
    )
    # A run that leaves the foot of one column and enters the head of the next has not ended.
    changes = changes[(counts == 1) & (changes < width * height)]
    return list(np.diff(changes, prepend=0, append=width * height).tolist())


def _compressed(runs: list[int]) -> str:
    """From the fourth run on, its difference from the last but one; five bits to a character."""
    characters = []
    for index, run in enumerate(runs):
        rest, goes_on = run - runs[index - 2] if index > 2 else run, True
        while goes_on:
            rest, bits = divmod(rest, 32)
            goes_on = rest != (-1 if bits >= 16 else 0)
            characters.append(chr(48 + bits + 32 * goes_on))
    return "".join(characters)
