"""The three ways between files, graphs and pipelines."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vxpipe.errors import Mismatch, show
from vxpipe.graph.graph import Graph
from vxpipe.runtime.pipeline import Pipeline


def load(
    path: str | os.PathLike[str],
    *,
    params: Mapping[str, Any] | None = None,
    provider: str | Mapping[str, Any] | None = None,
    workers: int | None = None,
) -> Pipeline:
    """Read and verify a pipeline file. Raises `vx.GraphError` with everything that is wrong.

    Args:
        params: Replace the file's. Paths among them are relative to the working directory.
        provider: Replaces the file's: `auto`, `cpu`, `cuda:1`, and so on.
        workers: Frames computed at once by `stream` and `run`. By default one a core, up to 8.
    """
    from vxpipe.config.reader import read_graph  # imports YAML

    return Pipeline(read_graph(path, params), provider, workers)


def compile(
    graph: Graph, *, provider: str | Mapping[str, Any] | None = None, workers: int | None = None
) -> Pipeline:
    """Verify a graph built in Python. The other arguments are those of `load`."""
    if not isinstance(graph, Graph):
        raise Mismatch("a vx.Graph", show(graph), "for a pipeline file, use vx.load")
    return Pipeline(graph, provider, workers)


def to_yaml(graph: Graph, *, folder: str | os.PathLike[str] | None = None) -> str:
    """The text of a pipeline file for `graph`.

    Args:
        folder: Where the file will be saved. Without it, paths are written absolute.
    """
    from vxpipe.config.writer import write_graph

    if not isinstance(graph, Graph):
        raise Mismatch("a vx.Graph", show(graph), "for a pipeline, pass its .graph")
    return write_graph(graph, None if folder is None else Path(os.path.abspath(folder)))
