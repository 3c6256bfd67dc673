"""A detector that also takes inputs smaller than its own, so that no time goes on padding."""

from __future__ import annotations

from vxpipe.inference.cache import cached
from vxpipe.inference.derivatives import digests, place_for
from vxpipe.inference.model import Model
from vxpipe.inference.model_files import open_model

STRIDE_KEY = "vxpipe.stride"

_MAKING = 1
"""Part of each file's key. Raise it whenever the same model would come out differently."""


def trimmable(model: Model, size: tuple[int, int]) -> tuple[Model, int]:
    """It takes any sides up to `size` that are multiples of the number that comes with it."""

    def make() -> bytes:
        from vxpipe.inference.dynamic_shapes import with_open_sides  # imports onnx

        return with_open_sides(model, size, STRIDE_KEY)

    path = place_for(("trimmed", _MAKING, digests(model), size)) / model.name
    made = open_model(cached(path, make))
    return made, int(made.metadata[STRIDE_KEY])
