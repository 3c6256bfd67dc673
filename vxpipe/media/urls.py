"""URLs as users type them, with unescaped passwords."""

from __future__ import annotations

import hashlib
import os
import re
from contextlib import suppress
from urllib.parse import SplitResult, quote, urlsplit

from vxpipe.errors import Error, show
from vxpipe.media.declaration import SINKS, SOURCES
from vxpipe.secrets import (
    LOGIN,
    as_written,
    is_masked,
    is_server_url,
    redact,
    without_login,
    without_secrets,
)

_DIGEST_ROUNDS = 20_000


def scheme_of(uri: str) -> str:
    """Empty for a path."""
    match = re.match(r"([A-Za-z][\w+]+)://", uri)
    return match[1].lower() if match else ""


def is_path(uri: str) -> bool:
    """Whether it is neither a URL nor a device."""
    return not ("://" in uri or SOURCES.address_of(uri))


def split_url(url: str) -> SplitResult:
    """Its credentials come out escaped, so that a `#` or `/` in them cannot pass for the host."""
    if match := LOGIN.match(url):
        url = f"{match[1]}{_escaped(url[match.end(1) : match.end() - 1])}@{url[match.end() :]}"
    try:
        parts = urlsplit(url)
        if parts.hostname and parts.port != 0 and parts.hostname.encode("idna"):
            login, at, host = parts.netloc.rpartition("@")  # the pattern may stop at a space
            if is_masked(parts._replace(netloc="").geturl()):
                fix = "give it again with -i or -o, or store it with ${env.NAME} for each ***"
                raise Error(f"{show(url, 200)} was stored without its secrets", fix)
            return parts._replace(netloc=_escaped(login) + at + host)
    except ValueError:
        pass
    fix = f"write it as in {scheme_of(url)}://host:port/path"
    raise Error(f"{show(url, 200)} has no host, or a port that is not one", fix)


def has_secret_path(sink: str) -> bool:
    """Whoever knows the path of a webhook, or of a published stream, can send to it."""
    declared = SINKS.taking(sink)
    return not (declared and declared.shows_path)


def public_name(uri: str, *, is_source: bool) -> str:
    """What results, logs and metrics call it."""
    if not is_server_url(uri):
        return redact(uri) if "://" in uri else uri
    shown = _with_escaped_login(uri) if as_written(uri) == uri else as_written(uri)
    is_secret = not is_source and has_secret_path(uri)
    return without_secrets(without_login(shown), has_secret_path=is_secret)


def stream_name(url: str) -> str:
    """A digest stands for what is hidden, or two cameras would share their files and topics."""
    shown = public_name(url, is_source=True) if is_server_url(url) else as_written(url)
    whole = without_login(_with_escaped_login(url))
    if shown == whole:
        return shown
    # As slow as a password's hash. The login is not in it.
    digest = hashlib.pbkdf2_hmac("sha256", os.fsencode(whole), b"vxpipe", _DIGEST_ROUNDS, 5)
    return f"{shown} ({digest.hex()})"


def _with_escaped_login(url: str) -> str:
    """Which is then sure to end at its @."""
    with suppress(Error):
        return split_url(url).geturl()
    return url


def _escaped(login: str) -> str:
    return ":".join(quote(part, "%") for part in login.split(":", 1))
