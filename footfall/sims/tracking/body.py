"""What tracking needs of a simulator: its pose, and a way back to any earlier state."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from footfall.core.errors import InputError
from footfall.sims import states
from footfall.sims.factory import Env

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Pose:
    bodies: Values  # [bodies, 3], in metres, in the world's frame
    angles: Values  # [joints], in radians
    motion: Values  # the generalised coordinates and their speeds

    def error(self, other: "Pose") -> float:
        """½ mean |body position error| + ½ mean |joint angle error|."""
        bodies, angles = np.abs(self.bodies - other.bodies), np.abs(self.angles - other.angles)
        return float(bodies.sum() / bodies.size + angles.sum() / max(1, angles.size)) / 2


class Body(Protocol):
    def pose(self) -> Pose: ...

    def save(self) -> Any: ...

    def restore(self, state: Any) -> None: ...


class MujocoBody:
    def __init__(self, env: Env, model: Any, data: Any) -> None:
        import mujoco

        self._env, self._data = env, data
        self._hinges = model.jnt_qposadr[model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE]

    def pose(self) -> Pose:
        data = self._data
        motion = np.concatenate([data.qpos, data.qvel])
        return Pose(data.xpos[1:].copy(), motion[self._hinges], motion)

    def save(self) -> Any:
        return states.save(self._env)

    def restore(self, state: Any) -> None:
        states.restore(self._env, state)


def body_of(env: Env, name: str) -> Body:
    if physics := states.physics_of(env):
        return MujocoBody(env, *physics)
    raise InputError(f"{name} cannot track a reference: its state cannot be restored")
