"""Keeps the idle envs of a set of tasks, so that many simulators need few envs of each task."""

import threading
from collections.abc import Callable, Hashable, Mapping
from typing import Any
from weakref import WeakValueDictionary

import gymnasium as gym

Env = gym.Env[Any, Any]

# Idle envs for each user, beyond one for each task. With none, a fifth of randomly sampled episodes
# would wait for a build, which in Meta-World takes longer than the episode.
SPARES = 2

building = threading.RLock()  # constructors and imports are seldom safe on threads


class Shelf:
    """Builds an env when none of its task is idle. Each of its users holds one env at a time."""

    def __init__(
        self, build: Callable[[int], Env], tasks: int, ready: Mapping[int, Env] | None = None
    ) -> None:
        """`ready` has the envs of tasks that cannot be built again. They are for one user."""
        self._build = build
        self._ready = ready = ready or {}
        self._idle = [[ready[task]] if task in ready else [] for task in range(tasks)]
        self._users = 0

    def join(self) -> None:
        self._users += 1

    def leave(self) -> None:
        self._users -= 1
        for envs in () if self._users else self._idle:
            while envs:
                envs.pop().close()  # type: ignore[no-untyped-call]

    def take(self, task: int) -> Env:
        if self._idle[task]:
            return self._idle[task].pop()
        with building:
            return self._build(task)

    def put(self, task: int, env: Env) -> None:
        self._idle[task].append(env)
        if sum(map(len, self._idle)) > len(self._idle) + SPARES * self._users:
            max(self._idle, key=len).pop(0).close()  # type: ignore[no-untyped-call]

    def discard(self, task: int, env: Env) -> None:
        """Gives back an env that may not be needed again."""
        if task in self._ready:
            self.put(task, env)
        else:
            env.close()  # type: ignore[no-untyped-call]


_shared: WeakValueDictionary[Hashable, Shelf] = WeakValueDictionary()


def shared(shelf: Shelf, key: str) -> Shelf:
    """The shelf that this thread has for the same key, if any. An env may be tied to its thread."""
    return _shared.setdefault((key, threading.get_ident()), shelf)
