"""The order of a check's parts."""

import os
import statistics
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from math import inf
from typing import Any

import psutil

from footfall.core.config import Config
from footfall.core.errors import InputError
from footfall.core.machine import held_bytes
from footfall.learner import defaults, warm_start
from footfall.services.check import contract, costs
from footfall.services.check.repeats import repeat
from footfall.services.check.results import Check, Finding, Speed
from footfall.services.check.survey import Survey
from footfall.services.check.symptoms import symptoms
from footfall.services.settings.sources import Sources
from footfall.services.task_checks import check_tasks
from footfall.sims import mujoco_warnings
from footfall.sims.factory import make_lazily
from footfall.sims.task import describe, spaces_of

SECONDS, STEPS = 20.0, 5000
SURVEY_SHARE, REPEATS_SHARE, LEARNER_SHARE = 0.5, 0.3, 0.2  # of the seconds


def check(
    config: str | os.PathLike[str] | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    seconds: float = SECONDS,
    steps: int = STEPS,
    **settings: Any,
) -> Check:
    """Check an env as `footfall check` does. Other arguments are those of `footfall.train`."""
    given = {key: value for key, value in settings.items() if value is not None}
    name = None if config is None else os.fspath(config)
    return examine(Sources(name, (given, set or {})).config(), seconds, steps)


def examine(
    config: Config,
    seconds: float = SECONDS,
    steps: int = STEPS,
    alive: Callable[[], None] = lambda: None,
) -> Check:
    """`alive` is called between steps, for a watchdog."""
    if not (0 < seconds < inf and steps >= 1):
        raise InputError("a check needs more than 0 seconds, and at least 1 step")
    if not config.env.id:
        raise InputError("say what to check: --env ID, a preset, or a config with env.id")
    own, before = config.stage_envs[0], held_bytes(psutil.Process())
    check_tasks(config)
    mujoco_warnings.listen()
    with closing(make_lazily(own)) as env:
        library = max(0, held_bytes(psutil.Process()) - before)
        try:
            spaces, space = spaces_of(env), env.observation_space
        except InputError as error:
            remedy = "Change the env's space, or convert it with a wrapper in env.wrappers."
            return Check(own.id, (Finding("error", "spaces", f"Unusable: {error}", remedy),))
        alive()
        broken = [*contract.gymnasium_findings(env)]
        alive()
        broken += contract.reused_buffers(env, spaces, config.seed)
    mujoco_warnings.take_instability()  # or it would be blamed on the next env
    alive()
    task = describe([*config.stage_envs, *config.evaluation_envs])
    config.algorithm.fitted(task.spaces)  # each refuses what `train` would
    warm_start.check(config.start, task.spaces)

    survey = Survey(own, task.spaces)
    survey.run(config.seed, steps, SURVEY_SHARE * seconds, alive)
    findings = [*symptoms(survey, space, config)]
    if not survey.kept:
        return Check(own.id, _in_order(findings, broken))
    repeats = repeat(own, task.spaces, config.seed, REPEATS_SHARE * seconds, alive)
    if not (survey.faults and repeats.deterministic is None):  # the same fault once more
        findings += repeats.findings

    task = replace(task, step_seconds=statistics.median(survey.seconds))
    config = defaults.fit(config, defaults.untimed(task) if config.one_process else task)
    pace, learner = costs.time_learner(config, task, survey, LEARNER_SHARE * seconds, alive)
    memory = costs.memory_of(config, task, pace, library, repeats.env_bytes, learner)
    findings += costs.lack_of_room(config, task, pace, memory)
    speed = Speed(
        kind=defaults.level_of(task).name,
        steps=len(survey.seconds),
        episodes=len(survey.episodes),
        step_seconds=statistics.median(survey.seconds),
        slowest_seconds=max(survey.seconds),
        steps_per_second=len(survey.seconds) / sum(survey.seconds),
    )
    ordered = _in_order(findings, broken)
    return Check(own.id, ordered, speed, survey.scales(), repeats.deterministic, pace, memory)


def _in_order(*groups: list[Finding]) -> tuple[Finding, ...]:
    every = (finding for group in groups for finding in group)
    return tuple(sorted(every, key=lambda finding: finding.level != "error"))
