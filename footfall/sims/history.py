"""The wrapper behind `env.history`."""

from math import prod
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from footfall.core.errors import InputError
from footfall.core.history import HISTORY, OBSERVATION, Past
from footfall.core.spaces import Spaces


class History(gym.Wrapper[Any, Any, Any, Any]):
    """Lies outside all other wrappers, so rewards, teachers and tracking never see it."""

    def __init__(
        self, env: gym.Env[Any, Any], spaces: Spaces, steps: int, *, values: int, actions: bool
    ) -> None:
        """`spaces` are the env's. Of a flat observation, the first `values` are remembered."""
        super().__init__(env)
        if spaces.images:
            raise InputError(
                "env.history is for observations without images: for those, add "
                "FrameStackObservation to env.wrappers"
            )
        if any(field.path[:1] == (HISTORY,) for field in spaces.fields):
            raise InputError(f"env.history needs the key {HISTORY!r}, which the observation has")
        self.values, self._spaces = values, spaces
        self._shape = steps, values + actions * prod(spaces.action_shape)
        rows = gym.spaces.Box(-np.inf, np.inf, self._shape)
        parts = [(HISTORY, rows), (OBSERVATION, env.observation_space)]
        self.observation_space = gym.spaces.Dict(parts)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._now = self._spaces.flatten(observation)
        self._past = Past(self._shape, self.values, self._now)
        return {HISTORY: self._past.rows, OBSERVATION: observation}, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        self._past.add(self._now, action)  # first, for an env may write in its action
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._now = self._spaces.flatten(observation)
        both = {HISTORY: self._past.rows, OBSERVATION: observation}
        return both, reward, terminated, truncated, info


def history_in(env: object) -> History | None:
    while isinstance(env, gym.Wrapper) and not isinstance(env, History):
        env = env.env
    return env if isinstance(env, History) else None
