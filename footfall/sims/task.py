"""Describes a simulator to those who never build it."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.reports import Task
from footfall.core.spaces import Spaces
from footfall.sims import mujoco_warnings
from footfall.sims.factory import Env, make_lazily
from footfall.sims.gym_spaces import plain_spaces
from footfall.sims.history import history_in
from footfall.sims.mirroring import with_mirror
from footfall.sims.multitask import multitask_in
from footfall.sims.sources import body_sources, code_of, code_sources, task_bodies
from footfall.sims.task_sets import task_envs, task_set


def describe(envs: Sequence[EnvConfig], *, with_script: bool = False) -> Task:
    """Builds each env once. One policy serves them all, so their spaces must agree.

    `with_script` is for the user's own process: workers hold a copy of that code, which no edit
    reaches.
    """
    mujoco_warnings.listen()
    found: list[Spaces] = []
    sources: dict[str, str] = {}
    for config in {repr(config): config for config in envs}.values():
        with closing(make_lazily(config)) as env:
            spaces = spaces_of(env)
            found.append(with_mirror(spaces, env, config.id) if config.mirror else spaces)
            sources |= body_sources(config, env)
            course = env.get_wrapper_attr("course") if config.tracking else None
            code = code_of(config, env)
            if (multitask := multitask_in(env)) and task_set(config):
                tasks = zip(
                    multitask.survey(), multitask.task_names, task_envs(config), strict=True
                )
                for own_env, name, own in tasks:
                    sources |= task_bodies(name, own, own_env)
                    code += code_of(own, own_env)
            elif multitask and any(turn.held_out for turn in multitask.tasks.turns):
                raise InputError(
                    f"{config.id} holds out tasks or goals that actors would train on: list its "
                    "tasks in env.tasks instead"
                )
            sources |= code_sources(code, with_script=with_script)
        if difference := found[0].difference(found[-1]):
            raise InputError(f"stages and evaluation must share the env's spaces: {difference}")
    return Task(found[0], tuple(envs), sources, course=course)


def spaces_of(env: Env) -> Spaces:
    if multitask := multitask_in(env):
        spaces = plain_spaces(env, multitask.tasks.trained, multitask.layout.holder)
    else:
        spaces = plain_spaces(env)
    return replace(spaces, remembered=history.values) if (history := history_in(env)) else spaces
