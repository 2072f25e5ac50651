"""A pool of one worker, which plays on the caller's own thread."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import batched

from footfall.actors.orders import EpisodeOrder
from footfall.actors.worker import Worker
from footfall.core.env_config import EnvConfig
from footfall.core.rollouts import Frame, Played, Rollout
from footfall.core.scores import Episode


class OwnPool:
    """`run`, `roll_out` and `sources` are as in `Pool`."""

    size = 1
    restarts = 0

    def __init__(self, worker: Worker, width: int, between_shifts: Callable[[], None]) -> None:
        """`width` episodes run side by side."""
        self.busy_seconds = 0.0
        self.steps = 0
        self._worker = worker
        self._width = width
        self._between_shifts = between_shifts
        self._sources: dict[str, dict[str, str]] = {}  # for each env

    def run(
        self, model: bytes, env: EnvConfig, seeds: Sequence[int], cancel: Callable[[], bool]
    ) -> list[Episode]:
        order = EpisodeOrder(env, deque(seeds), model=model)
        deque(self._play(order, cancel), 0)
        return order.finished(seeds)

    def roll_out(
        self,
        model: bytes,
        env: EnvConfig,
        seeds: Sequence[int],
        rollout: Rollout,
        cancel: Callable[[], bool],
        screen: Callable[[Iterator[Frame]], object],
    ) -> list[Played]:
        order = EpisodeOrder(env, deque(seeds), model=model, rollout=rollout)
        screen(self._play(order, cancel))
        return [e for e in order.finished(order.episodes_of(seeds)) if isinstance(e, Played)]

    def sources(self, env: EnvConfig) -> dict[str, str]:
        return self._sources.get(repr(env.build), {})

    def _play(self, order: EpisodeOrder, cancel: Callable[[], bool]) -> Iterator[Frame]:
        if (name := repr(order.env.build)) not in self._sources:
            self._sources[name] = self._worker.describe([order.env.build]).sources
        for seeds in batched(order.fresh, self._width, strict=False):
            jobs = [order.jobs(seeds)]
            while order.missing(seeds):
                self._between_shifts()
                if cancel():
                    return
                shift = self._worker.run(jobs.pop() if jobs else None)
                self.busy_seconds += shift.stepping_seconds
                self.steps += shift.steps
                order.results.update({episode.seed: episode for episode in shift.episodes})
                yield from shift.frames
