"""Plays a rollout's jobs: drawn or saved actions, trials, a replay beside them, and the film."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from footfall.actors.player import JOB_WIDTH, Jobs, Player
from footfall.actors.shift import Shift
from footfall.actors.twin import Twin
from footfall.actors.watched import WatchedSimulator
from footfall.actors.watchers import WatcherError
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.latents import latent_noise
from footfall.core.rollouts import Frame, Pixels, Played, Rollout, Trajectory
from footfall.core.spaces import Floats, Spaces
from footfall.sims.families import family_of, seed_is_task
from footfall.sims.rendering import pace, side_by_side
from footfall.sims.tracking.film import ReferenceFilm
from footfall.sims.tracking.stand_in import make_replay

if TYPE_CHECKING:
    from footfall.core.policy import Policy

_NOISE = 1  # keeps the actions' random numbers apart from the env's, which has the same seed


class RolloutSimulator(WatchedSimulator):
    """`reset` takes an episode's own seed, which draws its actions and names its result."""

    def __init__(
        self, config: EnvConfig, spaces: Spaces, rollout: Rollout, sources: Mapping[str, str]
    ) -> None:
        super().__init__(config, spaces, rollout, sources)
        self.task_seeds: Mapping[int, int] = {}  # for the episodes whose reset gets another seed
        self.scripts: Mapping[int, Trajectory] = {}
        self.name, self.rng = 0, np.random.default_rng(0)
        self.frames: list[Frame] = []
        self._twin: Twin | None = None
        self._reference: ReferenceFilm | None = None

    def reset(self, seed: int) -> Floats:
        self.name, self.rng = seed, np.random.default_rng([seed, _NOISE])
        self._script = script = self.scripts.get(seed)
        self.start = None if script is None or script.states is None else script.states[0]
        task_seed = self.task_seeds.get(seed, seed)
        flat = super().reset(task_seed)
        if self.rollout.replay:
            self._twin = self._twin or Twin(self, self._config, self._spaces, self._sources)
            self._twin.begin(task_seed)
        self._film()
        return flat

    def step(self, action: Any) -> tuple[Floats, float, bool]:
        if self._script:
            action = self._spaces.action_at(self._script.actions[[self._length]], 0)
        result = super().step(action)
        if self._twin:
            self._twin.follow(self._spaces.action_at(np.array([self.moment.action]), 0))
        self._film()
        return result

    def episode(self, fault: str | None = None) -> Played:
        replay = self._twin.replay() if self._twin and not fault else None
        return replace(super().episode(fault), seed=self.name, replay=replay)

    def close(self) -> None:
        if twin := self._twin:
            self._twin = None
            twin.close()
        if reference := self._reference:
            self._reference = None
            with suppress(Exception):  # it may be what has failed
                reference.close()
        super().close()

    def _goes_on(self) -> bool:
        return self._script is None or self._length < len(self._script.actions)

    def _film(self) -> None:
        if not (self.camera and self.rollout.speed):
            return
        stride, fps = pace(self.camera.step_rate, self.rollout.speed)
        if self._length % stride == 0 or not self.running:
            self.frames.append(Frame(self.name, self._length, self._picture(), fps))

    def _picture(self) -> Pixels:
        pixels = self.shoot()
        views = [(pixels, f"original: step {self._length}")]
        if self._config.tracking:
            plain = not self._spaces.images
            self._reference = self._reference or ReferenceFilm(self._config, plain=plain)
            views = self._reference.views(self.build(), pixels)
        if self._twin:
            views.append(self._twin.view())
        return side_by_side(*views) if views[1:] else pixels


class RolloutPlayer(Player):
    def __init__(
        self, env: EnvConfig, spaces: Spaces, rollout: Rollout | None, sources: Mapping[str, str]
    ) -> None:
        assert rollout is not None
        self._rollout = rollout
        # A film and a trial need their episodes in order, and a replay takes two envs.
        alone = rollout.speed or rollout.trial_episodes > 1 or rollout.replay
        super().__init__(env, spaces, rollout, sources, 1 if alone else JOB_WIDTH)
        slots = range(len(self.stepper.simulators))
        self._simulators = [RolloutSimulator(env, spaces, rollout, sources) for _ in slots]
        self.stepper.simulators[:] = self._simulators

    def accept(self, jobs: Jobs, policy: Policy) -> None:
        assert jobs.rollout is not None
        span = self._rollout.trial_episodes
        resets = {
            first + index: jobs.rollout.reset_seed(first)
            for first in jobs.seeds
            for index in range(span)
        }
        if self._rollout.latent is not None:
            policy = policy.at(self._rollout.latent)
        super().accept(replace(jobs, seeds=tuple(resets)), policy)
        self._last_of_trials = {first + span - 1 for first in jobs.seeds if span > 1}
        self._scripted = bool(jobs.rollout.scripts)
        # Outside the families nothing tells whether the seed picks a goal, as Reacher's does.
        one_seed = seed_is_task(jobs.env) or not family_of(jobs.env.id)
        for simulator in self._simulators:
            simulator.task_seeds = resets if one_seed or self._scripted else {}
            simulator.scripts = jobs.rollout.scripts

    def step(self, shift: Shift) -> None:
        known = len(shift.episodes)
        super().step(shift)
        simulator = self._simulators[0]
        shift.frames += simulator.frames
        simulator.frames.clear()
        if any(episode.seed in self._last_of_trials for episode in shift.episodes[known:]):
            simulator.close()  # what an env or a wrapper remembers ends with the trial

    def _decide(self, observations: Floats) -> Floats:
        if self._scripted:  # each simulator takes its own
            return np.zeros((len(observations), self.stepper.spaces.action_size), np.float32)
        if self._rollout.stochastic:
            rngs = [each.rng for each in self._simulators]
            return self._policy.sample(observations, rngs, self._latent_noise())
        return super()._decide(observations)

    def _latent_noise(self) -> Floats | None:
        seeds = np.array([each.name for each in self._simulators])
        return latent_noise(self._policy.config, "rollout", seeds)


def rehearse(env: EnvConfig, spaces: Spaces, rollout: Rollout) -> None:
    """Refuses a film, a teacher, a predictor or a replay that cannot work, in this process."""
    for config in filter(None, (env, rollout.replay) if rollout.speed else ()):
        _check_it_draws(config, env)
    if not (rollout.teacher or rollout.reward_predictor or rollout.replay):
        return
    with closing(RolloutSimulator(env, spaces, replace(rollout, speed=None), {})) as simulator:
        try:
            simulator.reset(0)
            middle = np.zeros((1, spaces.action_size), np.float32)
            simulator.step(spaces.action_at(spaces.to_env(middle), 0))
        except (InputError, WatcherError) as error:
            raise InputError(str(error)) from error
        except Exception:
            return  # the env's own fault, which a real episode will report


def _check_it_draws(config: EnvConfig, original: EnvConfig) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):  # Gymnasium only warns of an unknown mode
            env = make_replay(config, original, render_mode="rgb_array")
        with closing(env):
            if "rgb_array" not in env.metadata.get("render_modes", ()):
                raise InputError("it has no render mode rgb_array")
    except InputError as error:
        raise InputError(f"{config.id} cannot be filmed: {error}") from error
