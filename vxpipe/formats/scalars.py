"""What unquoted YAML text means.

YAML 1.1's guesses (`no` is false, `16:9` is 969, `010` is 8) are not made. Numbers are decimal and
remember their spelling, so that a parameter that wants text can have `1.10` or `007` back.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, Self

from vxpipe.secrets import as_written, keep_secret

_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_DECIMAL = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_NUMBER = re.compile(rf"({_DECIMAL})(?: */ *({_DECIMAL}))?|[-+]?\.(?:inf|nan)")
_MAX_NUMBER_LENGTH = 200
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


class Text(str):
    """A string from a file.

    Attributes:
        folder: What it is relative to, should it be a path.
        written: The same with `${env.NAME}` left in, if it had any.
        start: The param that it begins with, if it does.
        is_path: Something has read it, or text that begins with it, as a path.
    """

    folder: Path
    written: str | None
    start: Text | None = None
    is_path = False

    @classmethod
    def of(cls, text: str, folder: Path, written: str | None = None) -> Self:
        made = cls(text)
        made.folder, made.written = folder, written
        if written and re.match(r"\s*[\w+]+://", text):
            names = re.findall(r"\$\{env\.([^{}]*)\}", written)
            keep_secret(text, as_written(made), (os.environ.get(name, "") for name in names))
        return made


class Whole(int):
    spelling: Text


class Decimal(float):
    spelling: Text


def read_scalar(text: Text) -> Any:
    """The value of unquoted `text`."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    number: Whole | Decimal
    if _INTEGER.fullmatch(text):
        number = Whole(text)
    elif len(text) <= _MAX_NUMBER_LENGTH and (match := _NUMBER.fullmatch(text)):
        if match[1] is None:
            number = Decimal(text.replace(".", ""))
        elif divisor := float(match[2] or 1):
            number = Decimal(float(match[1]) / divisor)
        else:
            return text
    else:
        return text
    number.spelling = text
    return number


def plain(value: Any) -> Any:
    """`value` in Python's own types, but for text that must keep its `${env.NAME}`."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, Text):
        return value if value.written else str(value)
    return (
        int(value)
        if isinstance(value, Whole)
        else float(value)
        if isinstance(value, Decimal)
        else value
    )


def reads_environment(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(reads_environment, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Text) and value.written is not None


def as_text(value: Any) -> Any:
    """`value` with each number and boolean as it was spelled."""
    if isinstance(value, dict):
        return {key: as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_text(item) for item in value]
    if isinstance(value, bool):
        return str(value).lower()
    return value.spelling if isinstance(value, Whole | Decimal) else value


def as_numbers(value: Any) -> Any:
    """`value` with each quoted number, or one from the environment, as a number."""
    if isinstance(value, list):
        return [as_numbers(item) for item in value]
    return read_scalar(value) if isinstance(value, Text) and value else value
