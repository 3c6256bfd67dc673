"""A detector that also takes inputs smaller than its own, so that no time goes on padding."""

from __future__ import annotations

from functools import lru_cache

from vxpipe.inference.cache import store
from vxpipe.inference.derived import digests, place_for
from vxpipe.inference.model import Model, open_model

STRIDE_KEY = "vxpipe.stride"

_MAKING = 1
"""Part of each file's key. Raise it whenever the same model would come out differently."""


@lru_cache(32)
def trimmable(model: Model, size: tuple[int, int]) -> tuple[Model, int]:
    """It takes any sides up to `size` that are multiples of the number that comes with it."""
    path = place_for(("trimmed", _MAKING, digests(model), size)) / model.name
    if not path.is_file():
        from vxpipe.inference.reshaping import with_open_sides  # imports onnx

        store(path, with_open_sides(model, size, STRIDE_KEY))
    made = open_model(path)
    return made, int(made.metadata[STRIDE_KEY])
