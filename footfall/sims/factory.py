"""Builds the env that a config describes."""

import logging
import re
import sys
import warnings
from contextlib import suppress
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from footfall.core.env_config import DEFAULT_TIME_LIMIT, EnvConfig
from footfall.core.errors import InputError, nearest
from footfall.core.robot_config import ROBOT
from footfall.sims.families import FAMILIES, family_of
from footfall.sims.history import History
from footfall.sims.multitask import MultiTask
from footfall.sims.named_code import find_code, import_module, in_one_line
from footfall.sims.registry import HOPPER_PARAMS
from footfall.sims.shelf import Shelf, shared
from footfall.sims.task_sets import task_envs, task_set
from footfall.sims.teachers import Advised

log = logging.getLogger(__name__)

Env = gym.Env[Any, Any]

NO_LIMIT = -1  # as `gymnasium.make` takes it


def make(config: EnvConfig, **options: Any) -> Env:
    """The env with its time limit, wrappers and shaping; `options` go to `gymnasium.make`."""
    if tasks := task_set(config):
        return _finish(MultiTask(tasks, _shelf(config, **options)).surveyed(), config)
    return _finish(make_task(config, **options), config)


def make_lazily(config: EnvConfig, *, share: bool = False) -> Env:
    """As `make`, but a task is built, and its spaces are checked, when it is first played.

    With `share`, it draws on the same idle envs as others of its config on this thread.
    """
    if not (tasks := task_set(config)):
        return make(config)
    shelf = shared(_shelf(config), repr(config)) if share else _shelf(config)
    return _finish(MultiTask(tasks, shelf), config)


def _shelf(config: EnvConfig, **options: Any) -> Shelf:
    if config.tracking:
        raise InputError(f"env.tracking is for one env, and {config.id} is a set of tasks")
    configs = task_envs(config)
    return Shelf(lambda task: make_task(configs[task], **options), len(configs))


def make_task(config: EnvConfig, **options: Any) -> Env:
    """One env with its time limit and wrappers."""
    if task_set(config):
        raise InputError(f"{config.id} is a set of tasks, so it cannot be a task of another")
    spec = find_spec(config.id)
    # Shimmy, once dm_control has loaded it, offers to import any module for an old Gym env.
    if config.id.startswith("GymV2") and ":" in str(config.kwargs.get("env_id")):
        raise InputError(f"{config.id} would import code: if you trust it, add shimmy: to the id")
    limit = _own_limit(spec) or DEFAULT_TIME_LIMIT
    arguments = {
        "max_episode_steps": limit,
        "disable_env_checker": True,
        **config.kwargs,
        **options,
    }
    if config.tracking:  # the reference's end is the limit; another goes outside `Tracking`
        arguments["max_episode_steps"] = NO_LIMIT
    elif config.time_limit:
        arguments["max_episode_steps"] = config.time_limit
    doing, physics = f"make {config.id}", config.physics
    try:
        if spec.id == HOPPER_PARAMS:  # its parameters go where any env's would
            from footfall.sims.physics.hopper import take_physics

            own = take_physics(arguments)
            physics = physics.over(own) if physics else own
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            env = _build(spec, **arguments)
        if config.observation_keys:
            env = _keep(env, config)
        if config.tracking:
            from footfall.sims.tracking.env import Tracking  # which imports this module

            doing = f"track the reference in {config.id}"
            env = Tracking(env, config)
            if given := given_limit(config):
                env = gym.wrappers.TimeLimit(env, given)
        if config.wrappers:
            env = RewardTally(env)
        for wrapper in config.wrappers:
            doing = f"wrap {config.id} in {wrapper.name}"
            env = find_code(wrapper.name)(env, **wrapper.kwargs)
            if isinstance(env, gym.wrappers.NormalizeObservation | gym.wrappers.NormalizeReward):
                raise InputError(
                    f"leave out the wrapper {wrapper.name}: its statistics would differ in each "
                    "simulator and be in no model. The algorithm scales observations and rewards"
                )
        if physics:
            from footfall.sims.physics.env import Physics  # which imports this module

            doing = f"set the physics of {config.id}"
            env = Physics(env, physics)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"cannot {doing}: {in_one_line(error)}") from error
    return env


def _finish(env: Env, config: EnvConfig) -> Env:
    try:
        env = Advised(env, config.teacher) if config.teacher else env
    except InputError:
        raise
    except Exception as error:
        cause = in_one_line(error)
        raise InputError(f"cannot set up the teacher {config.teacher}: {cause}") from error
    env = Shaping(env, config.shaping) if config.shaping else env
    return _with_history(env, config) if config.history else env


def _with_history(env: Env, config: EnvConfig) -> Env:
    """A task's one-hot and physical parameters never change in an episode, so they are left out.

    Identification also counts on the parameters being in one place.
    """
    from footfall.sims.task import spaces_of  # which imports this module

    spaces = spaces_of(env)
    values = spaces.task_columns.start
    if module := sys.modules.get("footfall.sims.physics.env"):
        physics = module.find_physics(env)
        values = columns.start if physics and (columns := physics.columns(env)) else values
    return History(env, spaces, config.history, values=values, actions=config.history_actions)


def _build(spec: EnvSpec, max_episode_steps: int | None, **arguments: Any) -> Env:
    if not (family := family_of(spec.id)):
        return gym.make(spec, max_episode_steps, **arguments)
    # The limit goes outside a family's wrappers, which may take several steps for one.
    env: Env = family.load().make(spec, max_episode_steps=NO_LIMIT, **arguments)
    limit = max_episode_steps or _own_limit(spec) or NO_LIMIT
    return env if limit == NO_LIMIT else gym.wrappers.TimeLimit(env, limit)


def _keep(env: Env, config: EnvConfig) -> Env:
    space = env.observation_space
    if not isinstance(space, gym.spaces.Dict):
        raise InputError(f"env.observation_keys is for a dict, and {config.id} gives none")
    for key in config.observation_keys:
        if key not in space.keys():  # noqa: SIM118 (`in` tests an observation)
            raise InputError(
                f"env.observation_keys: {config.id} has no {key}, only {', '.join(space.keys())}"
            )
    kept = [key for key in space if key in config.observation_keys]
    filtered: Env = gym.wrappers.FilterObservation(env, kept)
    return filtered


def _own_limit(spec: EnvSpec) -> int | None:
    family = family_of(spec.id)
    return spec.max_episode_steps or (family.time_limit if family else None)


def given_limit(config: EnvConfig) -> int | None:
    """The time limit that the settings give, if any."""
    limit = config.time_limit or config.kwargs.get("max_episode_steps")
    return None if limit == NO_LIMIT else limit


def lacks_limit(config: EnvConfig) -> bool:
    """Whether some task's episodes are cut by footfall's default."""
    for own in () if config.tracking else task_envs(config):
        limits = own.time_limit, own.kwargs.get("max_episode_steps")
        if not (any(limits) or _own_limit(find_spec(own.id))):
            return True
    return False


def announce_default_limit(config: EnvConfig) -> None:
    if lacks_limit(config):
        log.info("the env has no time limit: env.time_limit is %d steps", DEFAULT_TIME_LIMIT)


def find_spec(env_id: str) -> EnvSpec:
    module, _, name = env_id.rpartition(":")
    if module:
        import_module(module)
    if family := family_of(name):
        family.load()
    if name not in gym.registry and name.endswith(".xml"):
        raise InputError(f"{name} is no env id: give {ROBOT}, and the file as env.kwargs.xml_file")
    if name not in gym.registry:
        raise InputError(f"unknown env {env_id}{_nearest_id(name)}")
    return gym.registry[name]


def _nearest_id(name: str) -> str:
    known = set(gym.registry)
    for family in () if family_of(name) else FAMILIES:
        with suppress(InputError):
            family.load()
    # Libraries also register ids that work only with their `module:`.
    specs = [spec for spec in gym.registry.values() if spec.id in known or family_of(spec.id)]
    specs.sort(key=lambda spec: spec.version or 0)
    newest = {spec.id.rpartition("-v")[0]: spec.id for spec in specs}
    ids = [*newest.values(), *(family.example for family in FAMILIES)]
    namesakes = [id for id in ids if _stem(id) == _stem(name)]
    return nearest(name, list(filter(family_of, namesakes)) or namesakes or ids)


def _stem(env_id: str) -> str:
    return re.sub(r".*/|-v\d+$", "", env_id).lower()


class RewardTally(gym.RewardWrapper[Any, Any]):
    """Lies under the user's wrappers, so that they cannot change the env's own reward."""

    _total = 0.0

    def reward(self, reward: SupportsFloat) -> SupportsFloat:
        self._total += as_number(reward)
        return reward

    def take_own_reward(self) -> float:
        """The env's rewards since the last call. A wrapper may take several steps for one."""
        total, self._total = self._total, 0.0
        return total


def as_number(reward: Any) -> float:
    """A reward is often an array of one value."""
    return float(reward if isinstance(reward, float) else np.asarray(reward).item())


class Shaping(gym.Wrapper[Any, Any, Any, Any]):
    """Puts the result of a user's function into `info["shaping_reward"]`."""

    def __init__(self, env: Env, function: str) -> None:
        super().__init__(env)
        if ":" not in function:
            raise InputError(f"env.shaping takes module:function, not {function!r}")
        self._function = find_code(function)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        shaped = self._function(observation, action, reward, terminated, info)
        return observation, reward, terminated, truncated, info | {"shaping_reward": shaped}
