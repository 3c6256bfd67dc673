"""URLs as users type them, with unescaped passwords."""

from __future__ import annotations

import re
from contextlib import suppress
from urllib.parse import SplitResult, quote, urlsplit

from vxpipe.errors import URL_USER, Error, redact, show


def scheme_of(uri: str) -> str:
    """Empty for a path."""
    match = re.match(r"([A-Za-z][\w+]+)://", uri)
    return match[1].lower() if match else ""


def is_path(uri: str) -> bool:
    """Whether it is neither a URL nor a device."""
    return not ("://" in uri or re.fullmatch(r"-|stdin(:.*)?|camera:.*", uri))


def split_url(url: str) -> SplitResult:
    """Its credentials come out escaped, so that a `#` or `/` in them cannot pass for the host."""
    if match := URL_USER.match(url):
        url = f"{match[1]}{_escaped(url[match.end(1) : match.end() - 1])}@{url[match.end() :]}"
    try:
        parts = urlsplit(url)
        if parts.hostname and parts.port != 0 and parts.hostname.encode("idna"):
            login, at, host = parts.netloc.rpartition("@")  # the pattern may stop at a space
            return parts._replace(netloc=_escaped(login) + at + host)
    except ValueError:
        pass
    fix = f"write it as in {scheme_of(url)}://host:port/path"
    raise Error(f"{show(url, 200)} has no host, or a port that is not one", fix)


def public_name(uri: str) -> str:
    """Without credentials. A whole URL shows where they end better than a text that quotes one."""
    with suppress(Error):
        uri = split_url(uri).geturl() if scheme_of(uri) else uri
    return redact(uri)


def as_file_name(source: str) -> str:
    """For `{name}`. A URL's or a device's own name would make folders, or fail on Windows."""
    if is_path(source) or ":" not in source:
        return source
    return re.sub(r"[^\w-]+", "_", source.partition("://")[2] or source).strip("_")


def _escaped(login: str) -> str:
    return ":".join(quote(part, "%") for part in login.split(":", 1))
