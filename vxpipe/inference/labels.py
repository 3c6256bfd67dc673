"""Class names: from a built-in set, a list, a file, or the model."""

from __future__ import annotations

import ast
import json
import os
from collections import Counter
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from vxpipe.data.predictions import class_names
from vxpipe.errors import Error, Mismatch, ModelError, suggest
from vxpipe.inference.model import Model

BUILT_IN = ("coco80", "coco91", "imagenet", "voc")
METADATA_KEY = "vxpipe.labels"

_FILE_FORMS = "one name a line, or JSON: a list of names, or an object from class id to name"


def read_labels(given: Any) -> tuple[str, ...]:
    """Names by class id, from whatever a `labels` parameter holds."""
    if not isinstance(given, str | os.PathLike):
        return _names(given)
    if given in BUILT_IN:
        return _built_in(str(given))
    path = Path(os.path.expanduser(given))
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        fix = suggest(path.name, BUILT_IN, "built-in sets")
        raise Error(f"cannot read {path}: {error.strerror}", fix) from None
    except UnicodeDecodeError:
        raise Error(f"{path} is not UTF-8 text", "save it as UTF-8") from None
    if "\0" in text:
        raise Error(f"{path} is not UTF-8 text", "save it as UTF-8")
    try:
        if path.suffix.lower() == ".json":
            return _names(json.loads(text, object_pairs_hook=_without_repeats))
        if path.suffix.lower() in (".yaml", ".yml"):
            raise Error("YAML is not a label format")
        return _lines(text)
    except (Error, ValueError) as error:
        raise Error(f"{path}: {getattr(error, 'message', error)}", f"write {_FILE_FORMS}") from None


@lru_cache(32)
def model_labels(model: Model) -> tuple[str, ...] | None:
    """The class names in a model's metadata, or in the `config.json` beside it."""
    try:
        if METADATA_KEY in model.metadata:
            return _names(json.loads(model.metadata[METADATA_KEY]))
        if "names" in model.metadata:  # Ultralytics writes Python's str(), not JSON
            return _names(ast.literal_eval(model.metadata["names"]))
        found = model.config.get("id2label") or model.config.get("label_names")
        return _names(found) if found else None
    except (SyntaxError, ValueError) as error:
        raise ModelError(
            f"the class names that come with {model.name} cannot be read: {error}",
            "mend or remove them",
        ) from None


@cache
def _built_in(name: str) -> tuple[str, ...]:
    return _lines((Path(__file__).with_name("label_sets") / f"{name}.txt").read_text("utf-8"))


def _lines(text: str) -> tuple[str, ...]:
    names = tuple(line.strip() for line in text.rstrip().split("\n"))
    if "" in names:
        # Skipping it would be as much of a guess as counting it: either shifts every later class.
        raise Error(f"line {names.index('') + 1} is empty, and each line is one class")
    return names


def _names(found: Any) -> tuple[str, ...]:
    names = class_names(found.get("id2label", found) if isinstance(found, Mapping) else found)
    if not names:
        raise Mismatch("class names", "none")
    return names


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = Counter(key for key, _ in pairs)
    if repeated := [key for key, count in keys.items() if count > 1 and key.isdecimal()]:
        raise Error(f"class {repeated[0]} is named twice")
    return dict(pairs)
