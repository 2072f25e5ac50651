"""Plays trials under given physics, in which the policy sees a guide's estimates of it."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from footfall.actors.player import Jobs, Player
from footfall.actors.stepping import random_actions
from footfall.actors.watched import WatchedSimulator
from footfall.core.env_config import EnvConfig
from footfall.core.guidance import Guidance, Guide, Guided, Trial, Values
from footfall.core.rollouts import Rollout
from footfall.core.spaces import Floats, Spaces
from footfall.sims.factory import Env
from footfall.sims.physics.env import KEY, find_physics

if TYPE_CHECKING:
    from footfall.core.policy import Policy

_ACTIONS = 2  # keeps their random numbers apart from the env's, which has the same seed


class _Undrawn(gym.Wrapper[Any, Any, Any, Any]):
    options: dict[str, Any]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        return self.env.reset(seed=seed, options=(options or {}) | self.options)


class GuidedSimulator(WatchedSimulator):
    """`reset` takes the seed that names an episode's result."""

    rollout: Guidance
    trials: Mapping[int, Trial]
    columns: slice | None = None
    _guide: Guide | None = None

    def reset(self, seed: int) -> Floats:
        index = seed % self.rollout.trial_episodes
        trial = self.trials[seed - index]
        self._name, self._told = seed, list[Values]()
        self._seed, self._length, self._shaping_reward, self._env_reward = seed, 0, 0.0, 0.0
        self._fell = self._success = self._terminated_at = None  # in case the build fails
        self._seen = 0
        if index == 0:
            self._guide = deepcopy(trial.guide)
        env = self.build()
        self._undrawn.options = {KEY: trial.truth}
        flat = super().reset(trial.reset_seeds[index])
        rng = np.random.default_rng([trial.reset_seeds[index], _ACTIONS])
        self.act_at_random = random_actions(self._spaces, rng)
        if self._guide:
            self._guide.begin(env)
        self._told.append(self.estimates().mean(0))
        return flat

    def step(self, action: Any) -> tuple[Floats, float, bool]:
        result = super().step(action)
        if self._guide:
            self._guide.see(self.moment.action)
        if self.rollout.change and self._length == self.rollout.change_step:
            self._physics.set_physics(self.rollout.change)
        self._told.append(self.estimates().mean(0))
        return result

    def estimates(self) -> Values:
        parameters = self._physics.parameters
        values = (
            parameters.unscale(self._guide.estimates) if self._guide else [self._physics.values]
        )
        return parameters.scale(values)  # which is always 0 for a parameter without a range

    def episode(self, fault: str | None = None) -> Guided:
        told = np.stack(self._told) if self._told else None
        return Guided(**vars(replace(super().episode(fault), seed=self._name)), told=told)

    def _goes_on(self) -> bool:
        return self._length != self.rollout.most_steps

    def _unwatched(self, **options: Any) -> Env:
        self._undrawn = _Undrawn(env := super()._unwatched(**options))
        physics = find_physics(env)
        assert physics is not None
        self._physics, self.columns = physics, physics.columns(env)
        return self._undrawn


class GuidedPlayer(Player):
    """It has one simulator, for a trial's episodes come in order."""

    def __init__(
        self, env: EnvConfig, spaces: Spaces, rollout: Rollout | None, sources: Mapping[str, str]
    ) -> None:
        assert rollout is not None
        super().__init__(env, spaces, rollout, sources, 1)
        self._simulator = GuidedSimulator(env, spaces, rollout, sources)
        self.stepper.simulators[:] = [self._simulator]

    def accept(self, jobs: Jobs, policy: Policy) -> None:
        assert isinstance(jobs.rollout, Guidance)
        span = jobs.rollout.trial_episodes
        seeds = tuple(first + index for first in jobs.seeds for index in range(span))
        super().accept(replace(jobs, seeds=seeds), policy)
        self._simulator.trials = jobs.rollout.trials

    def _decide(self, observations: Floats) -> Floats:
        simulator = self._simulator
        if simulator.running and simulator.rollout.random_actions:
            return simulator.act_at_random(observations)
        if not simulator.running or simulator.columns is None:
            return super()._decide(observations)
        estimates = simulator.estimates()
        rows = observations.repeat(len(estimates), 0)
        rows[:, simulator.columns] = estimates
        actions = super()._decide(rows)
        if self.stepper.spaces.discrete:  # the mean of two choices is no choice
            return np.sort(actions, 0)[[len(actions) // 2]]
        mean: Floats = actions.mean(0, keepdims=True)
        return mean
