"""dm_control's suite and manipulation tasks, through Shimmy."""

import io
import math
import warnings
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from footfall.sims.rendering import choose_opengl

choose_opengl()  # dm_control chooses once, on import, and some of its tasks draw as they reset

# Shimmy reports each optional library that it lacks. dm_control turns deprecation warnings on for
# the whole process, and then causes several at each step.
with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import dm_control.suite
    import shimmy  # noqa: F401

_SUITE = {f"dm_control/{domain}-{task}-v0" for domain, task in dm_control.suite.ALL_TASKS}


def make(spec: EnvSpec, **arguments: Any) -> gym.Env[Any, Any]:
    if spec.id in _SUITE:  # at its own limit it would start anew, whatever `env.time_limit` says
        task = {"time_limit": math.inf}
        if spec.name.startswith("lqr-"):  # its springs are drawn once, and would differ by copy
            task["random"] = 0
        arguments["task_kwargs"] = task | (arguments.get("task_kwargs") or {})
    view = arguments.pop("render_kwargs", None) or {}
    env = gym.make(spec, **arguments)
    inner: Any = env.unwrapped
    camera = 0 if inner.physics.model.ncam else -1  # the first follows the body
    inner.render_kwargs = {"width": 480, "height": 480, "camera_id": camera, **view}
    inner.metadata = inner.metadata | {"render_fps": 1 / inner.dt}  # Shimmy's is a step in ms
    return env


def _create(env_id: str, **arguments: Any) -> Any:
    return _CREATORS[env_id](**arguments)


# A spec is pickled for workers. Shimmy's own would have them import it, and not quietly.
_CREATORS: dict[str, Any] = {}
for _spec in gym.registry.values():
    if _spec.namespace == "dm_control":
        _CREATORS[_spec.id], _spec.entry_point = _spec.entry_point, partial(_create, _spec.id)
