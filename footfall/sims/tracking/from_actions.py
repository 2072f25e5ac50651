"""A reference from a `.npy` of actions, which are replayed without noise."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from footfall.core.env_config import TrackingConfig
from footfall.core.errors import InputError
from footfall.sims import mujoco_warnings
from footfall.sims.tracking.body import Body
from footfall.sims.tracking.clips import Clip
from footfall.sims.tracking.reference import Instant, Reference, ends_early, span

MOST_SLOW_STEPS = 1000  # OpenSim replays them within the time that a worker has for setting up
_ROUNDING = 1e-6  # by which an action may be out of range

Pay = Callable[[float], float]  # the reward for a tracking error


def from_reset(path: Path, config: TrackingConfig, body: Body) -> Reference:
    """The motion is whatever the actions make of the simulator's own start."""
    actions = _open(path, body)
    steps, seed = span(config, len(actions), str(path)), config.seed or 0
    if body.is_slow and steps.stop > MOST_SLOW_STEPS:
        raise InputError(
            f"{path} would be replayed for {steps.stop:,} steps, and OpenSim is for "
            f"{MOST_SLOW_STEPS:,} at most: set env.tracking.steps, or give a saved rollout"
        )
    actions = _valid(actions[: steps.stop], path, body)
    instants = [Instant.of(body, body.reset(seed))]
    for step in range(steps.stop):
        if step < steps.start:
            instants.clear()
        instants.append(_take(actions, step, steps.start, path, body))
    return Reference.of(instants, actions[steps.start :], seed=seed)


def along_clip(path: Path, clip: Clip, config: TrackingConfig, body: Body, pay: Pay) -> Reference:
    """The first action is taken in the clip's frame `start_step`."""
    actions = _open(path, body)
    count = len(span(replace(config, start_step=0), len(actions), str(path)))
    if count > (left := clip.steps - config.start_step) > 0:
        raise ends_early(f"{path} goes on past the end of the clip {config.clip}", left, 0)
    actions = _valid(actions[:count], path, body)
    frames = clip.instants(replace(config, steps=count), body, holding=False)
    body.restore(frames[0].state)
    instants, rewards = [frames[0]], []
    for step, frame in enumerate(frames[1:]):
        reached = _take(actions, step, 0, path, body)
        if not (error := reached.pose.error(frame.pose)) <= config.max_error:
            cause = (
                f"the actions of {path} leave the clip {config.clip} (the tracking error is "
                f"{error:.3g}, and max_error {config.max_error:g})"
            )
            raise ends_early(cause, step, 0)
        instants.append(replace(reached, pose=frame.pose))
        rewards.append(pay(error))
    return Reference.of(instants, actions, rewards)


def _open(path: Path, body: Body) -> NDArray[Any]:
    """Reads only the header, so a file of any size is refused at once."""
    try:
        actions = np.lib.format.open_memmap(path, mode="r")
    except Exception as error:  # a header is parsed as Python
        raise InputError(f"{path} is cut short, or is no .npy of plain numbers") from error
    if actions.dtype.kind not in "iuf":
        raise InputError(f"{path} holds {actions.dtype} values, and actions are real numbers")
    shape = body.env.action_space.shape or ()
    if not actions.ndim or actions.shape[1:] != shape:
        raise InputError(
            f"at step 0, the action of {path} has the shape {actions.shape[1:]}: the file is "
            f"{list(actions.shape)}, and must be [steps, {', '.join(map(str, shape))}]"
        )
    return np.asarray(actions)


def _valid(actions: NDArray[Any], path: Path, body: Body) -> NDArray[Any]:
    space = body.env.action_space
    assert isinstance(space, gym.spaces.Box)
    actions = np.array(actions, np.float32 if actions.dtype == np.float32 else np.float64)
    inside = (actions >= space.low - _ROUNDING) & (actions <= space.high + _ROUNDING)
    if len(wrong := np.argwhere(~(inside & np.isfinite(actions)))):
        step, *at = wrong[0].tolist()
        raise InputError(
            f"at step {step}, value {', '.join(map(str, at))} of the action of {path} is "
            f"{actions[step, *at]:g}, and must be from {space.low[*at]:g} to {space.high[*at]:g}"
        )
    return actions


def _take(actions: NDArray[Any], step: int, first: int, path: Path, body: Body) -> Instant:
    observation, _, terminated, truncated, _ = body.step(actions[step].copy())
    if warning := mujoco_warnings.take_instability():
        raise ends_early(f"the actions of {path} make MuJoCo warn ({warning})", step, first)
    if terminated:
        raise ends_early(f"the simulator terminates under the actions of {path}", step, first)
    if truncated and step < len(actions) - 1:
        raise ends_early(f"{path} goes on past the simulator's own time limit", step + 1, first)
    return Instant.of(body, observation)
