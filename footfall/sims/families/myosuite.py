"""MyoSuite's muscle-driven bodies, with their successes and falls."""

import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, SupportsFloat

import gymnasium as gym
import mujoco
import myosuite  # noqa: F401
import numpy as np
from gymnasium.envs.mujoco.mujoco_rendering import MujocoRenderer
from gymnasium.envs.registration import EnvSpec

from footfall.core.errors import InputError
from footfall.sims.families.myosuite_mirror import walk_mirror

SOLVED_STEPS = 5  # MyoSuite's `evaluate_success` asks for more than these
_ENDS_BY_FALLING = "Leg|Directional"
# To walk at the right speed for an instant is "solved" too, and would rank a zoo's models.
_HAS_NO_GOAL = "Walk|Directional|Mimic"
_ANGLE = {"azimuth": 120, "elevation": -25}

if "HF_HUB_OFFLINE" not in os.environ:  # a few tasks would download motion clips
    os.environ["HF_HUB_OFFLINE"] = "1"
    if constants := sys.modules.get("huggingface_hub.constants"):  # it has read that already
        vars(constants)["HF_HUB_OFFLINE"] = True


def make(spec: EnvSpec, **arguments: Any) -> gym.Env[Any, Any]:
    try:
        with _quietly():
            env = gym.make(spec, **arguments)
    except FileNotFoundError as error:
        if not type(error).__module__.startswith("huggingface_hub"):
            raise
        raise InputError(
            f"{spec.id} needs files from huggingface.co: to download them, run once with "
            "HF_HUB_OFFLINE=0"
        ) from error
    if isinstance(env.action_space, gym.spaces.Dict):
        raise InputError(f"{spec.id} has several agents, and footfall trains one")
    inner: Any = env.unwrapped
    model = inner.model
    inner.metadata = inner.metadata | {"render_fps": 1 / (inner.frame_skip * model.opt.timestep)}
    if inner.render_mode:
        inner.mujoco_renderer = inner._mujoco_renderer = _renderer(inner)
    if type(inner).__name__ == "LegWalkEnvV0":  # its subclasses have uneven ground
        inner.mirror = partial(walk_mirror, inner)
    return Outcomes(env, spec.id)


@contextmanager
def _quietly() -> Iterator[None]:
    """Each copy of a body would repeat remarks on how it was put together, some into a file."""
    listener = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda text: "unstable" in text and listener and listener(text))
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    finally:
        mujoco.set_mju_user_warning(listener)


def _renderer(env: Any) -> MujocoRenderer:
    """MyoSuite's own camera shows the whole room, and stays put while a body walks away."""
    model, data = env.model, mujoco.MjData(env.model)
    mujoco.mj_kinematics(model, data)
    muscles = data.site_xpos[model.wrap_objid[model.wrap_type == mujoco.mjtWrap.mjWRAP_SITE]]
    low, high = muscles.min(0), muscles.max(0)
    view = {"lookat": (low + high) / 2, "distance": 2.5 * np.linalg.norm(high - low), **_ANGLE}
    walks = re.search("Leg|Osl|ChaseTag|Soccer|Full[bB]ody", env.spec.id)
    camera = env.render_camera or ("side_view" if walks else None)  # else the free `view`
    return MujocoRenderer(model, env.data, view, 640, 480, max_geom=10_000, camera_name=camera)


class Outcomes(gym.Wrapper[Any, Any, Any, Any]):
    """Puts `success` and `fell` into `info`, where the task has such a notion."""

    def __init__(self, env: gym.Env[Any, Any], env_id: str) -> None:
        super().__init__(env)
        self._has_goal = not re.search(_HAS_NO_GOAL, env_id)
        self._ends_by_falling = bool(re.search(_ENDS_BY_FALLING, env_id))
        # These tasks also end at a goal, or off the track.
        self._has_fallen = getattr(env.unwrapped, "_get_fallen_condition", None)
        self._solved_steps = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._solved_steps = 0
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if self._has_goal and "solved" in info:
            solved = bool(np.all(info["solved"]))
            self._solved_steps += solved
            info["success"] = self._solved_steps > SOLVED_STEPS or (solved and terminated)
        if self._has_fallen:
            info["fell"] = bool(self._has_fallen())
        elif self._ends_by_falling:
            info["fell"] = terminated
        elif "failed" in info and self._has_goal:  # a walk through waypoints
            info["fell"] = bool(info["failed"])
        return observation, reward, terminated, truncated, info
