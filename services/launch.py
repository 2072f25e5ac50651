"""The embedded run: every role from one command, on a hub inside Ray."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from footfall.core.config import Config
from footfall.core.errors import InputError, RunError
from footfall.core.hub import Hub
from footfall.core.imports import without_collections
from footfall.core.reports import Task
from footfall.learner.requests import Requests
from footfall.services.lifetime import in_background, on_signals
from footfall.services.ray_start import head_start, ray_session
from footfall.services.run_directory import RunDirectory
from footfall.services.settings.sources import Sources

if TYPE_CHECKING:
    from footfall.services.learner_role import Result

log = logging.getLogger(__name__)


def launch(sources: Sources, *, progress: bool = True) -> Result:
    directory, config = RunDirectory.of(sources)
    with ExitStack() as stack:
        stack.enter_context(_saying_how_to_resume(directory))
        node = stack.enter_context(head_start(config.ray))
        with without_collections():  # while Ray starts
            from footfall.evaluator.zoo import Zoo
            from footfall.services.display import display
            from footfall.services.learner_role import LearnerRole
            from footfall.sims.factory import announce_default_limit

        task = _check(config, directory)
        requests = Requests()
        role = LearnerRole(config, directory, requests)
        stack.enter_context(directory.locked())
        stack.enter_context(directory.zoo_locked())
        stack.enter_context(on_signals(requests.signal))
        show = stack.enter_context(display(enabled=progress))
        stack.enter_context(role.facing_users(Zoo(directory.path), show, all_metrics=True))
        log.info("%s on %s, in %s", config.algorithm.name.upper(), config.env.id, directory.path)
        if config.run_dir is None:
            log.info("to resume it later: %s", directory.resume_command)
        announce_default_limit(config.stage_envs[0])
        cpus = stack.enter_context(ray_session(config.ray, requests.interrupted, node))
        hub = stack.enter_context(_other_roles(config, directory.path, cpus))
        return role.train(hub, sources.file, task)


@contextmanager
def _saying_how_to_resume(directory: RunDirectory) -> Iterator[None]:
    try:
        yield
    except RunError as error:
        if directory.record():
            gap = "\n" if "\n" in str(error) else ". "
            error.args = (f"{error}{gap}To resume: {directory.resume_command}",)
        raise


def _check(config: Config, directory: RunDirectory) -> Task:
    """Find what is wrong with the input before any role is started or anything is written."""
    from footfall.learner import defaults, memory, warm_start
    from footfall.services.task_checks import check_tasks
    from footfall.sims.task import describe

    check_tasks(config)
    task = describe(config.stage_envs, with_script=True)
    if config.evaluation_envs != config.stage_envs:
        scored = describe([config.stage_envs[0], *config.evaluation_envs], with_script=True)
        task = replace(task, sources=scored.sources | task.sources)
    config.algorithm.fitted(task.spaces)
    directory.check_task(task)
    if not config.learner.device.startswith("cuda"):
        actors = 0 if config.ray.address else defaults.actor_count(config, task)
        try:
            memory.check_room(memory.footprint(config, task.spaces), workers=actors + 1)
        except InputError:
            from footfall.learner.device import named_device  # only now, as torch is slow to load

            if named_device(config.learner).type == "cpu":
                raise
    if directory.record() is None:
        warm_start.check(config.start, task.spaces)
    return task


@contextmanager
def _other_roles(config: Config, run_dir: Path, cpus: float) -> Iterator[Hub]:
    from footfall.services import evaluator_process, roles
    from footfall.services.hubs.ray_hub import RayHub

    setup, hub = roles.worker_setup(config, cpus), RayHub()
    with (
        in_background(roles.fleet(config, setup, hub).run),
        in_background(partial(evaluator_process.keep_alive, config, run_dir, setup, hub)),
    ):
        yield hub
