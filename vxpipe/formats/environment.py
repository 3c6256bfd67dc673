"""Text that reads the environment, and how text is stored without its secrets."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vxpipe.errors import Error
from vxpipe.formats.scalars import Text, reads_environment
from vxpipe.media.urls import has_secret_path
from vxpipe.secrets import has_variable_in_path, is_server_url, redact_written, without_secrets

_VARIABLE = re.compile(r"\$\$|\$\{env\.([^{}]*)\}")
_SECRET_HEADER = re.compile(
    "auth|cookie|credential|key|pass|pwd|secret|signature|token", re.IGNORECASE
)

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


def storable(text: str) -> str:
    return _noting_loss(text, redact_written(text))


def storable_uri(uri: Any, *, is_source: bool) -> Any:
    """Of a source or sink. One that could not be read is a mapping, or anything else."""
    if isinstance(uri, Mapping) and "uri" in uri:
        options = without_secret_headers(uri)
        return options | {"uri": storable_uri(uri["uri"], is_source=is_source)}
    # Where its scheme is in a variable that is not set, only a query shows that it is a URL.
    if not (isinstance(uri, str) and (is_server_url(uri) or re.match(r"\$\{.*\?[\w-]+=", uri))):
        return uri
    written = getattr(uri, "written", None)
    # A variable in the path says which part is the secret. Without the rest it could not be used.
    is_secret = not is_source and has_secret_path(uri) and not has_variable_in_path(written or uri)
    safe = _noting_loss(written or uri, without_secrets(written or uri, has_secret_path=is_secret))
    return Text.of(uri, Path.cwd(), safe) if written else safe


def _noting_loss(text: str, safe: str) -> str:
    if safe != text:
        _log.warning("%s is written without its secrets; keep them in ${env.NAME}", safe)
    return safe
