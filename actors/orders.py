"""What a pool is asked for: the jobs that are left, and the results so far."""

from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from queue import Full, Queue

from footfall.actors.player import Jobs
from footfall.core.batches import Batch, Prediction
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError, RunError
from footfall.core.rollouts import Frame, Rollout
from footfall.core.scores import Episode
from footfall.sims.task_sets import task_set


@dataclass
class Order(ABC):
    """Jobs by their numbers, each of which is handed out until it has a result."""

    env: EnvConfig
    fresh: deque[int]
    suspects: deque[int] = field(default_factory=deque)  # their worker was lost; each runs alone
    losses: Counter[int] = field(default_factory=Counter)
    cancelled: bool = False

    def __post_init__(self) -> None:
        self.size = len(self.fresh)

    @abstractmethod
    def missing(self, seeds: Sequence[int]) -> list[int]: ...

    @abstractmethod
    def fail(self, seed: int, fault: str) -> None: ...


@dataclass(kw_only=True)
class BatchOrder(Order):
    parts: list[Batch]
    results: dict[int, Prediction | InputError | str] = field(default_factory=dict)  # str: a fault

    def missing(self, seeds: Sequence[int]) -> list[int]:
        return [part for part in seeds if part not in self.results]

    def fail(self, seed: int, fault: str) -> None:
        self.results[seed] = fault

    def joined(self) -> Prediction:
        results = [self.results[part] for part in range(self.size)]
        if form := next((each for each in results if isinstance(each, Prediction)), None):
            return Prediction.joined(
                [
                    each if isinstance(each, Prediction) else form.lost(len(part), str(each))
                    for part, each in zip(self.parts, results, strict=True)
                ]
            )
        raise RunError(results[0])


@dataclass(kw_only=True)
class EpisodeOrder(Order):
    model: bytes
    rollout: Rollout | None = None
    results: dict[int, Episode] = field(default_factory=dict)
    frames: Queue[list[Frame]] = field(default_factory=lambda: Queue(2))
    shown: dict[int, int] = field(default_factory=dict)  # by seed: the step of its latest frame

    def jobs(self, seeds: tuple[int, ...]) -> Jobs:
        rollout = self.rollout
        if rollout and rollout.scripts:
            rollout = replace(rollout, scripts={seed: rollout.scripts[seed] for seed in seeds})
        return Jobs(self.model, self.env, seeds, rollout)

    def episodes_of(self, seeds: Sequence[int]) -> list[int]:
        span = self.rollout.trial_episodes if self.rollout else 1
        return [seed + index for seed in seeds for index in range(span)]

    def missing(self, seeds: Sequence[int]) -> list[int]:
        return [seed for seed in self.episodes_of(seeds) if seed not in self.results]

    def fail(self, seed: int, fault: str) -> None:
        """Ends the episodes of a job that have no result."""
        episode = Episode(seed, fault=fault)
        if tasks := task_set(self.env):
            turn, _ = tasks.at(self.rollout.reset_seed(seed) if self.rollout else seed)
            episode = replace(episode, task=turn.name, held_out=turn.held_out)
        self.results |= {each: replace(episode, seed=each) for each in self.missing([seed])}

    def finished(self, seeds: Sequence[int]) -> list[Episode]:
        return [self.results[seed] for seed in takewhile(self.results.__contains__, seeds)]

    def show(self, frames: list[Frame]) -> None:
        """Skips those that were sent before a worker was lost."""
        new = [frame for frame in frames if frame.step > self.shown.get(frame.seed, -1)]
        self.shown |= {frame.seed: frame.step for frame in new}
        while new and not self.cancelled:
            with suppress(Full):
                return self.frames.put(new, timeout=0.02)
        return None
