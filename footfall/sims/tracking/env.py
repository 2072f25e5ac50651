"""The tracking env: where an episode starts, what it observes and earns, and when it ends."""

from typing import Any

import gymnasium as gym
import numpy as np

from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.reports import Course
from footfall.sims.factory import Env
from footfall.sims.tracking.body import Pose
from footfall.sims.tracking.loading import body_of, load

# The simulator's own task, which would be trained on, or would rank models, in tracking's place.
_OWN_TASK = frozenset({"env_reward", "shaping_reward", "success", "is_success"})


class Tracking(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """`reset` takes the options `reset_step`, and `revisit`: the chance of any later step."""

    def __init__(self, env: Env, settings: EnvConfig) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, settings=settings)
        super().__init__(env)
        assert settings.tracking is not None
        self.config = config = settings.tracking
        self.body = body_of(env, settings.id)
        reference, self.reference_sources = load(
            settings, self.body, lambda error: tracking_reward(error, config.max_error)
        )
        self.reference = reference
        self.reference_step = self._checked(config.reset_step)  # where the episode is now
        self.start_at(config.reset_step)
        actions = env.action_space
        assert isinstance(actions, gym.spaces.Box)
        self._low, self._high = actions.low, actions.high
        self._half_range = (actions.high - actions.low) / 2
        self._offset = None if reference.actions is None else config.action_offset
        if self._offset:
            self.action_space = gym.spaces.Box(-1, 1, actions.shape)
        self._rng = np.random.default_rng()
        size = len(self._observe(reference.observations[0], reference.poses[0]))
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (size,), np.float64)

    @property
    def course(self) -> Course:
        to_go = np.cumsum(self.reference.rewards[::-1])[::-1]
        return Course(tuple(to_go.tolist()), measured=self.reference.actions is None)

    def start_at(self, reset_step: int, revisit: float = 0.0) -> None:
        """Sets the options' defaults, as a wrapper outside this one may not pass options on."""
        self._defaults: dict[str, Any] = {"reset_step": reset_step, "revisit": revisit}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        options, reference = self._defaults | (options or {}), self.reference
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        step = self._checked(options["reset_step"])
        if self._rng.random() < options["revisit"]:
            step = int(self._rng.integers(step, len(reference)))
        self.body.forget(reference.seed)
        self.body.restore(reference.states[step], reference.carried[step])
        if seed is not None:
            self.body.seed(seed)
        self.reference_step = step
        observation = self._observe(reference.observations[step], self.body.pose())
        return observation, {"reference_step": step}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        config = self.config
        observation, own_reward, terminated, _, info = self.body.step(self._applied(action))
        self.reference_step += 1
        pose = self.body.pose()
        error = pose.error(self.reference.poses[self.reference_step])
        is_last = self.reference_step == len(self.reference)
        lost = error > config.max_error or (terminated and not is_last)
        info = {key: value for key, value in info.items() if key not in _OWN_TASK} | {
            "fell": lost,
            "reference_step": self.reference_step,
            "tracking_error": error,
            "simulator_reward": own_reward,
        }
        reward = tracking_reward(error, config.max_error)
        return self._observe(observation, pose), reward, lost, is_last, info

    def _applied(self, action: Any) -> Any:
        actions, offset, sigma = self.reference.actions, self._offset, self.config.action_noise
        if offset and actions is not None:
            action = actions[self.reference_step] + offset * self._half_range * action
        if sigma:
            action = action + self._rng.normal(0, sigma * self._half_range)
        return np.clip(action, self._low, self._high) if offset or sigma else action

    def _observe(self, observation: Any, pose: Pose) -> Any:
        reference, step = self.reference, self.reference_step
        own = np.asarray(gym.spaces.flatten(self.env.observation_space, observation))
        target = reference.poses[step]
        ahead = reference.poses[min(step + 1, len(reference))]
        parts = [own, pose.motion - target.motion, ahead.motion - target.motion]
        if reference.actions is not None:
            parts.append(reference.actions[min(step, len(reference) - 1)].ravel())
        return np.concatenate(parts)

    def _checked(self, step: int) -> int:
        steps = len(self.reference)
        if not 0 <= step < steps:
            raise InputError(
                f"reset_step is {step}, and the reference's {steps} steps are 0 to {steps - 1}"
            )
        return step


def tracking_reward(error: float, max_error: float) -> float:
    """1 on the reference, and 0 where the episode is lost."""
    return max(0.0, 1 - (error / max_error) ** 2)
