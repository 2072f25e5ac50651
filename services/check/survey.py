"""Steps an env at random, as an actor would, and keeps running figures of what comes out."""

import time
from array import array
from collections.abc import Callable
from contextlib import closing
from math import inf
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from footfall.actors.stepping import Stepper, random_actions, training_seeds
from footfall.core.env_config import EnvConfig
from footfall.core.machine import held_bytes
from footfall.core.records import Transitions
from footfall.core.scores import Episode
from footfall.core.spaces import Spaces
from footfall.services.check.results import Scale

LEAST_STEPS = 3  # however slow they are
MOST_FAULTS = 5  # each builds a new env
KEPT_STEPS = 64  # for a learner to be timed on


class Moments:
    """The range and the spread of each column, by Welford's method."""

    def __init__(self, size: int) -> None:
        self.count = 0
        self.least, self.most = np.full(size, inf), np.full(size, -inf)
        self._mean, self._squares = np.zeros((2, size))

    def add(self, row: NDArray[Any] | float) -> None:
        self.count += 1
        np.minimum(self.least, row, out=self.least)
        np.maximum(self.most, row, out=self.most)
        change = row - self._mean
        self._mean += change / self.count
        self._squares += change * (row - self._mean)

    def scale(self, name: str, columns: slice = slice(None)) -> Scale:
        least, most = self.least[columns], self.most[columns]
        stds = np.sqrt(self._squares[columns] / self.count)[least < most].tolist()
        extremes = float(least.min()), float(most.max()), min(stds, default=0), max(stds, default=0)
        return Scale(name, len(least), *extremes, constant=len(least) - len(stds))


class Survey:
    def __init__(self, env: EnvConfig, spaces: Spaces) -> None:
        self.env, self.spaces = env, spaces
        self.observations = Moments(spaces.observation_size)
        self.actions, self.rewards = Moments(spaces.action_size), Moments(1)
        self.terminated: list[Episode] = []
        self.truncated: list[Episode] = []
        self.faults: list[Episode] = []
        self.seconds = array("d")  # of each step, with any reset before it
        self.kept: list[Transitions] = []
        self.held: list[int] = []  # this process's bytes, after each third of the way

    def run(self, seed: int, steps: int, seconds: float, alive: Callable[[], None]) -> None:
        """Until it has taken `steps` or `seconds`, or has met enough faults."""
        rng = np.random.default_rng(seed)
        decide, seeds = random_actions(self.spaces, rng), training_seeds(self.env, rng)
        with closing(Stepper(self.env, self.spaces, 1)) as stepper:
            stepper.simulators[0].build()
            began, share, taken = time.perf_counter(), 0.0, 0
            while (share < 1 or taken < min(steps, LEAST_STEPS)) and len(self.faults) < MOST_FAULTS:
                alive()
                started = time.perf_counter()
                step, ended = stepper.step(decide, seeds)
                now, taken = time.perf_counter(), taken + 1
                if len(step):
                    self.seconds.append(now - started)
                    self._add(step, ended)
                else:
                    self.faults += ended
                share = max(taken / steps, (now - began) / seconds)
                if 3 * share >= len(self.held) + 1:
                    self.held.append(held_bytes(psutil.Process()))

    @property
    def episodes(self) -> list[Episode]:
        return self.terminated + self.truncated

    @property
    def columns(self) -> list[slice]:
        """Where a flat observation has each field."""
        stops = np.cumsum([0, *(field.size for field in self.spaces.fields)]).tolist()
        return list(map(slice, stops, stops[1:]))

    def scales(self) -> tuple[Scale, ...]:
        fields = zip(self.spaces.fields, self.columns, strict=True)
        scales = [self.observations.scale(field.name, at) for field, at in fields if field.size]
        scales += [self.actions.scale("action"), self.rewards.scale("reward")]
        if episodes := self.episodes:
            whole = Moments(2)
            for episode in episodes:
                whole.add(np.array([episode.shaping_reward, episode.length]))
            scales += [whole.scale("return", slice(1)), whole.scale("length", slice(1, 2))]
        return tuple(scales)

    def _add(self, step: Transitions, ended: list[Episode]) -> None:
        if not self.observations.count:
            self.observations.add(step.observation[0])
        self.observations.add(step.next_observation[0])
        self.actions.add(self.spaces.to_env(step.action).ravel())
        self.rewards.add(step.reward[0])
        (self.terminated if step.terminated[0] else self.truncated).extend(ended)
        if len(self.kept) < KEPT_STEPS:
            self.kept.append(step)
