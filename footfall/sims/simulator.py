"""One env, with the rules for an episode's rewards, falls, successes and faults."""

import math
import traceback
from collections.abc import Mapping
from typing import Any
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from footfall.core.env_config import EnvConfig
from footfall.core.records import MAX_REWARD
from footfall.core.reports import first_changed
from footfall.core.scores import Episode
from footfall.core.spaces import Floats, Spaces
from footfall.sims import mujoco_warnings
from footfall.sims.factory import Env, as_number, make_lazily
from footfall.sims.info_numbers import Tally
from footfall.sims.multitask import multitask_in
from footfall.sims.shelf import building
from footfall.sims.sources import body_sources, task_bodies
from footfall.sims.task_sets import Turn, task_envs, task_set

_verified: WeakSet[Env] = WeakSet()  # tasks' envs whose body files were as they should be


class BadOutputError(Exception):
    """The simulator returned, but what it gave cannot be learned from."""


class EnvChangedError(Exception):
    """No fault of an episode: no later one could be trusted either."""


class Simulator:
    """`reset` and `step` raise on a fault; `abandon` then ends the episode."""

    def __init__(
        self, config: EnvConfig, spaces: Spaces, sources: Mapping[str, str] | None = None
    ) -> None:
        """Each build's body files must be as in `sources`, and as in the builds before it."""
        self._sources = dict(sources or {})
        self._config = config
        self._spaces = spaces
        self._tasks = task_set(config)
        self._task_envs = task_envs(config) if self._tasks else ()
        self._turn: Turn | None = None
        self._revisit = 0.0
        self._tally = Tally({})
        self.env: Env | None = None
        self.running = False

    def build(self) -> Env:
        if self.env is None:
            with building:
                mujoco_warnings.listen()
                self.env = self._make()
            self._verify(body_sources(self._config, self.env))
            self._multitask = multitask_in(self.env)
            mujoco_warnings.listen()  # again, in case the env's library took them over
        return self.env

    def restage(self, config: EnvConfig, revisit: float = 0.0) -> None:
        """Drops its episode. Later ones start as in `config`, or by chance `revisit` after that."""
        assert config.build == self._config.build
        self._config, self._revisit, self.running = config, revisit, False

    def reset(self, seed: int) -> Floats:
        self._seed, self._length = seed, 0
        self._shaping_reward = self._env_reward = 0.0
        self._tally = Tally(self._config.info)
        self._fell: bool | None = None
        self._success: bool | None = None
        self._turn = self._tasks.at(seed)[0] if self._tasks else None  # even if the build fails
        env = self.build()
        if tracking := self._config.tracking:
            env.get_wrapper_attr("start_at")(tracking.reset_step, self._revisit)
        observation, _ = env.reset(seed=seed)
        self._adopt(env)
        if self._own_reward:
            self._own_reward()  # of steps that a wrapper took to reset
        self._fell = False if self._termination_is_fall else None
        self.running = True
        return self._checked(observation)

    def step(self, action: NDArray[Any]) -> tuple[Floats, float, bool]:
        """The next observation, the reward to train on, and whether the episode terminated."""
        observation, reward, terminated, truncated, info = self.build().step(action)
        flat = self._checked(observation)
        env_reward = self._own_reward() if self._own_reward else as_number(reward)
        shaping_reward = as_number(info.get("shaping_reward", reward))
        if not (abs(env_reward) < MAX_REWARD and abs(shaping_reward) < MAX_REWARD):
            raise BadOutputError(f"its reward is {env_reward} (shaping reward: {shaping_reward})")
        self._tally.add(info)
        self._length += 1
        self._env_reward += env_reward
        self._shaping_reward += shaping_reward
        if "fell" in info:
            self._fell = self._fell or bool(info["fell"])
        elif terminated and self._termination_is_fall:
            self._fell = True
        if (success := info.get("success", info.get("is_success"))) is not None:
            self._success = self._success or bool(success)
        self.running = not (terminated or truncated)
        return flat, shaping_reward, bool(terminated)

    def episode(self, fault: str | None = None) -> Episode:
        return Episode(
            self._seed,
            self._shaping_reward,
            self._env_reward,
            self._length,
            self._fell,
            self._success,
            fault,
            self._turn.name if self._turn else None,
            bool(self._turn and self._turn.held_out),
            self._tally.result(),
        )

    def abandon(self, error: Exception) -> Episode:
        """End the episode as a fault. The env may be broken, so the next episode gets a new one."""
        self.close()
        if isinstance(error, EnvChangedError):
            raise error
        mujoco_warnings.take_instability()
        if isinstance(error, BadOutputError):
            return self.episode(f"{self._config.id}: {error}")
        trace = "".join(traceback.format_exception(error)).rstrip()
        return self.episode(f"{self._config.id} raised {error!r}\n{trace}")

    def close(self) -> None:
        env, self.env, self.running = self.env, None, False
        try:
            if env is not None:
                env.close()  # type: ignore[no-untyped-call]
        except Exception:
            traceback.print_exc()

    def _make(self) -> Env:
        return make_lazily(self._config, share=True)

    def _adopt(self, env: Env) -> None:
        """Learns the rules of the env that a reset has put to use, which may be new."""
        if multitask := self._multitask:
            self._turn, own = multitask.turn, multitask.env
            if self._task_envs and own not in _verified:
                task = multitask.turn.task
                self._verify(task_bodies(multitask.task_names[task], self._task_envs[task], own))
                _verified.add(own)
                mujoco_warnings.listen()
        wrapped = self._config.wrappers
        self._own_reward = env.get_wrapper_attr("take_own_reward") if wrapped else None
        # Gymnasium's locomotion tasks terminate only when unhealthy.
        self._termination_is_fall = self._config.termination_is_fall or bool(
            getattr(env.unwrapped, "_terminate_when_unhealthy", False)
        )

    def _verify(self, bodies: Mapping[str, str]) -> None:
        if name := first_changed(self._sources, bodies):
            self.close()
            raise EnvChangedError(f"{name} has changed since the run began")
        self._sources |= bodies

    def _checked(self, observation: Any) -> Floats:
        if warning := mujoco_warnings.take_instability():
            raise BadOutputError(f"MuJoCo warned: {warning}")
        flat = self._spaces.flatten(observation)
        if not math.isfinite(flat.dot(flat)):  # the quickest test; it also refuses sizes over 1e19
            field = max(
                self._spaces.fields,
                key=lambda f: np.nan_to_num(np.abs(f.read(observation) * 1.0).max(), nan=np.inf),
            )
            raise BadOutputError(f"{field.name} is not finite")
        return flat
