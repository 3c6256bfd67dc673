"""Joins a Ray cluster, or starts one on this machine that contacts no other."""

from __future__ import annotations

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

from vxpipe.errors import Error
from vxpipe.media.urls import split_url

_CONNECTING_SECONDS = 10


@contextmanager
def connected(address: str) -> Iterator[None]:
    """With no address: the cluster that Ray knows of, or else a new one on this machine."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Ray asks Google's metadata server about any TPU that it sees. vxpipe uses none.
    os.environ.setdefault("TPU_VISIBLE_CHIPS", "")
    address = address or os.environ.get("RAY_ADDRESS", "")
    try:
        import ray
    except ImportError:
        raise Error("--ray needs Ray", "pip install 'vxpipe[ray]'") from None
    try:
        if ":" in address:  # Ray would try a mistyped one for many minutes
            head = split_url(address if "://" in address else f"ray://{address}")
            if head.port:
                socket.create_connection((head.hostname, head.port), _CONNECTING_SECONDS).close()
        # Even with no dashboard, Ray starts its process, for usage statistics alone. That asks the
        # clouds' metadata addresses before it looks at the opt-out, and no setting prevents it.
        with patch("ray._private.services.start_api_server", return_value=("", None), create=True):
            ray.init(address or None, include_dashboard=False, logging_level=logging.ERROR)
    except (ConnectionError, OSError, RuntimeError, ValueError) as error:
        cause = next(iter(str(error).splitlines()), "")
        fix = "give the head node's HOST:PORT, or no address to start Ray here"
        raise Error(f"cannot reach Ray at {address or 'this machine'}: {cause}", fix) from None
    try:
        yield
    finally:
        ray.shutdown()
