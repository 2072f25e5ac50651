"""A point that must reach a goal which it cannot see: a task that is learned in seconds."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from footfall.core.spaces import Floats

STRIDE = 0.1  # the most that a step moves along each axis
REACH = 0.15  # a goal this near is reached
BOUND = 2.0
_PIXELS = 128


class PointGoal(gym.Env[Floats, Floats]):
    """The observation is the position, the action a velocity, the reward minus the distance."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012 (Gymnasium's)

    def __init__(self, goal: Sequence[float] = (1, 0), render_mode: str | None = None) -> None:
        self.goal = np.array(goal, np.float32).reshape(2)
        self.render_mode = render_mode
        self.observation_space = gym.spaces.Box(-BOUND, BOUND, (2,))
        self.action_space = gym.spaces.Box(-1, 1, (2,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self._position = self.np_random.uniform(-STRIDE / 2, STRIDE / 2, 2)
        return self._position.astype(np.float32), {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        self._position = (self._position + STRIDE * np.clip(action, -1, 1)).clip(-BOUND, BOUND)
        distance = float(np.hypot(*(self._position - self.goal)))
        info = {"success": distance < REACH}
        return self._position.astype(np.float32), -distance, False, False, info

    def render(self) -> NDArray[np.uint8]:  # type: ignore[override]
        frame = np.full((_PIXELS, _PIXELS, 3), 255, np.uint8)
        axis = np.linspace(-BOUND, BOUND, _PIXELS)
        discs = (self.goal, REACH, (80, 190, 110)), (self._position, REACH / 2, (30, 60, 160))
        for (x, y), radius, colour in discs:
            frame[np.hypot(axis - x, axis[::-1, None] - y) < radius] = colour
        return frame
