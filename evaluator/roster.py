"""Which task each seed plays, and so which seeds cover the tasks of an env."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil

from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.evaluation_config import EvaluationConfig
from footfall.core.scores import Scores, TaskScores

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Roster:
    """A reset's seed picks task `seed % size`. So any `size` consecutive seeds make a round."""

    tasks: tuple[tuple[str, bool], ...] = ()  # each one's name, and whether it is held out

    @classmethod
    def of(cls, env: EnvConfig) -> "Roster":
        from footfall.sims.task_sets import task_set  # which loads Gymnasium

        tasks = task_set(env)
        return cls(tuple((turn.name, turn.held_out) for turn in tasks.turns) if tasks else ())

    def require_trained(self) -> None:
        if self.tasks and all(held_out for _, held_out in self.tasks):
            raise InputError(
                f"{self.tasks[0][0]!r} is held out, so its scores cannot choose a zoo's models"
            )

    @property
    def size(self) -> int:
        return len(self.tasks) or 1

    @cached_property
    def trained(self) -> int:
        """The episodes of a round that may choose a model."""
        return len(self.counted(range(self.size))) or 1

    def fixed_seeds(self, settings: EvaluationConfig, *, every_task: bool = True) -> range:
        count = settings.episode_count(self.size)
        return range(settings.seed, settings.seed + max(count, self.size * every_task))

    def announce(self, settings: EvaluationConfig, seeds: range) -> None:
        if (asked := settings.episode_count(self.size)) < len(seeds):
            log.info("playing %d episodes, not %d, so that each task has one", len(seeds), asked)

    def rounds(self, episodes: float) -> int:
        """How many it takes to play that many episodes that count."""
        return ceil(episodes / self.trained)

    def counted(self, seeds: Sequence[int]) -> Sequence[int]:
        """Without those that are held out."""
        return [s for s in seeds if not self.tasks[s % self.size][1]] if self.tasks else seeds

    def with_missed(self, scores: Scores) -> Scores:
        """The scores, with a row of no episodes for each task that they lack."""
        played = {(task.name, task.held_out) for task in scores.tasks}
        missed = [
            TaskScores(name=name, held_out=held_out, episodes=0, success_rate=None, env_reward=None)
            for name, held_out in set(self.tasks) - played
        ]
        tasks = sorted([*scores.tasks, *missed], key=lambda task: (task.held_out, task.name))
        return replace(scores, tasks=tuple(tasks))


ONE_TASK = Roster()
