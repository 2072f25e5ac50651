"""A hub for roles that share one process. It loses nothing, and its notices never lapse."""

import threading
from collections import deque


class MemoryHub:
    """Implements `Hub`, but cannot be pickled."""

    def __init__(self) -> None:
        self.chunks: deque[bytes] = deque()
        self.notices: dict[str, bytes] = {}
        self._arrival = threading.Condition()

    def push(self, chunk: bytes) -> None:
        with self._arrival:
            self.chunks.append(chunk)
            self._arrival.notify()

    def take(self, wait: float) -> list[bytes]:
        with self._arrival:
            self._arrival.wait_for(lambda: self.chunks, wait)
            return [self.chunks.popleft() for _ in range(len(self.chunks))]

    def post(self, topic: str, notice: bytes) -> None:
        self.notices[topic] = notice

    def read(self, topic: str) -> bytes | None:
        return self.notices.get(topic)
