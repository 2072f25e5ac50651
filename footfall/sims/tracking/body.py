"""What tracking needs of a simulator: its pose, and a way back to any earlier state."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from footfall.sims import states
from footfall.sims.factory import Env

Values = NDArray[np.float64]
Carried = Mapping[Any, Any]  # what a step leaves for the next, outside the simulator's state
Outcome = tuple[Any, Any, bool, bool, dict[str, Any]]


@dataclass(frozen=True)
class Pose:
    bodies: Values  # [bodies, 3], in metres, in the world's frame
    angles: Values  # [joints], in radians
    motion: Values  # the generalised coordinates and their speeds

    def error(self, other: "Pose") -> float:
        """½ mean |body position error| + ½ mean |joint angle error|."""
        bodies, angles = np.abs(self.bodies - other.bodies), np.abs(self.angles - other.angles)
        return float(bodies.sum() / bodies.size + angles.sum() / max(1, angles.size)) / 2


class Body(ABC):
    """An episode of `step`s goes on exactly as one that is restored to any state of it."""

    is_slow = False  # a replay takes minutes

    def __init__(self, env: Env) -> None:
        self.env = env

    @abstractmethod
    def pose(self) -> Pose:
        """Depends on the state alone."""

    @abstractmethod
    def controls(self) -> Values:
        """What the actuators were last told."""

    def reset(self, seed: int) -> Any:
        """The simulator's own reset, which may place goals that are no part of its state."""
        return self.env.reset(seed=seed)[0]

    def forget(self, seed: int) -> None:
        """Clears what an episode has left outside the state: an env's flags, a wrapper's counts."""
        self.reset(seed)

    def step(self, action: Any) -> Outcome:
        return self.env.step(action)

    def save(self) -> states.State:
        state = states.save(self.env)
        assert state is not None
        return state

    def carried(self) -> Carried:
        return {}

    def restore(self, state: states.State, carried: Carried | None = None) -> Any:
        """Gives the observation there, if the simulator can tell it without a step."""
        return states.restore(self.env, state)

    def seed(self, seed: int) -> None:
        """Gymnasium expects a reset's seed to reach the innermost env."""
        gym.Env.reset(self.env.unwrapped, seed=seed)
