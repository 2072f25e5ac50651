"""A simulator that plays by a rollout's rules, and shows each step to its watchers."""

from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from footfall.actors.watchers import (
    AgreementWatcher,
    Moment,
    PredictionWatcher,
    TrajectoryWatcher,
    Watcher,
)
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.rollouts import Pixels, Played, Rollout
from footfall.core.spaces import Floats, Spaces
from footfall.sims import states
from footfall.sims.factory import Env, make
from footfall.sims.rendering import Camera, choose_opengl
from footfall.sims.simulator import Simulator


class _Witness(gym.Wrapper[Any, Any, Any, Any]):
    """Keeps what the env last gave, for a simulator hands on only a part of it."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self.observation, info = self.env.reset(seed=seed, options=options)
        return self.observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        self.observation, self.truncated = result[0], result[3]
        return result


class WatchedSimulator(Simulator):
    def __init__(
        self,
        config: EnvConfig,
        spaces: Spaces,
        rollout: Rollout,
        sources: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(config, spaces, sources)
        self.rollout = rollout
        self.start: states.State | None = None  # restored after each reset, where it fits
        self.camera: Camera | None = None
        self._watchers: list[Watcher] = []

    def reset(self, seed: int) -> Floats:
        self._terminated_at: int | None = None
        self._seen = 0
        flat = super().reset(seed)
        observation = self._witness.observation
        if self.start is not None:
            with suppress(InputError):
                states.restore(self._witness, self.start)
        self.moment = Moment(self._kept(observation), flat)
        for watcher in self._watchers:
            watcher.begin(seed, self.moment)
        return flat

    def step(self, action: Any) -> tuple[Floats, float, bool]:
        taken, before = np.array(action)[()], self._env_reward  # an env may write in its action
        flat, shaping_reward, terminated = super().step(action)
        if terminated:
            self._terminated_at = self._terminated_at or self._length
            # An OpenSim env calls a fall in its last frame no truncation.
            over = self._witness.truncated or getattr(self._witness.unwrapped, "out_of_time", False)
            self.running = self.rollout.past_termination and not over
        self.running &= self._goes_on()
        rewards = self._env_reward - before, shaping_reward
        observation = self._kept(self._witness.observation)
        self.moment = Moment(observation, flat, taken, *rewards, terminated, not self.running)
        for watcher in self._watchers:
            watcher.see(self.moment)
        self._seen += 1
        return flat, shaping_reward, terminated

    def episode(self, fault: str | None = None) -> Played:
        notes: dict[str, Any] = {"terminated_at": self._terminated_at}
        for watcher in self._watchers if self._seen else ():
            notes |= watcher.notes()
        return Played(**vars(super().episode(fault)) | notes)

    def shoot(self) -> Pixels:
        assert self.camera is not None
        return self.camera.shoot()

    def close(self) -> None:
        camera, self.camera = self.camera, None
        if camera:
            with suppress(Exception):  # it may be what has failed
                camera.close()
        super().close()

    def _goes_on(self) -> bool:
        return True

    def _kept(self, observation: Any) -> Any:
        """An env may give the same array at each step."""
        return deepcopy(observation) if self.rollout.reward_predictor else observation

    def _unwatched(self, **options: Any) -> Env:
        return make(self._config, **options) if options else super()._make()

    def _make(self) -> Env:
        rollout = self.rollout
        if rollout.speed:
            choose_opengl()
            env = self._unwatched(render_mode="rgb_array")
            self.camera = Camera(env, plain=not self._spaces.images)
        else:
            env = self._unwatched()
        self._witness = _Witness(env)
        self._watchers = []
        if rollout.teacher:
            within = rollout.agree_within
            self._watchers.append(AgreementWatcher(rollout.teacher, within, env, self._spaces))
        if rollout.reward_predictor:
            self._watchers.append(PredictionWatcher(rollout.reward_predictor))
        if rollout.keep:
            self._watchers.append(TrajectoryWatcher(env, self._spaces))
        return self._witness
