"""Checks the options of a source or sink."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from vxpipe.errors import Error, show, suggest
from vxpipe.graph.parameters import NO_DEFAULT, Parameter


def declare_options(**annotations: Any) -> dict[str, Parameter]:
    return {
        name: Parameter(name, hint, NO_DEFAULT, False, "") for name, hint in annotations.items()
    }


def validate_options(declared: Mapping[str, Parameter], given: Mapping[str, Any]) -> dict[str, Any]:
    for name in given:
        if name not in declared:
            raise Error(f"there is no option {show(name)}", suggest(name, declared, "options"))
    return {name: declared[name].validate(value) for name, value in given.items()}
