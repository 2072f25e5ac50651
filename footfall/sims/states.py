"""Reads and restores a simulator's whole state, where it has a way to."""

import json
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.core.errors import InputError
from footfall.sims.factory import Env

State = NDArray[Any]  # float64 from MuJoCo; uint8, which spells JSON, from `save_state`


def physics_of(env: Env) -> tuple[Any, Any] | None:
    """The `MjModel` and `MjData` of an env that runs on MuJoCo."""
    if (mujoco := sys.modules.get("mujoco")) is None:
        return None
    inner = env.unwrapped
    holder = getattr(inner, "physics", inner)  # dm_control, whose classes keep MuJoCo's in `ptr`
    for names in (("model", "data"), ("mj_model", "mj_data")):  # the second: MyoSuite
        model, data = (getattr(holder, name, None) for name in names)
        model, data = getattr(model, "ptr", model), getattr(data, "ptr", data)
        if isinstance(model, mujoco.MjModel) and isinstance(data, mujoco.MjData):
            return model, data
    return None


def positions(env: Env) -> NDArray[np.float64] | None:
    """The body's generalised coordinates."""
    if hasattr(env.unwrapped, "joint_positions"):
        return np.array(env.unwrapped.joint_positions(), np.float64)
    physics = physics_of(env)
    return None if physics is None else physics[1].qpos.copy()


def save(env: Env) -> State | None:
    if hasattr(env.unwrapped, "save_state") and hasattr(env.unwrapped, "restore_state"):
        return np.frombuffer(json.dumps(env.unwrapped.save_state()).encode(), np.uint8)
    return mujoco_state(env) if physics_of(env) else None


def mujoco_state(env: Env) -> State:
    """MuJoCo's, even where the env has a `save_state`."""
    import mujoco

    physics = physics_of(env)
    assert physics is not None
    # All that a step reads, the solver's warm start too.
    everything = mujoco.mjtState.mjSTATE_INTEGRATION
    state = np.empty(mujoco.mj_stateSize(physics[0], everything))
    mujoco.mj_getState(*physics, state, everything)
    return state


def restore(env: Env, state: State) -> Any:
    """Reset `env` with the episode's seed first: a goal may be no part of MuJoCo's state.

    Gives what the env's own `restore_state` does: the observation, or nothing.
    """
    if state.dtype == np.uint8 and hasattr(env.unwrapped, "restore_state"):
        return env.unwrapped.restore_state(json.loads(state.tobytes()))
    if state.dtype != np.float64 or (physics := physics_of(env)) is None:
        raise InputError("the saved state is of another simulator")
    import mujoco

    everything = mujoco.mjtState.mjSTATE_INTEGRATION
    if len(state) != mujoco.mj_stateSize(physics[0], everything):
        raise InputError("the saved state is of another body")
    mujoco.mj_setState(*physics, state, everything)
    mujoco.mj_forward(*physics)
    mujoco.mj_setState(*physics, state, everything)  # older MuJoCos overwrite the warm start
    return None


def stack(states: Sequence[State]) -> State:
    """One state a row. JSON is padded with spaces, which it ignores."""
    width = max(map(len, states))
    return np.stack([np.pad(s, (0, width - len(s)), constant_values=ord(" ")) for s in states])
