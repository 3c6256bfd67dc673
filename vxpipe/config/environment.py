"""Text that reads the environment, and text that must not hold a password."""

from __future__ import annotations

import logging
import os
import re
from pathlib import Path

from vxpipe.config.scalars import Text
from vxpipe.errors import Error, redact

_VARIABLE = re.compile(r"\$\$|\$\{env\.([^{}]*)\}")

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


def without_password(text: str) -> str:
    safe = redact(text)
    if safe != text:
        _log.warning("%s is written without its credentials; keep them in ${env.NAME}", safe)
    return safe
