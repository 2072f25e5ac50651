"""An actor's chunks, from when they are made until the learner has them on disk."""

import secrets
import time
from collections import deque
from dataclasses import dataclass

from footfall.actors.shift import SHIFT_SECONDS
from footfall.core.hub import Hub
from footfall.core.records import Broadcast, Chunk, Label, Transitions
from footfall.core.spaces import Floats
from footfall.core.wire import encode_chunk

RESEND_SECONDS = 2.0


@dataclass(frozen=True)
class _Kept:
    sequence: int
    orders: Broadcast  # those under which it was made
    transitions: Transitions
    log_prob: Floats | None


class Outbox:
    def __init__(self, hub: Hub, life: str = "") -> None:
        self.life = life or secrets.token_hex(8)
        self._hub = hub
        self._kept: deque[_Kept] = deque()
        self._made = 0
        self._received = 0
        self._last_progress = time.monotonic()

    @property
    def empty(self) -> bool:
        return not self._kept

    @property
    def unreceived_steps(self) -> int:
        return sum(len(kept.transitions) for kept in self._unreceived())

    def send(
        self, transitions: Transitions, orders: Broadcast, log_prob: Floats | None = None
    ) -> None:
        if not self._unreceived():
            self._last_progress = time.monotonic()
        self._kept.append(_Kept(self._made, orders, transitions, log_prob))
        self._made += 1
        self._push(self._kept[-1])

    def acknowledge(self, orders: Broadcast) -> None:
        """Let go of what is on disk, and send again what the learner has long been missing."""
        now = time.monotonic()
        received = orders.received.get(self.life, 0)  # falls when the learner restarts
        if received > self._received:
            self._last_progress = now
        self._received = received
        while self._kept and self._kept[0].sequence < orders.stored.get(self.life, 0):
            self._kept.popleft()
        if now - self._last_progress > RESEND_SECONDS:
            for kept in self._unreceived():
                self._push(kept)
                if time.monotonic() - now > SHIFT_SECONDS:  # a slow hub must not pass for a hang
                    break
            self._last_progress = time.monotonic()

    def forget(self) -> None:
        """For a learner in this very process, which cannot fail alone."""
        self._kept.clear()

    def _unreceived(self) -> list[_Kept]:
        return [kept for kept in self._kept if kept.sequence >= self._received]

    def _push(self, kept: _Kept) -> None:
        orders, oldest = kept.orders, self._kept[0].sequence
        label = Label(
            orders.run, self.life, kept.sequence, oldest, orders.stage, orders.policy_version
        )
        self._hub.push(encode_chunk(Chunk(label, kept.transitions, kept.log_prob)))
