"""The env, which is also what the user's functions are called with."""

import os
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, ClassVar

import gymnasium as gym
import mujoco
import numpy as np
from gymnasium.envs.mujoco.mujoco_env import MujocoEnv
from pydantic import ValidationError

from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError, nearest
from footfall.core.robot_config import CODE_KEYS, ROBOT, RobotConfig
from footfall.core.wire import from_plain
from footfall.sims.factory import as_number
from footfall.sims.robot import body
from footfall.sims.robot.body import Values
from footfall.sims.robot.files import Functions, blaming, locate, model_files

USUAL_STEP_SECONDS = 0.02


class Robot(MujocoEnv, gym.utils.EzPickle):
    """The user's functions read `model`, `data`, `dt`, `action`, `previous_action` and `fell`.

    They may draw from `np_random`, and add to `info`.
    """

    metadata: ClassVar[dict[str, Any]] = {  # type: ignore[misc]
        "render_modes": ["human", "rgb_array", "depth_array"]
    }

    def __init__(self, **arguments: Any) -> None:
        gym.utils.EzPickle.__init__(self, **arguments)
        self.config = config = _validated(arguments)
        path, self.functions = locate(config.xml_file, "xml_file"), Functions()
        with blaming(f"load {config.xml_file}"):
            super().__init__(
                str(path),
                1,
                None,
                config.render_mode,
                config.width,
                config.height,
                camera_name=config.camera_name,
            )
        model, data = self.model, self.data
        usual = max(1, round(USUAL_STEP_SECONDS / model.opt.timestep))
        self.frame_skip = config.frame_skip or usual
        self.metadata = self.metadata | {"render_fps": 1 / self.dt}  # type: ignore[misc]
        if config.camera_name is not None:
            body.require_camera(model, config.camera_name)
        body.require_view(config.default_camera_config or {})
        view = {"distance": 2 * model.stat.extent, "elevation": -20}
        self.mujoco_renderer.default_cam_config = view | (config.default_camera_config or {})
        self._code = {key: self.functions.find(getattr(config, key), key) for key in CODE_KEYS}
        self.files = model_files(config.xml_file, path, model) | self.functions.files
        self._readers = [body.reader(model, data, name) for name in config.observations]
        self._start = body.Start(model, config)
        self._start.put(data)
        self._refresh()
        self._falls = body.Falls(model, data, config)
        self._rehearse()

    def step(self, action: Any) -> tuple[Values, Any, bool, bool, dict[str, Any]]:
        model, data = self.model, self.data
        # From `ctrl`, so that a restored state brings its last action along.
        self.previous_action = data.ctrl.copy()
        data.ctrl[:] = np.reshape(action, model.nu)
        self.action = data.ctrl.copy()
        force, velocity, power = data.actuator_force, data.actuator_velocity, 0.0
        for _ in range(self.frame_skip):
            mujoco.mj_step(model, data)
            power += np.abs(force) @ np.abs(velocity)
        self._refresh()
        self.info = {"energy": float(power * model.opt.timestep)}
        reward, terminated = self._judge()
        if self.render_mode == "human":
            self.render()  # type: ignore[no-untyped-call]
        return self._observation(), reward, terminated, False, self.info

    def reset_model(self) -> Values:
        self._start.put(self.data, self.np_random)
        self.action, self.previous_action = self.data.ctrl.copy(), self.data.ctrl.copy()
        self.fell, self.info = False, {}
        if own := self._code["reset"]:
            self._refresh()
            own(self)
        self._refresh()
        return self._observation()

    def _set_action_space(self) -> gym.Space[Any]:
        self.action_space = body.action_space(self.model, self.config.action_range)
        return self.action_space

    def _refresh(self) -> None:
        """`mj_step` leaves the bodies' places, the contacts and the sensors one substep old."""
        mujoco.mj_forward(self.model, self.data)
        mujoco.mj_rnePostConstraint(self.model, self.data)

    def _observation(self) -> Values:
        parts = [read() for read in self._readers]
        if own := self._code["observe"]:
            if (more := own(self)) is None:
                raise InputError("the function in env.kwargs.observe must return numbers")
            pieces = more if isinstance(more, list | tuple) else [more]
            parts += [np.asarray(each, np.float64).ravel() for each in pieces]
        return np.concatenate(parts or [np.empty(0)])

    def _judge(self) -> tuple[float, bool]:
        reward, fall, end = (self._code[key] for key in ("reward", "fall", "end"))
        self.fell = self._falls.fell() or bool(fall and fall(self))
        if fall or self._falls.any:
            self.info["fell"] = self.fell
        earned = reward(self, **self.config.reward_kwargs) if reward else 0.0
        if isinstance(earned, Mapping):
            terms = {f"reward_{name}": _number(term, name) for name, term in earned.items()}
            self.info |= terms
            earned = sum(terms.values())
        return _number(earned), bool(end and end(self)) or self.fell

    def _rehearse(self) -> None:
        """Calls each function once, so that a mistake in one is told before a run begins."""
        code = self._code
        self._code = {key: f and blaming(f"call env.kwargs.{key}")(f) for key, f in code.items()}
        with blaming("use what the robot's functions return"):
            self.np_random = np.random.default_rng(0)
            size = len(self.reset_model())
            self.info = {"energy": 0.0}
            self._judge()
        self._code = code
        self._np_random = self._np_random_seed = None
        if not size:
            raise InputError("the robot observes nothing: see env.kwargs.observations")
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (size,), np.float64)


def _number(value: Any, term: object = None) -> float:
    try:
        return as_number(value)
    except (TypeError, ValueError):
        what = "must return a number or a dict of them" if term is None else f"has the term {term}"
        given = " ".join(repr(value).split())[:60]
        raise InputError(f"the reward function {what}, and {given} is no number") from None


def _validated(arguments: dict[str, Any]) -> RobotConfig:
    plain = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in arguments.items()}
    names = [each.name for each in fields(RobotConfig)]
    for key in plain.keys() - names:
        is_setting = key in (each.name for each in fields(EnvConfig))
        hint = f"; did you mean env.{key}?" if is_setting else nearest(key, names)
        raise InputError(f"{ROBOT} has no argument {key}{hint}")
    try:
        return from_plain(RobotConfig, plain)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        if key not in plain:
            raise InputError(f"{ROBOT} needs env.kwargs.{key}") from None
        reason = first["msg"].replace("Input", "it", 1).replace("valid tuple", "list")
        raise InputError(f"env.kwargs.{key} cannot be {plain[key]!r:.80}: {reason}") from None
