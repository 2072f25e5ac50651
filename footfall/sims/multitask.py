"""One env over many tasks."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self, SupportsFloat

import gymnasium as gym
import numpy as np

from footfall.core.errors import InputError
from footfall.sims import one_hot
from footfall.sims.gym_spaces import plain_spaces
from footfall.sims.shelf import Env, Shelf
from footfall.sims.task_sets import TaskSet


class MultiTask(gym.Wrapper[Any, Any, Any, Any]):
    """Wraps the env of the current task, so `unwrapped` and `render` are that task's.

    A reset's seed picks the task. Without one, the set's sampling does.
    """

    def __init__(self, tasks: TaskSet, shelf: Shelf) -> None:
        self.tasks = tasks
        self.turn = tasks.turns[0]
        super().__init__(shelf.take(self.turn.task))
        self._shelf: Shelf | None = shelf
        shelf.join()
        self._first_name = self.turn.name
        self._first_spaces = plain_spaces(self.env)
        self._checked = {self.turn.task}
        self._rng = np.random.default_rng()
        self._place = -1  # among the turns
        self._own_space = self.env.observation_space
        self.action_space = self.env.action_space
        self._has_one_hot = tasks.one_hot != "add" and self._gives_one_hot()
        self._lay_out()

    @property
    def task_names(self) -> tuple[str, ...]:
        """By `info["task_id"]`."""
        return tuple(task.name for task in self.tasks.tasks)

    def set_task(self, task: str | int | None) -> None:
        """From the next reset on, play only this task. None: all of them again."""
        self.tasks, self._place = self.tasks.choose(task), -1

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is None:
            seed = next(self.tasks.training_seeds(self._rng, after=self._place))
        else:
            self._rng = np.random.default_rng(seed)
        turn, own_seed = self.tasks.at(int(seed))
        self._place = seed % len(self.tasks.turns)
        if turn.task != self.turn.task:
            assert self._shelf, "the env is closed"
            idle, self.env = self.env, self._take(turn.task)
            self._shelf.put(self.turn.task, idle)
        self.turn = turn
        self._one_hot = self._row(turn.task)
        self._label = {"task_name": turn.name, "task_id": turn.task}
        observation, info = self.env.reset(seed=own_seed, options=options)
        return self.layout.observe(observation, self._one_hot), info | self._label

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        observation = self.layout.observe(observation, self._one_hot)
        return observation, reward, terminated, truncated, info | self._label

    def close(self) -> None:
        shelf, self._shelf = self._shelf, None
        if shelf:
            try:
                self.env.close()  # type: ignore[no-untyped-call]
            finally:
                shelf.leave()

    def survey(self) -> Iterator[Env]:
        """Each task's env in turn, once its spaces are known to match the others'.

        At the end, the observation space has bounds that fit them all.
        """
        for task in range(len(self.tasks.tasks)):
            with self._borrowed(task) as env:
                self._own_space = one_hot.widest(self._own_space, env.observation_space)
                yield env
        self._lay_out()

    def surveyed(self) -> Self:
        try:
            deque(self.survey(), maxlen=0)
        except Exception:
            self.close()
            raise
        return self

    @contextmanager
    def _borrowed(self, task: int) -> Iterator[Env]:
        if task == self.turn.task:
            yield self.env
            return
        env = self._take(task)
        try:
            yield env
        finally:
            assert self._shelf
            self._shelf.discard(task, env)

    def _take(self, task: int) -> Env:
        assert self._shelf
        env = self._shelf.take(task)
        if task not in self._checked:
            if difference := self._first_spaces.difference(plain_spaces(env)):
                self._shelf.discard(task, env)
                names = f"{self._first_name} and {self.task_names[task]}"
                raise InputError(f"the tasks {names} must have the same spaces: {difference}")
            self._checked.add(task)
        return env

    def _row(self, task: int) -> Any:
        """All zeros for a held-out task."""
        return (np.arange(len(self.tasks.trained)) == task).astype(np.float32)

    def _gives_one_hot(self) -> bool:
        """Whether each task's own observation ends in its one-hot."""
        count, space = len(self.tasks.trained), self._own_space
        if not (one_hot.is_vector(space) and 1 < count <= space.shape[0]):
            return False
        for task in range(count):
            with self._borrowed(task) as env:
                if not np.array_equal(env.reset(seed=0)[0][-count:], self._row(task)):
                    return False
        return True

    def _lay_out(self) -> None:
        space, count = self._own_space, len(self.tasks.trained)
        if self.tasks.one_hot == "add":
            self.layout = one_hot.added(space, count)
        elif self.tasks.one_hot == "remove" and self._has_one_hot and one_hot.is_vector(space):
            self.layout = one_hot.removed(space, count)
        else:
            self.layout = one_hot.Layout(space, space if self._has_one_hot else None)
        self.observation_space = self.layout.space


def multitask_in(env: object) -> MultiTask | None:
    while isinstance(env, gym.Wrapper) and not isinstance(env, MultiTask):
        env = env.env
    return env if isinstance(env, MultiTask) else None
