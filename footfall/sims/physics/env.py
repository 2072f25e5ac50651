"""The wrapper that draws an env's physical parameters, and lets them be read, set and observed."""

from typing import Any, SupportsFloat

import gymnasium as gym
import mujoco
import numpy as np

from footfall.core.batches import Values
from footfall.core.errors import InputError
from footfall.core.physics_config import PhysicsConfig
from footfall.sims import states
from footfall.sims.factory import Env
from footfall.sims.gym_spaces import plain_spaces
from footfall.sims.one_hot import OBSERVATION, Layout, is_vector, joined
from footfall.sims.physics.parameters import Given, Parameters
from footfall.sims.physics.writer import Writer

KEY = "physics"  # in `info`, in a reset's options and in a dict observation
SCALED_KEY = "scaled_physics"


class Physics(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """`reset` takes the options `physics` and `scaled_physics`, which replace the draw."""

    def __init__(self, env: Env, config: PhysicsConfig) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, config=config)
        super().__init__(env)
        if (physics := states.physics_of(env)) is None:
            name = env.spec.id if env.spec else type(env.unwrapped).__name__
            raise InputError(f"env.physics is for MuJoCo's envs, and {name} is none")
        self.config, self.parameters = config, Parameters(config)
        self.writer = Writer(physics[0], self.parameters)
        self._rng = np.random.default_rng()
        space = env.observation_space
        self._layout = Layout(space)
        self._dtype = space.dtype if is_vector(space) else np.dtype(np.float64)
        if config.observe and self.parameters:
            far = np.full(len(self.parameters), np.inf, self._dtype)  # a value may leave its range
            box = gym.spaces.Box(-far, far, dtype=far.dtype.type)
            self._layout = joined(space, box, KEY, "env.physics.observe")
        self.observation_space = self._layout.space
        self._set(self.parameters.draw(0))

    def get_physics(self, *, scaled: bool = False) -> dict[str, float]:
        return self.parameters.named(self._scaled if scaled else self.values)

    def set_physics(self, values: Given, *, scaled: bool = False) -> None:
        """From the next step until the next reset. The body's state stays as it is."""
        self._set(self.parameters.updated(self.values, values, scaled=scaled))

    def draw_physics(self, seed: int | None = None) -> dict[str, float]:
        """Sets and gives the values that a reset with this seed has."""
        self._set(self._draw(seed))
        return self.get_physics()

    def columns(self, env: Env | None = None) -> slice | None:
        """Where the scaled values are in the flat observation of `env`, which wraps this one."""
        if self._layout.holder is None:
            return None
        spaces, own = plain_spaces(env or self), plain_spaces(self).fields
        place = next((field for field in own if field.path == (KEY,)), own[0])
        end = 0
        for field in spaces.fields:
            if field.path in (place.path, (OBSERVATION, *place.path)):
                return slice(end + place.size - len(self.parameters), end + place.size)
            end += field.size
        raise InputError("a wrapper has moved the physical parameters in the observation")

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._rng = np.random.default_rng([seed, 1])  # apart from the env's own stream
        values, others = self._draw(seed), dict(options or {})
        for key in KEY, SCALED_KEY:
            if (given := others.pop(key, None)) is not None:
                values = self.parameters.updated(values, given, scaled=key == SCALED_KEY)
        self._set(values)
        observation, info = self.env.reset(seed=seed, options=others or None)
        self._set(values)  # a reset may change the model, or compile a new one
        return self._observe(observation), info | {KEY: self.get_physics()}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        info = info | {KEY: self.get_physics()}
        return self._observe(observation), reward, terminated, truncated, info

    def _draw(self, seed: int | None) -> Values:
        return self.parameters.draw(int(self._rng.integers(2**63)) if seed is None else seed)

    def _set(self, values: Values) -> None:
        physics = states.physics_of(self.env)
        assert physics is not None
        if physics[0] is not self.writer.model:
            self.writer = Writer(physics[0], self.parameters)
        self.writer.write(values)
        self.values, self._scaled = values, self.parameters.scale(values)
        if hasattr(self.unwrapped, "physics"):  # dm_control has taken the first half of its step
            mujoco.mj_step1(*physics)

    def _observe(self, observation: Any) -> Any:
        if self.config.observation_noise:
            observation = self._noisy(observation, self.config.observation_noise)
        return self._layout.observe(observation, self._scaled.astype(self._dtype))

    def _noisy(self, observation: Any, sigma: float) -> Any:
        if isinstance(observation, dict):
            return {key: self._noisy(part, sigma) for key, part in observation.items()}
        if isinstance(observation, tuple):
            return tuple(self._noisy(part, sigma) for part in observation)
        if (values := np.asarray(observation)).dtype.kind != "f":
            return observation
        return np.asarray(values + self._rng.normal(0, sigma, values.shape), values.dtype)


def find_physics(env: Env) -> Physics | None:
    while isinstance(env, gym.Wrapper) and not isinstance(env, Physics):
        env = env.env
    return env if isinstance(env, Physics) else None
