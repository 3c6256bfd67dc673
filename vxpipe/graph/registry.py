"""The one table of what can be named in a graph: ops, detector families, passes and rewrites."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from vxpipe.errors import Error, show, suggest

if TYPE_CHECKING:
    from vxpipe.graph.op import Op

ENTRY_POINT_GROUP = "vxpipe.plugins"

_log = logging.getLogger(__name__)


class Registry:
    """Built-in ops and installed plugins are imported on first use, to keep `import` quick."""

    def __init__(self) -> None:
        self._ops: dict[str, Op[..., Any]] = {}
        self.families: dict[str, Any] = {}
        """Detector families by name. Plugins add to them as they do to the ops."""
        self.parts: dict[str, Op[..., Any]] = {}
        """What composite ops expand into, besides other ops. Stored graphs may name these."""
        self.passes: dict[str, Any] = {}
        self.rewrites: dict[tuple[str, str], tuple[Any, ...]] = {}
        """By the domain and name of an ONNX operator."""
        self._loaders: list[Callable[[], None]] = []
        self._rare_loaders: list[Callable[[], None]] = []
        self._lock = threading.RLock()

    def on_first_use(self, loader: Callable[[], None], *, is_rare: bool = False) -> None:
        """A rare one waits until a name is missing without it, or all names are wanted."""
        (self._rare_loaders if is_rare else self._loaders).append(loader)

    def add(self, op: Op[..., Any], *, override: bool = False) -> None:
        # A built-in op may be halfway through the import that the loaders would repeat.
        if not op.is_built_in:
            self.load()
        known = self._ops.get(op.name)
        if known is not None and not override:
            raise Error(
                f"op '{op.name}' is already registered, by {known.module}",
                "choose another name, or replace it with @vx.op(override=True)",
            )
        self._ops[op.name] = op

    def get(self, name: str) -> Op[..., Any]:
        self._run(self._loaders)
        if name not in self._ops:
            self.load()
        if name not in self._ops:
            fix = suggest(name, self._ops, "ops")
            if not fix.startswith("did you mean"):
                fix = "`vxpipe ops` lists them; your own need `plugins: [my_ops.py]` in the file"
            raise Error(f"unknown op {show(name)}", fix)
        return self._ops[name]

    def all(self) -> dict[str, Op[..., Any]]:
        self.load()
        return dict(sorted(self._ops.items()))

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        """Forget what a plugin registered before it failed, so that its mended twin can load."""
        before = self.all(), dict(self.families), dict(self.passes), dict(self.rewrites)
        try:
            yield
        except BaseException:
            self._ops, self.families, self.passes, self.rewrites = before
            raise

    def load(self) -> None:
        self._run(self._loaders)
        self._run(self._rare_loaders)

    def _run(self, waiting: list[Callable[[], None]]) -> None:
        with self._lock:
            loaders, waiting[:] = waiting.copy(), []
            for loader in loaders:
                loader()


def load_entry_points() -> None:
    """Import the plugins of installed packages. A broken one must not take the others with it."""
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            entry.load()
        except Exception as error:
            _log.warning("plugin '%s' (%s) failed to load: %s", entry.name, entry.value, error)


registry = Registry()
