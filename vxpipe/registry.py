"""Whatever can be declared and then named: ops, kinds, families, passes, sources and sinks."""

from __future__ import annotations

import importlib
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Generic, TypeVar

from vxpipe.errors import Error, show, suggest

T = TypeVar("T")

_ENTRY_POINT_GROUP = "vxpipe.plugins"

_plugins: dict[tuple[Registry[Any], str], tuple[Any, str]] = {}
"""What plugins have declared, and in which module. It is one table, to be undone at once."""
_loading = threading.RLock()
_has_loaded_installed = False

_log = logging.getLogger(__name__)


class Registry(Generic[T]):
    """A plugin's name wins over a built-in's, so that a new built-in never breaks a user."""

    def __init__(self, noun: str, plural: str, decorator: str, hint: str = "") -> None:
        """`hint` is the fix for a name that resembles none, where a list would be too long."""
        self._noun, self._plural, self._decorator, self._hint = noun, plural, decorator, hint
        self._built_in: dict[str, T] = {}
        self._modules: list[str] = []

    def expect(self, *modules: str) -> None:
        """Name the modules of the built-ins. They are imported in turn, as far as a name needs."""
        self._modules += modules

    def add(self, name: str, item: T, module: str, *, override: bool = False) -> None:
        if is_built_in(module):
            self._built_in[name] = item
            return
        _load_installed()
        if (self, name) in _plugins and not override:
            other = f", or replace it with @vx.{self._decorator}(override=True)"
            raise Error(
                f"{self._noun} '{name}' is already registered, by {_plugins[self, name][1]}",
                "choose another name" + other * bool(self._decorator),
            )
        _plugins[self, name] = item, module

    def get(self, name: str) -> T:
        if (found := self.find(name)) is not None:
            return found
        fix = suggest(name, self.all(), self._plural)
        is_close = fix.startswith("did you mean")
        raise Error(f"unknown {self._noun} {show(name)}", fix if is_close else self._hint or fix)

    def find(self, name: str) -> T | None:
        _load_installed()
        found: T | None = _plugins[self, name][0] if (self, name) in _plugins else None
        return self.built_in(name) if found is None else found

    def built_in(self, name: str) -> T | None:
        for module in self._modules:
            if name not in self._built_in:
                _import(module)
        return self._built_in.get(name)

    def all(self) -> dict[str, T]:
        """The built-ins in the order of their declaration, and then the others."""
        for module in self._modules:
            _import(module)
        return self._built_in | self.of_plugins()

    def of_plugins(self) -> dict[str, T]:
        _load_installed()
        return {name: item for (owner, name), (item, _) in _plugins.items() if owner is self}


def is_built_in(module: str) -> bool:
    return module.startswith("vxpipe.")


@contextmanager
def undone_on_error() -> Iterator[None]:
    """Forget what a plugin declared before it failed, so that its mended twin can load."""
    _load_installed()
    before = dict(_plugins)
    try:
        yield
    except BaseException:
        _plugins.clear()
        _plugins.update(before)
        raise


_import = cache(importlib.import_module)


def _load_installed() -> None:
    """Import the plugins of installed packages. A broken one must not take the others with it."""
    global _has_loaded_installed
    with _loading:
        if _has_loaded_installed:
            return
        _has_loaded_installed = True
        from importlib.metadata import entry_points

        for entry in entry_points(group=_ENTRY_POINT_GROUP):
            try:
                entry.load()
            except Exception as error:
                _log.warning("plugin '%s' (%s) failed to load: %s", entry.name, entry.value, error)
