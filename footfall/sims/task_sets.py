"""Which tasks a multi-task env has, and which of them a seed picks. Nothing here builds an env."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from footfall.core.env_config import TASK_LIST, EnvConfig, OneHot, TaskConfig
from footfall.core.errors import InputError, nearest
from footfall.sims.families import family_of
from footfall.sims.registry import FOUR_GOALS, POINT_GOAL

MOST_SEED = 2**31  # small enough for every library that an env may seed


@dataclass(frozen=True)
class Suite:
    """A list of tasks that has an id, with its own defaults for the settings of the same names."""

    tasks: tuple[TaskConfig, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)
    one_hot: OneHot = "add"
    goals: int | None = None
    held_out_goals: int | None = None
    takes_one: bool = False  # it is only the task that `env.task` names


_POINTS = {"east": [1, 0], "north": [0, 1], "west": [-1, 0], "south": [0, -1]}
_SUITES = {
    FOUR_GOALS: Suite(
        tuple(TaskConfig(POINT_GOAL, name, {"goal": goal}) for name, goal in _POINTS.items())
    )
}


@dataclass(frozen=True)
class Turn:
    """What a seed can pick: a task, or a task with goals that training never sees."""

    task: int
    name: str
    held_out: bool
    goals: range | None  # the seeds that its env is reset with; none: any


@dataclass(frozen=True)
class TaskSet:
    tasks: tuple[TaskConfig, ...]  # all have names, and the held-out ones come last
    kwargs: dict[str, Any]  # for each, under its own
    one_hot: OneHot
    round_robin: bool
    goals: int | None
    held_out_goals: int | None
    chosen: str | None = None

    @cached_property
    def trained(self) -> tuple[str, ...]:
        """The names that have a place in the one-hot."""
        return tuple(task.name for task in self.tasks if not task.held_out)

    @cached_property
    def turns(self) -> tuple[Turn, ...]:
        known, new = self.goals or 0, self.held_out_goals
        played = [each for each in enumerate(self.tasks) if self.chosen in (None, each[1].name)]
        turns = [Turn(i, task.name, task.held_out, range(known) or None) for i, task in played]
        return tuple(turns) + tuple(
            Turn(turn.task, f"{turn.name} (new goals)", True, range(known, known + new))
            for turn in turns
            if new and not turn.held_out
        )

    def choose(self, task: str | int | None) -> "TaskSet":
        """The set in which every seed picks this task, by its name or its number; none: all."""
        names = [each.name for each in self.tasks]
        if task is None or task in names:
            return replace(self, chosen=task and str(task))
        if str(task).isdecimal() and int(task) < len(names):
            return replace(self, chosen=names[int(task)])
        raise InputError(f"there is no task {task!r}{nearest(str(task), names)}")

    def at(self, seed: int) -> tuple[Turn, int]:
        """The seed's turn, and the seed for that task's env."""
        lap, place = divmod(seed, len(self.turns))
        turn = self.turns[place]
        return turn, turn.goals[lap % len(turn.goals)] if turn.goals else seed

    def training_seeds(
        self, rng: np.random.Generator, weights: Mapping[str, float] | None = None, after: int = -1
    ) -> Iterator[int]:
        """Random seeds that pick no held-out task, unless it was chosen by hand.

        `weights` may change meanwhile, and lack tasks, which then weigh 1. A round robin goes on
        from the turn `after`.
        """
        turns = self.turns
        names = [turn.name for turn in turns if not turn.held_out] or [turns[0].name]
        while True:
            if self.round_robin:
                after = (after + 1) % len(names)
            else:
                shares = np.array([(weights or {}).get(name, 1.0) for name in names])
                after = int(rng.choice(len(names), p=shares / shares.sum()))
            yield int(rng.integers(MOST_SEED // len(turns))) * len(turns) + after


def suite_of(env_id: str) -> Suite | None:
    name, family = env_id.rpartition(":")[2], family_of(env_id)
    suites: Mapping[str, Suite] = family.load().SUITES if family and family.has_suites else _SUITES
    return suites.get(name)


def task_set(config: EnvConfig) -> TaskSet | None:
    """None for the config of a single env."""
    suite = Suite(config.tasks) if config.tasks else suite_of(config.id)
    if suite is None:
        if config.id.endswith(TASK_LIST):
            raise InputError(f"{TASK_LIST} needs a list of envs in env.tasks")
        for key in ("task", "task_sampling", "one_hot", "goals", "held_out_goals"):
            if getattr(config, key) is not None:
                raise InputError(f"env.{key} is for a set of tasks, and {config.id} is one env")
        return None
    goals = suite.goals if config.goals is None else config.goals
    new = suite.held_out_goals if config.held_out_goals is None else config.held_out_goals
    if config.held_out_goals and not goals:
        raise InputError("env.held_out_goals needs env.goals: else training may see any goal")
    tasks = TaskSet(
        tuple(sorted(_named(suite.tasks), key=lambda task: task.held_out)),
        suite.kwargs | config.kwargs,
        config.one_hot or suite.one_hot,
        config.task_sampling in (None, "round_robin"),
        goals,
        new if goals else None,
    ).choose(config.task)
    if not tasks.trained:
        raise InputError("every task in env.tasks is held out, so none is left to train on")
    if suite.takes_one:
        if tasks.chosen is None:
            raise InputError(f"{config.id} is one task: add --set env.task={tasks.trained[0]}")
        return replace(tasks, tasks=(tasks.tasks[tasks.turns[0].task],))
    return tasks


def require_trainable(envs: Iterable[EnvConfig]) -> None:
    for tasks in filter(None, map(task_set, envs)):
        if tasks.turns[0].held_out:
            raise InputError(f"{tasks.chosen} is held out, so env.task cannot train on it")


def task_envs(config: EnvConfig) -> tuple[EnvConfig, ...]:
    """Each task's own env; the config itself if it is one."""
    if (tasks := task_set(config)) is None:
        return (config,)
    return tuple(
        EnvConfig(
            task.id,
            tasks.kwargs | task.kwargs,
            config.observation_keys,
            config.wrappers,
            time_limit=config.time_limit,
            physics=config.physics,
        )
        for task in tasks.tasks
    )


def _named(tasks: Sequence[TaskConfig]) -> list[TaskConfig]:
    names = [task.name or task.id.rpartition(":")[2].rpartition("/")[2] for task in tasks]
    counts = Counter(names)
    names = [
        name if task.name or counts[name] == 1 else f"{name}-{index}"
        for index, (name, task) in enumerate(zip(names, tasks, strict=True))
    ]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} tasks have the name {name!r}")
    return [replace(task, name=name) for name, task in zip(names, tasks, strict=True)]
