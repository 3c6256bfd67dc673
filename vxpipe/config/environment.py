"""Text that reads the environment, and text that must not hold a password."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vxpipe.config.scalars import Text, reads_environment
from vxpipe.errors import Error, redact

_VARIABLE = re.compile(r"\$\$|\$\{env\.([^{}]*)\}")
_SECRET_HEADER = re.compile("auth|cookie|key|secret|signature|token", re.IGNORECASE)

_log = logging.getLogger(__name__)


def escape(text: str) -> str:
    """`text` as it must be written to come through unchanged."""
    return text.replace("$", "$$")


def variable(name: str) -> str:
    if name not in os.environ:
        raise Error(f"the environment variable {name} is not set", "set it")
    return os.environ[name]


def with_environment(template: str) -> Text:
    """The text whose `written` is `template`."""
    text = _VARIABLE.sub(lambda match: "$" if match[1] is None else variable(match[1]), template)
    return Text.of(text, Path.cwd(), template)


def without_secret_headers(options: Mapping[str, Any]) -> dict[str, Any]:
    """A sink's options, for writing down. Headers that come from the environment stay."""
    if not isinstance(headers := options.get("headers"), Mapping):
        return dict(options)
    secret = [
        k for k, v in headers.items() if _SECRET_HEADER.search(k) and not reads_environment(v)
    ]
    for name in secret:
        _log.warning("the header %s is not written; keep its value in ${env.NAME}", name)
    return {**options, "headers": {k: v for k, v in headers.items() if k not in secret}}


def without_password(text: str) -> str:
    safe = redact(text)
    if safe != text:
        _log.warning("%s is written without its credentials; keep them in ${env.NAME}", safe)
    return safe
