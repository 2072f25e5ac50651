"""What the settings mean for one compiled model: its actions, observations, start and falls."""

import math
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np
from numpy.typing import NDArray

from footfall.core.errors import InputError, nearest
from footfall.core.robot_config import RobotConfig

Values = NDArray[np.float64]

POSTURE = "posture"
ARRAYS = (  # of `MjData`, with a size that the model fixes
    *("qpos", "qvel", "qacc", "act", "ctrl", "sensordata", "userdata", "mocap_pos", "mocap_quat"),
    *("xpos", "xquat", "xmat", "site_xpos", "site_xmat", "subtree_com", "cvel", "cinert"),
    *("cfrc_ext", "qfrc_actuator", "actuator_force", "actuator_length", "actuator_velocity"),
    *("ten_length", "ten_velocity"),
)
_FREE, _SLIDE, _HINGE = (
    int(getattr(mujoco.mjtJoint, f"mjJNT_{kind}")) for kind in ("FREE", "SLIDE", "HINGE")
)


def action_space(
    model: Any, given: float | dict[str, tuple[float, float]] | None
) -> gym.spaces.Box:
    """An actuator without a `ctrlrange` has no scale that could be guessed."""
    if not model.nu:
        raise InputError("the robot's XML has no actuators")
    owners = np.repeat(np.arange(len(model.actuator_ctrlnum)), model.actuator_ctrlnum)
    names = [model.actuator(each).name or f"number {each}" for each in owners.tolist()]
    bounds = model.actuator_ctrlrange.copy()
    unlimited = ~(np.isfinite(bounds).all(axis=1) & (bounds[:, 0] < bounds[:, 1]))
    if isinstance(given, dict):
        for name, (low, high) in given.items():
            _index(name, names, "actuator", "action_range")
            if low >= high:
                raise InputError(f"env.kwargs.action_range.{name} must go from low to high")
            own = np.array(names) == name
            bounds[own], unlimited[own] = (low, high), False
    elif given is not None:
        if given <= 0:
            raise InputError(f"env.kwargs.action_range must be above 0, not {given}")
        if not unlimited.any():
            raise InputError(
                "a number in env.kwargs.action_range is for actuators without a ctrlrange, and "
                f"each has one: set ranges by name, as in {{{names[0]}: [{-given}, {given}]}}"
            )
        bounds[unlimited], unlimited[:] = (-given, given), False
    if unlimited.any():
        raise InputError(
            f"{unlimited.sum()} of the robot's actuators have no ctrlrange (the first is "
            f"{names[unlimited.argmax()]}): give them one, or set env.kwargs.action_range"
        )
    low, high = bounds.T.astype(np.float32)
    return gym.spaces.Box(low, high)


def reader(model: Any, data: Any, name: str) -> Callable[[], Values]:
    """Gives one of `observations`, flat."""
    if name == POSTURE:
        kept = _posture(model)
        return lambda: data.qpos[kept]
    if name in ARRAYS:
        values = getattr(data, name).reshape(-1)  # a view of MuJoCo's own
    else:
        sensors = [model.sensor(each).name for each in range(model.nsensor)]
        _index(name, [*sensors, POSTURE, *ARRAYS], "sensor or array", "observations")
        values = data.sensor(name).data
    return lambda: values


def _posture(model: Any) -> NDArray[np.intp]:
    """`qpos`, less where on the floor a jointed body has got to. A loose object keeps its place."""
    kept, roots = np.ones(model.nq, np.bool_), model.body_rootid[model.jnt_bodyid]
    for joint, start in enumerate(model.jnt_qposadr):
        if model.jnt_bodyid[joint] != roots[joint]:
            continue
        if not ((roots == roots[joint]) & (model.jnt_bodyid != roots[joint])).any():
            continue
        if model.jnt_type[joint] == _FREE:
            kept[start : start + 2] = False
        elif model.jnt_type[joint] == _SLIDE and not model.jnt_limited[joint]:
            axis, driven = np.zeros(3), model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT
            mujoco.mju_rotVecQuat(axis, model.jnt_axis[joint], model.body_quat[roots[joint]])
            kept[start] = abs(axis[2]) > 1e-6 or joint in model.actuator_trnid[driven, 0]
    return np.flatnonzero(kept)


class Start:
    """A keyframe, with noise on all but the pose of a free body, which stays on its floor."""

    def __init__(self, model: Any, config: RobotConfig) -> None:
        self._model, self._noise = model, config.reset_noise
        self._key = 0 if model.nkey else None
        if config.keyframe is not None:
            keys = [model.key(each).name for each in range(model.nkey)]
            self._key = _index(config.keyframe, keys, "keyframe", "keyframe")
        self._jointed = model.jnt_type[model.dof_jntid] != _FREE
        limited = model.jnt_limited.astype(bool) & np.isin(model.jnt_type, (_SLIDE, _HINGE))
        self._limited, self._range = model.jnt_qposadr[limited], model.jnt_range[limited]

    def put(self, data: Any, rng: np.random.Generator | None = None) -> None:
        model = self._model
        if self._key is not None:
            mujoco.mj_resetDataKeyframe(model, data, self._key)
        if rng and self._noise:
            shift, speed = rng.uniform(-self._noise, self._noise, (2, model.nv))
            exact = data.qpos[self._limited]  # which may itself be past a limit
            low, high = np.minimum(self._range[:, 0], exact), np.maximum(self._range[:, 1], exact)
            mujoco.mj_integratePos(model, data.qpos, shift * self._jointed, 1.0)
            data.qpos[self._limited] = data.qpos[self._limited].clip(low, high)
            data.qvel += speed


class Falls:
    """The rules that need no code. `data` is at the start pose, from which tilts are measured."""

    def __init__(self, model: Any, data: Any, config: RobotConfig) -> None:
        bodies = [model.body(each).name for each in range(model.nbody)]
        self._model, self._data = model, data
        self._heights = {
            _index(name, bodies, "body", "min_height"): height
            for name, height in config.min_height.items()
        }
        self._tilts = {}  # what is up in the body's own frame, and the least cosine
        for name, degrees in config.max_tilt.items():
            if not 0 < degrees <= 180:
                raise InputError(f"env.kwargs.max_tilt.{name} is in degrees, from 0 to 180")
            body = _index(name, bodies, "body", "max_tilt")
            self._tilts[body] = data.xmat[body, 6:].copy(), math.cos(math.radians(degrees))
        self._tender = np.zeros(model.nbody, np.bool_)
        self._tender[[_index(name, bodies, "body", "no_touch") for name in config.no_touch]] = True
        self._has_tender = bool(config.no_touch)
        self.any = bool(self._heights or self._tilts or config.no_touch)

    def fell(self) -> bool:
        data = self._data
        return (
            any(data.xpos[body, 2] < least for body, least in self._heights.items())
            or any(data.xmat[body, 6:] @ up < least for body, (up, least) in self._tilts.items())
            or (self._has_tender and self._touches())
        )

    def _touches(self) -> bool:
        """Anything but the rest of the same body."""
        contacts = self._data.contact
        geoms = contacts.geom[(contacts.dist <= 0) & (contacts.geom >= 0).all(axis=1)]
        bodies = self._model.geom_bodyid[geoms]
        first, second = self._model.body_rootid[bodies].T
        return bool((self._tender[bodies].any(axis=1) & (first != second)).any())


def _index(name: str, names: list[str], kind: str, key: str) -> int:
    if not name or name not in names:
        hint = nearest(name, filter(None, names))
        raise InputError(f"env.kwargs.{key}: the robot has no {kind} {name!r}{hint}")
    return names.index(name)


def require_camera(model: Any, name: str) -> None:
    cameras = [model.camera(each).name for each in range(model.ncam)]
    _index(name, cameras, "camera", "camera_name")


def require_view(view: dict[str, Any]) -> None:
    """Gymnasium reads it only at the first frame, which may be at the end of a run."""
    for name in view:
        _index(name, dir(mujoco.MjvCamera), "camera setting", "default_camera_config")
