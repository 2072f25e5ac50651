"""A multi-task env from the envs and ids that a user's program gives."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
from pydantic import ValidationError

from footfall.core.env_config import EnvConfig, OneHot, TaskConfig
from footfall.core.errors import InputError
from footfall.core.wire import from_plain
from footfall.sims.factory import Env, make_task
from footfall.sims.multitask import MultiTask
from footfall.sims.shelf import Shelf
from footfall.sims.task_sets import task_envs, task_set


def multitask(
    tasks: str | Sequence[Env | str] | Mapping[str, Env | str],
    *,
    task: str | int | None = None,
    task_sampling: str | None = None,
    one_hot: OneHot | None = None,
    goals: int | None = None,
    held_out_goals: int | None = None,
    **kwargs: Any,
) -> MultiTask:
    """One Gymnasium env over a list of envs or ids, a dict of them by name, or the id of a set.

    The named arguments are the settings of `env`. The others go to each env that is made from an
    id. Closing it closes the envs that it was given.
    """
    if task_sampling == "learning":
        raise InputError("task_sampling `learning` needs a run's scores: use footfall.train")
    given = (
        []
        if isinstance(tasks, str)
        else [*(tasks.values() if isinstance(tasks, Mapping) else tasks)]
    )
    if not tasks:
        raise InputError("a multi-task env needs at least one task")
    names = list(tasks) if isinstance(tasks, Mapping) else [""] * len(given)
    settings = {
        "id": tasks if isinstance(tasks, str) else "",
        "tasks": [TaskConfig(_id(env), name) for env, name in zip(given, names, strict=True)],
        "task": task,
        "task_sampling": task_sampling,
        "one_hot": one_hot,
        "goals": goals,
        "held_out_goals": held_out_goals,
    }
    try:
        config = from_plain(EnvConfig, settings)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{first['loc'][0]} cannot be {first['input']!r}: {first['msg']}"
        ) from error
    if (chosen := task_set(config)) is None:
        raise InputError(f"{tasks} is one env: give a list")
    configs = task_envs(config)
    ready = {index: env for index, env in enumerate(given) if not isinstance(env, str)}
    shelf = Shelf(lambda index: make_task(configs[index], **kwargs), len(configs), ready)
    return MultiTask(chosen, shelf).surveyed()


def _id(env: Env | str) -> str:
    if isinstance(env, str):
        return env
    if not isinstance(env, gym.Env):
        raise InputError(f"a task is a Gymnasium env or an id, not {env!r:.80}")
    return env.unwrapped.spec.id if env.unwrapped.spec else type(env.unwrapped).__name__
