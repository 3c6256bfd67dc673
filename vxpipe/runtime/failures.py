"""Says which node failed, on which frame, and why."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from vxpipe.errors import Abandon, Error, NodeError, Problem
from vxpipe.graph.program import Step
from vxpipe.media.sinks.writer import Stamp


@contextmanager
def blaming(step: Step, stamp: Stamp, culprit: str = "") -> Iterator[None]:
    """`culprit` names a callback that runs after the step. Only that may abandon the frame."""
    try:
        yield
    except Exception as error:
        if culprit and isinstance(error, Abandon):
            raise
        culprit = culprit or f"node '{step.name}'"
        subject = f"{culprit} failed on frame {stamp.frame} of {stamp.source}"
        raise NodeError(
            str(Problem(_explain(error), "", step.location, subject)), _fix(error)
        ) from error


def _explain(error: Exception) -> str:
    if isinstance(error, Error):
        return error.message
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} (at {place.filename}:{place.lineno})"


def _fix(error: Exception) -> str:
    if isinstance(error, Error):
        return error.fix
    return "an op's inputs are read-only: write to a .copy()" if "read-only" in str(error) else ""
