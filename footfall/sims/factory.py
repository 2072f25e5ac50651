"""Builds the env that a config describes."""

import importlib
import logging
import sys
import warnings
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from footfall.core.env_config import DEFAULT_TIME_LIMIT, EnvConfig
from footfall.core.errors import InputError, nearest

log = logging.getLogger(__name__)

Env = gym.Env[Any, Any]


def make(config: EnvConfig, **options: Any) -> Env:
    """The env with its time limit, wrappers and shaping; `options` go to `gymnasium.make`."""
    spec = find_spec(config.id)
    limit = spec.max_episode_steps or DEFAULT_TIME_LIMIT
    arguments = {
        "max_episode_steps": limit,
        "disable_env_checker": True,
        **config.kwargs,
        **options,
    }
    if config.time_limit:
        arguments["max_episode_steps"] = config.time_limit
    doing = f"make {config.id}"
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            env = gym.make(spec, **arguments)
        if config.wrappers:
            env = RewardTally(env)
        for wrapper in config.wrappers:
            doing = f"wrap {config.id} in {wrapper.name}"
            env = find_code(wrapper.name)(env, **wrapper.kwargs)
            if isinstance(env, gym.wrappers.NormalizeObservation | gym.wrappers.NormalizeReward):
                raise InputError(
                    f"leave out the wrapper {wrapper.name}: its statistics would differ in each "
                    "simulator and be in no model. The algorithm scales observations and rewards"
                )
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"cannot {doing}: {_in_one_line(error)}") from error
    return Shaping(env, config.shaping) if config.shaping else env


def announce_default_limit(config: EnvConfig) -> None:
    limits = config.time_limit, config.kwargs.get("max_episode_steps")
    if not (any(limits) or find_spec(config.id).max_episode_steps):
        log.info("the env has no time limit: env.time_limit is %d steps", DEFAULT_TIME_LIMIT)


def find_spec(env_id: str) -> gym.envs.registration.EnvSpec:
    module, _, name = env_id.rpartition(":")
    if module:
        _import(module)
    if name not in gym.registry:
        newest_last = sorted(gym.registry.values(), key=lambda spec: spec.version or 0)
        newest = {spec.id.rpartition("-v")[0]: spec.id for spec in newest_last}
        raise InputError(f"unknown env {env_id}{nearest(name, newest.values())}")
    return gym.registry[name]


def find_code(name: str) -> Any:
    """The object that `module:name` means; a bare name is one of Gymnasium's wrappers."""
    module_name, _, attribute = name.rpartition(":")
    module = _import(module_name or "gymnasium.wrappers")
    if not hasattr(module, attribute):
        raise InputError(f"{module.__name__} has no {attribute}{nearest(attribute, dir(module))}")
    return getattr(module, attribute)


def _import(module: str) -> Any:
    if module == "__main__":
        raise InputError("workers cannot import __main__: move that code into a module of its own")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)  # as `python -m` does; an installed command does not
    try:
        return importlib.import_module(module)
    except Exception as error:
        raise InputError(f"cannot import {module}: {_in_one_line(error)}") from error


def _in_one_line(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


class RewardTally(gym.RewardWrapper[Any, Any]):
    """Lies under the user's wrappers, so that they cannot change the env's own reward."""

    _total = 0.0

    def reward(self, reward: SupportsFloat) -> SupportsFloat:
        self._total += as_number(reward)
        return reward

    def take_own_reward(self) -> float:
        """The env's rewards since the last call. A wrapper may take several steps for one."""
        total, self._total = self._total, 0.0
        return total


def as_number(reward: Any) -> float:
    """A reward is often an array of one value."""
    return float(reward if isinstance(reward, float) else np.asarray(reward).item())


class Shaping(gym.Wrapper[Any, Any, Any, Any]):
    """Puts the result of a user's function into `info["shaping_reward"]`."""

    def __init__(self, env: Env, function: str) -> None:
        super().__init__(env)
        if ":" not in function:
            raise InputError(f"env.shaping takes module:function, not {function!r}")
        self._function = find_code(function)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        shaped = self._function(observation, action, reward, terminated, info)
        return observation, reward, terminated, truncated, info | {"shaping_reward": shaped}
