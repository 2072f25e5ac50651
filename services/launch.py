"""The embedded run: every role from one command, on a hub inside Ray."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from footfall.core import machine
from footfall.core.config import DEFAULT_TIME_LIMIT, Config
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
        node = stack.enter_context(head_start(config.ray))
        with without_collections():  # while Ray starts
            from footfall.evaluator.zoo import Zoo
            from footfall.services.display import display
            from footfall.services.learner_role import LearnerRole
            from footfall.sims.factory import find_spec

        task = _check(config, directory)
        requests = Requests()
        role = LearnerRole(config, directory, requests)
        stack.enter_context(directory.locked())
        stack.enter_context(on_signals(requests.signal))
        show = stack.enter_context(display(enabled=progress))
        stack.enter_context(role.facing_users(Zoo(directory.path), show, all_metrics=True))
        log.info("%s on %s, in %s", config.algorithm.name.upper(), config.env.id, directory.path)
        if not (config.env.time_limit or find_spec(config.env.id).max_episode_steps):
            log.info("the env has no time limit: env.time_limit is %d steps", DEFAULT_TIME_LIMIT)
        cpus = stack.enter_context(ray_session(config.ray, requests.interrupted, node))
        hub = stack.enter_context(_other_roles(config, directory.path, cpus))
        return role.train(hub, sources.file, task)


def _check(config: Config, directory: RunDirectory) -> Task:
    """Find what is wrong with the input before any role is started or anything is written."""
    from footfall.learner import defaults, warm_start
    from footfall.sims.task import describe

    task = describe(config.stage_envs)
    if config.evaluation_envs != config.stage_envs:
        describe([config.stage_envs[0], *config.evaluation_envs])
    config.algorithm.fitted(task.spaces)
    directory.check_task(task)
    if not config.learner.device.startswith("cuda"):
        capacity = config.learner.replay_capacity
        defaults.check_replay_fits(capacity, task.spaces, machine.memory_bytes(), "this machine")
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
