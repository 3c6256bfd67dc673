"""How many threads are worth starting."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """The cores that this process may run on, or fewer if its container has a quota."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    return max(1, math.ceil(min(cores, _quota(_MEMBERSHIP, _GROUPS))))


@cache
def _quota(membership: Path, groups: Path) -> float:
    """In cores: the tightest of this control group's and its parents'."""
    quotas = [math.inf]
    for folder in _own_groups(membership, groups):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # v2, and v1
            with suppress(OSError, ValueError):  # no such file, or `max`
                words = " ".join((folder / name).read_text() for name in names).split()
                allowed, period = map(int, words)
                quotas += [allowed / period] * (allowed > 0)
    return min(quotas)


def _own_groups(membership: Path, groups: Path) -> Iterator[Path]:
    with suppress(OSError):
        for line in membership.read_text().splitlines():
            _, controllers, place = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                own = Path(place.lstrip("/"))
                yield from (groups / controllers / folder for folder in (own, *own.parents))
