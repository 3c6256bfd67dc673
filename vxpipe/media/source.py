"""What every source is, and the options that say how its frames are taken in."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, TypeAlias

from vxpipe.media.frame import Frame, Link

Overload: TypeAlias = Literal["latest", "block"]


@dataclass(frozen=True)
class Intake:
    overload: Overload | None = None
    """None drops live frames and waits with others."""
    fps: float | None = None
    params: Mapping[str, Any] = field(default_factory=dict)


class Source(ABC):
    """One stream of frames."""

    name: str
    intake: Intake = Intake()
    path: Path | None = None
    is_still: bool = False
    is_concurrent: bool = False
    """It may never end, so it runs beside the other streams instead of in its turn."""
    is_live: bool = False
    """Its frames come whether or not anyone is ready for them."""
    is_portable: bool = True
    """Another machine could read it, given the same files and network."""
    options: Mapping[str, Any] = MappingProxyType({})
    """As they were written, for a source that is a file."""
    root: str = ""
    """The folder in which a glob found it."""
    is_named: bool = False
    """Its name was given, and so must stay."""

    @property
    def place(self) -> str | None:
        """The absolute path or the URL, of a source that is one file."""
        return None if self.path is None else os.path.abspath(self.path)

    @property
    def may_drop(self) -> bool:
        return self.intake.overload == "latest" or (self.is_live and not self.intake.overload)

    @abstractmethod
    def frames(self, link: Link) -> Generator[Frame]:
        """Ends soon after `link.stopping` is set. Raises `InputError`, perhaps after some."""

    def count(self) -> int | None:
        """About how many frames there are, if that is cheap to learn."""
        return None
