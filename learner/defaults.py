"""The defaults that follow from the simulator and the machine."""

import logging
from dataclasses import dataclass, replace
from math import ceil

from footfall.core import machine
from footfall.core.config import Config
from footfall.core.errors import InputError
from footfall.core.recipe import known
from footfall.core.reports import Task
from footfall.core.spaces import Spaces

log = logging.getLogger(__name__)

ACTOR_BYTES = 600 * 2**20


@dataclass(frozen=True)
class Level:
    name: str
    below_seconds: float  # for one step
    updates_per_step: float
    warmup_steps: int
    envs: int
    checkpoint_seconds: float
    final_seconds: float


# The dearer a step, the more updates it is worth, and the less a shared policy call saves.
LEVELS = (
    Level("fast", 0.002, 0.125, 10_000, 8, 3, 60),
    Level("medium", 0.02, 0.5, 2000, 4, 20, 240),
    Level("slow", float("inf"), 2, 500, 1, 60, 900),
)
MOST_UPDATES = {"cpu": 750, "cuda": 3750}  # a second: half as much again as a learner makes
UNTIMED_STEP_SECONDS = 0.0005
FEW_ACTIONS = 6


def level_of(task: Task) -> Level:
    return next(level for level in LEVELS if (task.step_seconds or 0) < level.below_seconds)


def fit(config: Config, task: Task) -> Config:
    """The config with every such default filled in, to be stored with the run."""
    level, learner, evaluation = level_of(task), config.learner, config.evaluation
    fitted = replace(
        config,
        learner=replace(
            learner,
            updates_per_step=learner.updates_per_step or level.updates_per_step,
            warmup_steps=learner.warmup_steps or min(level.warmup_steps, learner.replay_capacity),
            checkpoint_seconds=learner.checkpoint_seconds or level.checkpoint_seconds,
        ),
        actors=replace(config.actors, envs=config.actors.envs or level.envs),
        evaluation=replace(evaluation, final_seconds=level.final_seconds)
        if evaluation.final_seconds is None
        else evaluation,
    )
    if fitted != config:
        log.info(
            "a %s simulator (%.4g ms a step): %g updates a step after %d steps, %d envs an actor",
            level.name,
            1000 * (task.step_seconds or 0),
            fitted.learner.updates_per_step,
            fitted.learner.warmup_steps,
            fitted.actors.envs,
        )
    recipe = config.algorithm
    few_updates = known(fitted.learner.updates_per_step) <= LEVELS[0].updates_per_step
    if recipe.name == "sac" and few_updates and task.spaces.action_size <= FEW_ACTIONS:
        # A twin guards against errors that many updates on few steps would compound, and that an
        # actor finds more easily among many actions. Elsewhere its time is better spent on steps.
        recipe = replace(recipe, critics=recipe.critics or 1)
    return replace(fitted, algorithm=recipe.fitted(task.spaces))


def actor_count(config: Config, task: Task, device: str = "cpu") -> int:
    """Not stored with the run: the next machine may differ."""
    if config.actors.count:
        return config.actors.count
    cores = machine.cores()
    spare = cores - int(config.evaluation.cpu_share * cores)
    if level_of(task) is LEVELS[0]:  # otherwise the learner mostly waits, and needs no core
        # Any more would only wait, and their envs' first episodes would take longer to end.
        ratio = config.learner.updates_per_step or LEVELS[0].updates_per_step
        enough = ceil(MOST_UPDATES[device] / ratio * (task.step_seconds or UNTIMED_STEP_SECONDS))
        spare = min(spare - config.learner.threads, enough)
    return max(1, min(spare, machine.memory_bytes() // 2 // ACTOR_BYTES))


def check_replay_fits(capacity: int, spaces: Spaces, available: int, where: str) -> None:
    needed = 4 * capacity * sum(spaces.transition_columns)
    if needed > available:
        raise InputError(
            f"a replay of {capacity:,} transitions needs {needed / 2**30:,.1f} GiB, and {where} "
            f"has {available / 2**30:,.1f} GiB: lower learner.replay_capacity"
        )
