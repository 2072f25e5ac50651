"""Meta-World's 50 tasks, each with a goal that the reset's seed picks, and its sets of them."""

import math
import warnings
from collections.abc import Iterable
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np
from gymnasium.envs.registration import EnvSpec
from metaworld.env_dict import ALL_V3_ENVIRONMENTS, ML10_V3, MT10_V3, MT50_V3
from metaworld.policies import ENV_POLICY_MAP
from numpy.typing import NDArray

from footfall.core.env_config import TaskConfig
from footfall.core.errors import InputError
from footfall.sims.registry import TASK_SETS
from footfall.sims.task_sets import Suite

_ML_GOALS = 50  # for each task, as `metaworld._N_GOALS`

# The arm and the whole table, from the front. Meta-World's nearer cameras are upside down.
_VIEW = {"lookat": np.array([0, 0.6, 0.15]), "distance": 1.4, "azimuth": 215, "elevation": -25}


def _tasks(names: Iterable[str], *, held_out: bool = False) -> tuple[TaskConfig, ...]:
    return tuple(TaskConfig(f"Meta-World/{name}", held_out=held_out) for name in names)


# The ML benchmarks tell a policy neither its goal nor its task.
SUITES = {
    "Meta-World/MT10": Suite(_tasks(MT10_V3)),
    "Meta-World/MT50": Suite(_tasks(MT50_V3)),
    "Meta-World/ML1": Suite(
        _tasks(MT50_V3), {"hide_goal": True}, "keep", _ML_GOALS, _ML_GOALS, takes_one=True
    ),
    "Meta-World/ML10": Suite(
        _tasks(ML10_V3["train"]) + _tasks(ML10_V3["test"], held_out=True),
        {"hide_goal": True},
        "keep",
        _ML_GOALS,
    ),
}


def make(spec: EnvSpec, **arguments: Any) -> gym.Env[Any, Any]:
    if spec.entry_point is None:
        raise InputError(f"{spec.id} is a vector env: choose a task, or one of {', '.join(SUITES)}")
    return Seeded(gym.make(spec, **arguments))


def single_task(task: str, hide_goal: bool = False, **arguments: Any) -> Any:
    """Meta-World's own MT1 draws from 50 goals that differ in each process."""
    env = ALL_V3_ENVIRONMENTS[task](**arguments)
    env._set_task_called = env.seeded_rand_vec = True
    env._freeze_rand_vec, env._partially_observable = False, hide_goal
    del env.sawyer_observation_space  # cached with the goal hidden
    env.observation_space = env.sawyer_observation_space
    env.max_path_length = math.inf  # past its own limit it would raise
    env.mujoco_renderer.default_cam_config = _VIEW
    return env


class Seeded(gym.ObservationWrapper[Any, Any, Any]):
    """Takes the seed that Meta-World's reset ignores, and readies the scene for a first frame."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        env: Any = self.unwrapped
        gym.Env.reset(env, seed=seed)
        start = super().reset(seed=seed, options=options)
        # Its reset moves the goal and the furniture in the model alone, so the first frame would
        # show them where they were. This places them as its step does.
        mujoco.mj_kinematics(env.model, env.data)
        for site in env._target_site_config:
            env._set_pos_site(*site)
        return start

    def observation(self, observation: NDArray[np.float64]) -> NDArray[np.float64]:
        env: Any = self.unwrapped
        self.own_observation = observation.copy()  # for the expert, under any other wrappers
        if env._partially_observable:
            self.own_observation[-3:] = env._get_pos_goal()
        return observation


class Expert:
    """The scripted policy that Meta-World has for the episode's task. It sees a hidden goal."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        self._env = env
        warnings.filterwarnings("ignore", r"Constant\(s\) may be too high")  # they rely on clipping

    def begin(self) -> None:
        tasks = {kind: task for task, kind in ALL_V3_ENVIRONMENTS.items()}
        task = next(tasks[kind] for kind in type(self._env.unwrapped).__mro__ if kind in tasks)
        self._policy = ENV_POLICY_MAP[task]()

    def advise(self, observation: Any) -> NDArray[np.float32]:
        own = self._env.get_wrapper_attr("own_observation").copy()  # some scripts write in it
        return np.clip(np.asarray(self._policy.get_action(own), np.float32), -1, 1)


for _task in ALL_V3_ENVIRONMENTS:
    gym.register(f"Meta-World/{_task}", f"{__name__}:single_task", kwargs={"task": _task})
for _id in SUITES.keys() - gym.registry.keys():
    gym.register(_id, TASK_SETS, kwargs={"tasks": _id})
