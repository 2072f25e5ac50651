"""The embedded run: every role from one command, on Ray or in this one process."""

from __future__ import annotations

import logging
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from footfall.core.config import Config
from footfall.core.errors import InputError, RunError
from footfall.core.hub import Hub
from footfall.core.imports import without_collections
from footfall.core.reports import Task
from footfall.learner.requests import Requests
from footfall.services.callbacks import Callbacks, Listener
from footfall.services.job import Job
from footfall.services.lifetime import in_background, on_signals
from footfall.services.ray_start import head_start
from footfall.services.run_directory import RunDirectory
from footfall.services.settings.sources import Sources
from footfall.sims.named_code import users_lines

if TYPE_CHECKING:
    from footfall.learner.loop import Learner
    from footfall.services.learner_role import Result

log = logging.getLogger(__name__)

type _Roles = tuple[Hub, Callable[..., Learner]]  # their hub, and the maker of a learner to suit


def launch(
    sources: Sources,
    *,
    progress: bool = True,
    callbacks: Callbacks | None = None,
    job: Job | None = None,
) -> Result:
    directory, config = RunDirectory.of(sources)
    job = job or Job()
    job.check(config)
    requests = job.requests
    with ExitStack() as stack:
        stack.enter_context(_saying_how_to_resume(directory))
        stack.enter_context(_raising_the_users_error(requests))
        is_private = not (config.one_process or job.hosts)
        node = stack.enter_context(head_start(config.ray)) if is_private else None
        with without_collections():  # while Ray starts
            from footfall.evaluator.zoo import Zoo
            from footfall.services.display import display
            from footfall.services.learner_role import LearnerRole
            from footfall.sims.factory import announce_default_limit

        with _uncovering_the_users_error(config):
            task = check(config, directory)
        role = LearnerRole(config, directory, requests)
        stack.enter_context(directory.locked())
        stack.enter_context(directory.zoo_locked())
        stack.enter_context(on_signals(partial(_on_signal, requests, config)))
        show = stack.enter_context(display(enabled=progress, lines=config.one_process))
        # No other thread may print while an env is at a breakpoint.
        meanwhile = (lambda status: None) if config.one_process else show
        zoo = Zoo(directory.path)
        service = stack.enter_context(job.service(config.service, directory.path))
        stack.enter_context(role.facing_users(zoo, meanwhile, all_metrics=True, service=service))
        log.info("%s on %s, in %s", config.algorithm.name.upper(), config.env.id, directory.path)
        if config.run_dir is None:
            log.info("to resume it later: %s", directory.resume_command)
        announce_default_limit(config.stage_envs[0])
        listener = Listener(callbacks or Callbacks(), requests)
        if config.one_process:
            roles = _in_turn(task, directory.path, requests, listener)
        else:
            cpus = stack.enter_context(job.on_ray(config, directory.path, node))
            roles = _on_ray(config, directory.path, cpus, listener)
        hub, build = stack.enter_context(roles)

        def new_learner(*arguments: Any) -> Learner:
            learner = build(*arguments)
            listener.skip(zoo.entries())

            def on_reports() -> None:
                training = learner.training
                listener.deliver(
                    training.steps, training.curriculum.stage, learner.evaluator_report
                )
                if config.one_process:
                    show(role.status())

            learner.on_reports.append(on_reports)
            return learner

        return role.train(hub, sources.file, task, new_learner)


def _on_signal(requests: Requests, config: Config) -> None:
    """In one process no watchdog ends a step that hangs, so the third signal does."""
    requests.signal()
    if config.one_process and requests.signals == 3:
        log.warning("interrupted in:\n%s", "".join(traceback.format_stack()[-8:-2]).rstrip())
        raise KeyboardInterrupt


@contextmanager
def _raising_the_users_error(requests: Requests) -> Iterator[None]:
    """As itself, and so with its own traceback, once the run has been saved."""
    try:
        yield
    except RunError:
        if not requests.error:
            raise
    if requests.error:
        raise requests.error


@contextmanager
def _uncovering_the_users_error(config: Config) -> Iterator[None]:
    """In one process, an error in building the user's env goes up as one in its steps does."""
    try:
        yield
    except InputError as error:
        cause = error.__cause__
        if config.one_process and config.workers.raise_errors and cause and users_lines(cause):
            raise cause from cause.__cause__
        raise


@contextmanager
def _saying_how_to_resume(directory: RunDirectory) -> Iterator[None]:
    try:
        yield
    except RunError as error:
        if directory.record():
            gap = "\n" if "\n" in str(error) else ". "
            error.args = (f"{error}{gap}To resume: {directory.resume_command}",)
        raise


def check(config: Config, directory: RunDirectory) -> Task:
    """Find what is wrong with the input before any role is started or anything is written."""
    from footfall.learner import defaults, memory, warm_start
    from footfall.services import wandb_log
    from footfall.services.task_checks import check_tasks
    from footfall.sims.task import describe

    wandb_log.check(config.wandb)
    check_tasks(config)
    task = describe(config.stage_envs, with_script=True)
    if config.evaluation_envs != config.stage_envs:
        scored = describe([config.stage_envs[0], *config.evaluation_envs], with_script=True)
        task = replace(task, sources=scored.sources | task.sources)
    config.algorithm.fitted(task.spaces)
    directory.check_task(task)
    if not config.learner.device.startswith("cuda"):
        actors = (
            0 if config.ray.address or config.one_process else defaults.actor_count(config, task)
        )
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
def _in_turn(task: Task, run_dir: Path, requests: Requests, listener: Listener) -> Iterator[_Roles]:
    with without_collections():
        from footfall.learner.defaults import untimed
        from footfall.services.one_process import Turns

    with closing(Turns(untimed(task), run_dir, requests)) as turns:
        turns.census.on_episodes = listener.note
        yield turns.hub, turns.learner


@contextmanager
def _on_ray(config: Config, run_dir: Path, cpus: float, listener: Listener) -> Iterator[_Roles]:
    from footfall.services import evaluator_process, roles
    from footfall.services.hubs.ray_hub import RayHub

    def learner(*arguments: Any) -> Learner:
        from footfall.learner.loop import Learner  # whose torch loads while an actor starts

        return Learner(*arguments)

    setup, hub = roles.worker_setup(config, cpus), RayHub()
    fleet = roles.fleet(config, setup, hub)
    fleet.on_episodes = listener.note
    with (
        in_background(fleet.run),
        in_background(partial(evaluator_process.keep_alive, config, run_dir, setup, hub)),
    ):
        yield hub, learner
