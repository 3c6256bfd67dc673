"""Imports the files and modules that `plugins:` names."""

from __future__ import annotations

import hashlib
import importlib
import importlib.util
import os
import sys
import threading
import traceback
from itertools import chain
from pathlib import Path

from vxpipe.data.kinds import KINDS
from vxpipe.errors import Error, shorten
from vxpipe.graph.graph import Graph
from vxpipe.media.declaration import SINKS, SOURCES, Declaration
from vxpipe.registry import undone_on_error

_importing = threading.RLock()


def import_plugin(name: str, folder: Path) -> str:
    """Import a `.py` file or a module, once. Returns its absolute path, or its name."""
    is_file = name.endswith(".py")
    target = os.path.abspath(folder / os.path.expanduser(name)) if is_file else name
    if is_file and not os.path.isfile(target):
        raise Error(f"there is no file {shorten(target)}", "plugins are relative to the YAML file")
    try:
        with _importing, undone_on_error():
            if is_file:
                _import_file(Path(target))
            else:
                importlib.import_module(name)
    except Error:
        raise
    except (Exception, SystemExit) as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == target
        ]
        place = f" on its line {lines[-1]}" if lines else ""
        fix = "" if is_file else "end a file's name with .py"
        raise Error(f"it failed{place}: {type(error).__name__}: {error}", fix) from error
    return target


def _import_file(path: Path) -> None:
    # Its ops are already registered if the program has imported it, or is it.
    for module in list(sys.modules.values()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if file and file.endswith(path.name) and Path(file).resolve() == path.resolve():
            return
    # A name of its own, so that a plugin called `ops.py` or `json.py` shadows nothing.
    name = f"{path.stem}_{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for helpers that lie beside it
    try:
        spec.loader.exec_module(sys.modules[name])
    except BaseException:
        del sys.modules[name]
        raise


def plugins_of(graph: Graph) -> list[str]:
    """The graph's own, and the file or module of whatever it uses that was declared in Python."""
    written = graph.document
    ends: list[Declaration | None] = [
        table.taking(end.uri)
        for table, by_name in ((SOURCES, written.sources), (SINKS, written.sinks))
        for end in chain(*by_name.values())
        if not end.error
    ]
    kinds = [one.kind for one in graph.inputs.values() if one.kind in KINDS.of_plugins().values()]
    names = [node.definition.module for node in graph.nodes.values() if node.definition]
    names += [one.__module__ for one in (*kinds, *(end.make for end in ends if end))]
    plugins = dict.fromkeys(written.plugins)
    for module in map(sys.modules.get, names):
        file = getattr(module, "__file__", None)
        # A script is no plugin: loading the file would run it again.
        if module and file and module.__name__.partition(".")[0] not in ("vxpipe", "__main__"):
            plugins[module.__name__ if module.__package__ else os.path.abspath(file)] = None
    return list(plugins)
