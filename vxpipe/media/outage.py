"""How long to wait before trying a server again, and what to say about it."""

from __future__ import annotations

import logging
from time import perf_counter

_FIRST_WAIT, _LONGEST_WAIT = 0.25, 2.0
_REMINDER_SECONDS = 600
_STEADY_SECONDS = 5

_log = logging.getLogger(__name__)


class Outage:
    """Months of a dead or flapping server must not fill the log."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._wait = _FIRST_WAIT
        self._said: dict[str, float] = {}
        self._back_since: float | None = None
        self._was_announced = False

    def failed(self, cause: str) -> float:
        """Returns the seconds to wait."""
        now = perf_counter()
        if self._back_since is not None and now - self._back_since > _STEADY_SECONDS:
            self._wait, self._said = _FIRST_WAIT, {}
        self._back_since = None
        self._was_announced |= self.say(f"{cause}; trying again until it works")
        wait, self._wait = self._wait, min(2 * self._wait, _LONGEST_WAIT)
        return wait

    def say(self, words: str) -> bool:
        """Unless that was said lately."""
        now = perf_counter()
        self._said = {said: at for said, at in self._said.items() if now - at < _REMINDER_SECONDS}
        if is_news := words not in self._said:
            self._said[words] = now
            _log.warning("%s: %s", self._name, words)
        return is_news

    def worked(self) -> None:
        if self._back_since is None:
            self._back_since = perf_counter()
        if self._was_announced:
            self._was_announced = False
            _log.info("%s is back", self._name)
