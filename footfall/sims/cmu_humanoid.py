"""`footfall/CMUHumanoid-v0`: the body, floor and solver of dm_control's motion capture tracking."""

from copy import copy
from functools import cache
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np
from gymnasium.envs.mujoco.mujoco_env import MujocoEnv
from numpy.typing import NDArray

from footfall.core.errors import InputError
from footfall.sims.families import family_of

PHYSICS_SECONDS = 0.005
_VIEW = {"type": mujoco.mjtCamera.mjCAMERA_TRACKING, "trackbodyid": 1, "distance": 4.0}

Values = NDArray[np.float64]


class CMUHumanoidEnv(MujocoEnv):
    """An action is 56 joints' target angles, in [-1, 1] over their ranges, sorted by name.

    Its own reward is the head's height, as a share of that when it stands. It never terminates, for
    a clip may lie down.
    """

    metadata = {"render_modes": ["human", "rgb_array"]}  # noqa: RUF012 (Gymnasium's)

    def __init__(self, version: int = 2019, step_seconds: float = 0.05, **kwargs: Any) -> None:
        """The defaults are those of the clips that dm_control ships."""
        if version not in (2019, 2020):
            raise InputError(f"env argument version={version!r}: the bodies are 2019 and 2020")
        substeps = round(step_seconds / PHYSICS_SECONDS)
        if substeps < 1 or abs(substeps * PHYSICS_SECONDS - step_seconds) > 1e-6:
            raise InputError(
                f"env argument step_seconds={step_seconds}: give a multiple of {PHYSICS_SECONDS}"
            )
        self.version = version
        self._walker, model = _compiled(version)
        self.metadata = self.metadata | {"render_fps": round(1 / (substeps * PHYSICS_SECONDS))}
        size = model.nq - 2 + model.nv + model.na
        space = gym.spaces.Box(-np.inf, np.inf, (size,), np.float64)
        kwargs.setdefault("default_camera_config", _VIEW | {"elevation": -15.0})
        super().__init__(self._walker._xml_path, substeps, space, **kwargs)
        joints = [model.joint(each.full_identifier) for each in self._walker.mocap_joints]
        self._positions = np.r_[:7, [joint.qposadr[0] for joint in joints]]
        self._speeds = np.r_[:6, [joint.dofadr[0] for joint in joints]]
        bodies = self._walker.mocap_tracking_bodies
        self.tracked_bodies = np.array([model.body(each.full_identifier).id for each in bodies])
        self._head = self.data.body(self._walker.head.full_identifier)

    def _initialize_simulation(self) -> tuple[Any, Any]:
        model = copy(_compiled(self.version)[1])
        model.vis.global_.offwidth, model.vis.global_.offheight = self.width, self.height
        return model, mujoco.MjData(model)

    def reset_model(self) -> Values:
        upright = self._walker.upright_pose
        self.data.qpos[:7] = *upright.xpos, *upright.xquat / np.linalg.norm(upright.xquat)
        mujoco.mj_forward(self.model, self.data)
        return self._observe()

    def step(self, action: Any) -> tuple[Values, Any, bool, bool, dict[str, Any]]:
        self.do_simulation(action, self.frame_skip)
        if self.render_mode == "human":
            self.render()  # type: ignore[no-untyped-call]
        upright = min(1.0, float(self._head.xpos[2]) / self._walker.standing_height)
        return self._observe(), upright, False, False, {}

    def take_cmu_pose(self, positions: Values, speeds: Values, holding: bool) -> Values:
        """Starts anew in a clip's frame, and gives the observation there.

        The 2020 body filters its targets. They start at the pose if `holding`, and else at 0, as in
        dm_control's task.
        """
        data = self.data
        mujoco.mj_resetData(self.model, data)
        data.qpos[self._positions], data.qvel[self._speeds] = positions, speeds
        if holding and self.model.na:
            data.act = np.clip(self._walker.cmu_pose_to_actuation(positions[7:]), -1, 1)
        mujoco.mj_forward(self.model, data)
        return self._observe()

    def _observe(self) -> Values:
        return np.concatenate([self.data.qpos[2:], self.data.qvel, self.data.act])


@cache
def _compiled(version: int) -> tuple[Any, Any]:
    """dm_control's description of the body, and the `MjModel` of it on a floor."""
    family = family_of("dm_control/")
    assert family is not None
    family.load()
    from dm_control import composer
    from dm_control.locomotion import walkers

    kinds = {
        2019: walkers.CMUHumanoidPositionControlled,
        2020: walkers.CMUHumanoidPositionControlledV2020,
    }
    walker, arena = kinds[version](name="walker"), composer.Arena()  # its `Floor` needs labmaze
    root = arena.mjcf_model
    root.option.timestep = PHYSICS_SECONDS
    root.visual.headlight.set_attributes(ambient=[0.4] * 3, diffuse=[0.8] * 3, specular=[0.1] * 3)
    squares = {"rgb1": [0.2, 0.3, 0.4], "rgb2": [0.1, 0.2, 0.3], "width": 200, "height": 200}
    texture = root.asset.add("texture", name="floor", type="2d", builtin="checker", **squares)
    material = root.asset.add(
        "material", name="floor", texture=texture, texrepeat=[2, 2], texuniform=True
    )
    root.worldbody.add("geom", name="floor", type="plane", size=[0, 0, 0.25], material=material)
    walker.create_root_joints(arena.attach(walker))
    return walker, mujoco.MjModel.from_xml_string(root.to_xml_string(), root.get_assets())
