"""The hub as a Ray actor: nothing to install, and it lives as long as the process that made it."""

import threading
import time
from collections import deque
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from footfall.core.hub import CALL_SECONDS, MAX_MESSAGE_BYTES, NOTICE_SECONDS

TAKE_BYTES = 8 * 2**20  # one `take` stops past this, so that its answer fits the object store


class HubActor:
    """`take` waits on a thread of its own. With asyncio each call would cost half as much again."""

    def __init__(self, max_bytes: int) -> None:
        self._chunks: deque[bytes] = deque()
        self._room = max_bytes
        self._arrival = threading.Condition()
        self._notices: dict[str, tuple[float, bytes]] = {}

    def push(self, chunk: bytes) -> None:
        with self._arrival:
            self._chunks.append(chunk)
            self._room -= len(chunk)
            while self._room < 0 and len(self._chunks) > 1:
                self._room += len(self._chunks.popleft())
            self._arrival.notify()

    @ray.method(concurrency_group="take")
    def take(self, wait: float) -> list[bytes]:
        taken, size = [], 0
        with self._arrival:
            self._arrival.wait_for(lambda: self._chunks, wait)
            while self._chunks and size < TAKE_BYTES:
                taken.append(self._chunks.popleft())
                size += len(taken[-1])
            self._room += size
        return taken

    def post(self, topic: str, notice: bytes) -> None:
        self._notices[topic] = time.monotonic() + NOTICE_SECONDS, notice

    def read(self, topic: str) -> bytes | None:
        lapses, notice = self._notices.get(topic, (0.0, None))
        return notice if time.monotonic() < lapses else None


class RayHub:
    """Implements `footfall.core.hub.Hub`. Past `max_bytes` of chunks, the oldest are dropped."""

    def __init__(self, max_bytes: int = MAX_MESSAGE_BYTES) -> None:
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        remote = ray.remote(concurrency_groups={"take": 1})  # type: ignore[call-overload]
        self._actor: Any = (
            remote(HubActor)
            .options(num_cpus=0, max_restarts=-1, scheduling_strategy=here)
            .remote(max_bytes)
        )

    def push(self, chunk: bytes) -> None:
        _answer(self._actor.push.remote(chunk))

    def take(self, wait: float) -> list[bytes]:
        return _answer(self._actor.take.remote(wait), wait) or []

    def post(self, topic: str, notice: bytes) -> None:
        _answer(self._actor.post.remote(topic, notice))

    def read(self, topic: str) -> bytes | None:
        notice: bytes | None = _answer(self._actor.read.remote(topic))
        return notice


def _answer(call: Any, wait: float = 0.0) -> Any:
    """The call's result, or None while the actor restarts."""
    try:
        return ray.get(call, timeout=wait + CALL_SECONDS)
    except RayError:
        time.sleep(min(wait, 0.1))  # so that a loop of `take` does not spin
        return None
