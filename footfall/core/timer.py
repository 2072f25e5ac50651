"""Periodic work inside a loop."""

import time


class Timer:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._last = -float("inf")

    def due(self) -> bool:
        """True at the first call, and then once in each period."""
        if time.monotonic() - self._last < self.seconds:
            return False
        self.restart()
        return True

    def restart(self) -> None:
        self._last = time.monotonic()
