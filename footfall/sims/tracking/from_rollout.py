"""A reference from a saved rollout, whose states are kept as they were saved.

On another processor or version of the simulator, a whole replay would soon part from them. So each
step is checked from its own saved state.
"""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.core.env_config import EnvConfig, TrackingConfig
from footfall.core.errors import InputError
from footfall.core.model_file import Model
from footfall.core.rollout_file import read_rollout, seeds_in_words
from footfall.sims.states import State
from footfall.sims.tracking.body import Body
from footfall.sims.tracking.reference import Instant, Reference, ends_early, span

WALK = Path(__file__).with_name("walk.npz")  # 300 steps of a Walker2d that footfall's SAC trained
MOST_STEP_ERROR = 1e-3  # the tracking error after one step from a saved state
_NO_PHYSICS = {  # arguments that change only the pictures, or where an episode is cut
    *("camera_id", "camera_name", "default_camera_config", "height", "width"),
    *("max_episode_steps", "render_kwargs", "render_mode"),
}


@dataclass(frozen=True)
class Saved:
    """One episode of T steps."""

    name: str
    env: EnvConfig
    seed: int  # of its reset
    actions: NDArray[Any]  # [T, *action]
    states: State  # [T + 1, size]
    terminated: NDArray[np.bool_]  # [T]


def read(path: Path, config: TrackingConfig) -> Saved:
    if path == WALK:
        with np.load(path) as file:
            actions, states = file["actions"], file["states"]
        never = np.zeros(len(actions), np.bool_)
        return Saved("the reference walk", EnvConfig("Walker2d-v5"), 0, actions, states, never)
    episodes = read_rollout(path)
    seed = next(iter(episodes)) if config.seed is None else config.seed
    if seed not in episodes:
        seeds = seeds_in_words(episodes)
        raise InputError(f"env.tracking.seed is {seed}, and {path} has only the episodes {seeds}")
    episode, env = episodes[seed], Model.read(path).header.env
    if episode.states is None:
        raise InputError(f"{path} has no states, for those of {env.id!r} cannot be restored")
    return Saved(
        str(path), env, episode.reset_seed, episode.actions, episode.states, episode.terminated
    )


def from_rollout(saved: Saved, env: EnvConfig, config: TrackingConfig, body: Body) -> Reference:
    _require_same_env(saved, env)
    steps = span(config, len(saved.actions), saved.name)
    if len(ends := np.flatnonzero(saved.terminated[steps.start : steps.stop - 1])):
        cause = f"{saved.name} goes on past a fall or another termination"
        raise ends_early(cause, steps.start + int(ends[0]) + 1, steps.start)
    if saved.env.wrappers or saved.env.tracking:  # which may have changed the policy's actions
        with suppress(InputError):
            return _checked(saved, _controls(saved, steps, body), steps, body)
    return _checked(saved, saved.actions, steps, body)


def _require_same_env(saved: Saved, env: EnvConfig) -> None:
    theirs, ours = (json.loads(json.dumps(each.kwargs, default=str)) for each in (saved.env, env))
    same_id = saved.env.id.rpartition(":")[2] == env.id.rpartition(":")[2]
    if same_id and all(theirs.get(key) == ours.get(key) for key in {*theirs, *ours} - _NO_PHYSICS):
        return
    if saved.env.tasks:
        raise InputError(f"{saved.name} is of a list of tasks: save one of a single env")
    options = f"--env {json.dumps(saved.env.id)[1:-1]}"
    if theirs:
        options += f" --set 'env.kwargs={json.dumps(theirs)}'"
    if extra := sorted({*ours} - {*theirs} - _NO_PHYSICS):
        options += f", and leave out env.kwargs.{extra[0]}"
    other = f"{env.id} with other arguments" if same_id else f"another env than {env.id}"
    raise InputError(f"{saved.name} was saved in {other}: give {options}, or another reference")


def _controls(saved: Saved, steps: range, body: Body) -> NDArray[Any]:
    """The actions as they reached the simulator."""
    body.reset(saved.seed)
    rows = []
    for state in saved.states[1 : steps.stop + 1]:
        body.restore(state)
        rows.append(body.controls())
    return np.array(rows)


def _checked(saved: Saved, actions: NDArray[Any], steps: range, body: Body) -> Reference:
    if actions.shape[1:] != (shape := body.env.action_space.shape):
        raise InputError(
            f"at step 0, the action of {saved.name} has the shape {actions.shape[1:]}, and the "
            f"simulator takes {shape}{_reason(saved)}"
        )
    observation = body.reset(saved.seed)
    if body.is_slow:  # it tells each state's observation, so two steps do as a check
        for step in {steps[0], steps[-1]}:
            body.restore(saved.states[step])
            _take(saved, actions[step], step, body)
        chosen = saved.states[steps.start : steps.stop + 1]
        instants = [_at(state, body, body.restore(state)) for state in chosen]
    else:  # from the rollout's start, so that the env's own counters are right
        told = body.restore(saved.states[0])
        instants = [_at(saved.states[0], body, observation if told is None else told)]
        for step in range(steps.stop):
            if step < steps.start:
                instants.clear()
            instants.append(_take(saved, actions[step], step, body))
    return Reference.of(instants, actions[steps.start : steps.stop], seed=saved.seed)


def _at(state: State, body: Body, observation: Any) -> Instant:
    return Instant(body.pose(), _unpadded(state), body.carried(), observation)


def _take(saved: Saved, action: Any, step: int, body: Body) -> Instant:
    """Takes the step, and leaves the body in the state that was saved after it."""
    reached = Instant.of(body, body.step(action.copy())[0])
    if np.array_equal(reached.state, state := _unpadded(saved.states[step + 1])):
        return reached
    body.restore(state, reached.carried)
    if not (error := reached.pose.error(pose := body.pose())) <= MOST_STEP_ERROR:
        raise InputError(
            f"at step {step}, the action of {saved.name} does not lead to its next state (the "
            f"tracking error is {error:.2g}){_reason(saved)}"
        )
    return Instant(pose, state, reached.carried, reached.observation)


def _unpadded(state: State) -> State:
    if state.dtype == np.uint8:  # JSON
        return np.frombuffer(state.tobytes().rstrip(), np.uint8)
    return state


def _reason(saved: Saved) -> str:
    if saved.env.wrappers:
        return ": save it without the wrappers that change or repeat actions"
    if saved.env.physics:
        return ": it was saved under drawn physics, and a reference needs the model's own"
    if saved.env.tracking:
        return ": it is of a tracking model, whose actions are not the simulator's"
    return ": the body has changed since, or its state cannot be restored exactly"
