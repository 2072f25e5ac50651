"""Tracking on MuJoCo: Gymnasium's envs, dm_control's and MyoSuite's."""

from copy import copy
from typing import Any

import mujoco
import numpy as np

from footfall.sims import states
from footfall.sims.factory import Env
from footfall.sims.tracking.body import Body, Carried, Pose, Values

MOST_CARRIED = 512  # values in one attribute of an env
# A step leaves these one substep old, and Humanoid and Ant measure their speed from them.
_STALE = ("xpos", "xipos")


class MujocoBody(Body):
    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self._bind()

    def _bind(self) -> None:
        physics, inner = states.physics_of(self.env), self.env.unwrapped
        assert physics is not None
        self._model, self._data = model, data = physics
        self._scratch = mujoco.MjData(model)  # so that a pose changes nothing that the env reads
        self._hinges = model.jnt_qposadr[model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE]
        self._bodies = getattr(inner, "tracked_bodies", np.arange(1, model.nbody))
        self._holders = {"data": data, "env": inner}
        if hasattr(inner, "physics") and (own := vars(inner).get("_env")):  # Shimmy's
            self._holders |= {"dm_control": own, "task": own.task}

    def reset(self, seed: int) -> Any:
        observation = super().reset(seed)
        if (physics := states.physics_of(self.env)) and physics[1] is not self._data:
            self._bind()  # dm_control's composer compiles a new model
        return observation

    def pose(self) -> Pose:
        data, scratch = self._data, self._scratch
        scratch.qpos = data.qpos
        if self._model.nmocap:
            scratch.mocap_pos, scratch.mocap_quat = data.mocap_pos, data.mocap_quat
        mujoco.mj_kinematics(self._model, scratch)
        motion = np.concatenate([data.qpos, data.qvel])
        return Pose(scratch.xpos[self._bodies], motion[self._hinges], motion)

    def controls(self) -> Values:
        return np.array(self._data.ctrl)

    def carried(self) -> Carried:
        """Also the env's numbers and small arrays: a step counter, a phase, the last action."""
        return {("data", name): getattr(self._data, name).copy() for name in _STALE} | {
            (key, name): copy(value)
            for key, holder in self._holders.items()
            if key != "data"
            for name, value in vars(holder).items()
            if _is_numbers(value)
        }

    def restore(self, state: states.State, carried: Carried | None = None) -> None:
        super().restore(state)
        for (key, name), value in (carried or {}).items():
            setattr(self._holders[key], name, copy(value))
        if own := self._holders.get("dm_control"):
            own._reset_next_step = False  # after a termination, its next step would be a reset


def _is_numbers(value: Any) -> bool:
    if isinstance(value, np.ndarray):  # a view may be of MuJoCo's own memory
        return value.base is None and value.size <= MOST_CARRIED and value.dtype.kind in "biuf"
    return isinstance(value, int | float | np.number | np.bool_)
