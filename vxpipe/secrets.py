"""Takes secrets out of URLs. Nothing is judged by its name: whatever may be a secret is one."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from urllib.parse import unquote

MASK = "***"
STORES = ("s3", "gs", "gcs", "az", "abfs", "abfss", "hdfs", "oci", "oss", "memory")
"""Their URLs are files' paths, in which `?` is a wildcard and `=` is a letter."""

LOGIN = re.compile(
    r"""
    \b(?!hf:)                               # in hf://owner/repo@revision the @ is no user's
    ([a-z][a-z0-9+]{1,15}:[/\\]{1,2})       # one slash, once a URL has been taken for a path
    (?![^\s/:@]*:?\$\{[^{}]*\}@)            # ${env.PASSWORD} is no secret
    (?![\w-]+\.[\w.-]+:\d+/)                # nor is host.example:8080/logo@2x.png
    (?!localhost:\d+/|\[[\da-f:.]+\][:/]|[\w-]+:\d+/[^\s@?]*\?[\w-]+=)     # nor these hosts
    (?: [^\s/:]*:[^\n@]*(?:@\S*?)??
        (?=@[\w.:\[\]-]+/[^\s@?]*\?[\w-]+=) # an @ in the query does not end the password
      | [^\s/:]*:(?:\S*|[^\n@]*(?:@\S*)?)   # real passwords hold unescaped @, / and spaces
      | [^\s/]+ )@
    """,
    re.IGNORECASE | re.VERBOSE,
)
_SERVER = rf"\b(?!(?:{'|'.join(STORES)}|hf|file|camera):)[a-z][a-z0-9+]{{1,15}}:[/\\]{{1,2}}"
_IN_TEXT = re.compile(rf"""{_SERVER}\S*[^\s'":,;.)\]]""", re.IGNORECASE)
_VARIABLE = r"\$\{env\.[^{}]*\}"
_PARTS = re.compile(rf"((?:{_SERVER})?[^/\\?#]*)([^?#]*)(.*)", re.IGNORECASE | re.DOTALL)
_NO_SECRET = re.compile(rf"(?:{_VARIABLE}|\{{name\}}|\{{stem\}}|/)*")
_SHORTEST_ALONE = 8
"""Outside its URL, a shorter value cannot be told from the words and numbers around it."""

_from_environment: dict[str, str] = {}
"""What to show in place of each text. It is the process's, as its environment and its log are."""


def is_server_url(uri: str) -> bool:
    return re.match(_SERVER, uri, re.IGNORECASE) is not None


def without_secrets(url: str, *, has_secret_path: bool = False) -> str:
    """One whole URL, without its login and its values. `${env.NAME}` stays, also at its start."""
    server, path, query = _parts(url)
    if has_secret_path and not _NO_SECRET.fullmatch(path):
        path = f"/{MASK}"
    # Some cameras take user=me&password=... as a path.
    path = re.sub(r"(?<==)[^&]+", _masked, path)
    query = re.sub(r"(?<=[?#&])(?P<key>[\w.%\[\]-]+=(?!=|$))?[^&]*", _masked, query)
    return server + path + query


def has_variable_in_path(url: str) -> bool:
    return re.search(_VARIABLE, _parts(url)[1]) is not None


def is_masked(url: str) -> bool:
    return re.search(rf"[=/?#&]{re.escape(MASK)}($|[&?#])", url) is not None


def redact(text: str, *, hides_paths: bool = False) -> str:
    """A message, without the secrets of any URL in it."""
    return _redacted(text, _as_variables, hides_paths)


def scrubbed(text: str, url: str, *, has_secret_path: bool) -> str:
    """What a plugin said about `url`. It may have taken the URL apart, and quoted the pieces."""
    if not is_server_url(url):
        return redact(text)
    _, path, query = _parts(url)
    password = login[0][len(login[1]) : -1].split(":", 1)[-1] if (login := LOGIN.match(url)) else ""
    values = [path[1:] * has_secret_path, *re.findall(r"=([^&#]+)", path + query)]
    text = redact(text, hides_paths=has_secret_path)
    for secret in filter(None, [*(one for one in values if len(one) >= _SHORTEST_ALONE), password]):
        text = text.replace(secret, MASK).replace(unquote(secret), MASK)
    return text


def redact_written(text: str) -> str:
    """The same for text that is to be stored, in which variables are not filled in."""
    return _redacted(text, str, False)


def as_written(text: str) -> str:
    """With `${env.NAME}` in place of whatever came from there."""
    written: str | None = getattr(text, "written", None)
    return text if written is None else written.replace("$$", "$")


def keep_secret(url: str, written: str, values: Iterable[str]) -> None:
    """Have messages show `url`, into which the environment put `values`, as it was `written`."""
    url, written = (LOGIN.sub(r"\1", one.strip(), count=1) for one in (url, written))
    # Up to the end of the last variable's folder: what follows may be a glob, or hold {name}.
    rest = "".join(re.split(_VARIABLE, written)[-1].partition("/")[1:])
    secret, shown = url.removesuffix(rest), without_login(written).removesuffix(rest)
    if secret != shown:  # with a scheme, so that what follows is still known for a URL
        scheme = "" if "://" in shown else f"{url.partition('://')[0]}://"
        _from_environment[secret] = scheme + shown
    for value in map(str.strip, values):
        if len(value) >= _SHORTEST_ALONE and value not in url.split("/")[2]:
            _from_environment.setdefault(value, MASK)


def without_login(written: str) -> str:
    """Also of one that comes from the environment."""
    return re.sub(r"(?<=://)[^/@]*\}@", "", LOGIN.sub(r"\1", written, count=1), count=1)


def _parts(url: str) -> tuple[str, ...]:
    """The server without its login, the path, and the query. Any text has all three."""
    parts = _PARTS.fullmatch(LOGIN.sub(r"\1", url, count=1))
    assert parts is not None
    return parts.groups()


def _redacted(text: str, replace: Callable[[str], str], hides_paths: bool) -> str:
    text = replace(LOGIN.sub(r"\1", text))
    return _IN_TEXT.sub(lambda url: without_secrets(url[0], has_secret_path=hides_paths), text)


def _as_variables(text: str) -> str:
    for secret in sorted(_from_environment, key=len, reverse=True):
        text = text.replace(secret, _from_environment[secret])
    return text


def _masked(match: re.Match[str]) -> str:
    key = match.groupdict().get("key") or ""
    return match[0] if _NO_SECRET.fullmatch(match[0], len(key)) else key + MASK
