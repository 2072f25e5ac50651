"""Where the calls to a worker's simulators run: in turn, or on threads so that waits overlap."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any


class Threads:
    """A simulator is only ever called on one thread, for a connection or a context may need it."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.overlap = count > 1
        self._executors = [ThreadPoolExecutor(1) for _ in range(count * self.overlap)]

    def start[T](self, slot: int, call: Callable[..., T], *arguments: Any) -> Callable[[], T]:
        """Begins a call for the simulator in `slot`. What this returns waits for its result."""
        if self.overlap:
            return self._executors[slot % self.count].submit(call, *arguments).result
        result = call(*arguments)
        return lambda: result

    def close(self) -> None:
        for executor in self._executors:
            executor.shutdown()
