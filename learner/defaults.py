"""The defaults that follow from the simulator and the machine."""

import logging
from dataclasses import dataclass, replace
from math import ceil

from footfall.core import machine
from footfall.core.config import MAX_ACTORS, Config
from footfall.core.recipe import AlgorithmConfig, known
from footfall.core.reports import Task
from footfall.learner.limiter import LEAST_HORIZON
from footfall.sims.registry import OPENSIM_ENVS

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
    checkpoint_steps: int  # in one process
    nominal_seconds: float  # stands for a measured step there


# The dearer a step, the more updates it is worth, and the less a shared policy call saves.
LEVELS = (
    Level("fast", 0.002, 0.125, 10_000, 8, 3, 60, 5000, 0.0001),
    Level("medium", 0.02, 0.5, 2000, 4, 20, 240, 2000, 0.005),
    Level("slow", float("inf"), 2, 500, 1, 60, 900, 500, 0.15),
)
MOST_UPDATES = {"cpu": 750, "cuda": 3750}  # a second: half as much again as a learner makes
UNTIMED_STEP_SECONDS = 0.0005
FEW_ACTIONS = 6
WARMUP_UPDATES, WARMUP_ROUNDS = 5000, 10  # of a warm start; 5000 of PPO's would last 160,000 steps
QUICK_ROUND_SECONDS = 0.1  # of stepping; the trips to the hub take as long


def level_of(task: Task) -> Level:
    return next(level for level in LEVELS if (task.step_seconds or 0) < level.below_seconds)


def untimed(task: Task) -> Task:
    """With a speed that no clock has a say in: OpenSim is slow, and all else counts as fast."""
    is_opensim = task.envs[0].id.rpartition(":")[2] in OPENSIM_ENVS
    return replace(task, step_seconds=LEVELS[-1 if is_opensim else 0].nominal_seconds)


def fit(config: Config, task: Task) -> Config:
    """The config with every such default filled in, to be stored with the run."""
    level, learner, evaluation = level_of(task), config.learner, config.evaluation
    recipe = config.algorithm
    if not recipe.on_policy:
        learner = replace(
            learner,
            updates_per_step=learner.updates_per_step or level.updates_per_step,
            warmup_steps=learner.warmup_steps or min(level.warmup_steps, learner.replay_capacity),
        )
    if config.one_process and not learner.checkpoint_steps:
        learner = replace(learner, checkpoint_steps=level.checkpoint_steps)
    fitted = replace(
        config,
        learner=replace(
            learner, checkpoint_seconds=learner.checkpoint_seconds or level.checkpoint_seconds
        ),
        actors=replace(config.actors, envs=config.actors.envs or level.envs),
        evaluation=replace(evaluation, final_seconds=level.final_seconds)
        if evaluation.final_seconds is None
        else evaluation,
    )
    if fitted != config:
        log.info(
            "a %s simulator (%s): %s, %d envs an actor",
            level.name,
            "assumed" if config.one_process else f"{1000 * (task.step_seconds or 0):.4g} ms a step",
            f"rounds of {recipe.fitted(task.spaces).round_steps} steps"
            if recipe.on_policy
            else f"{learner.updates_per_step:g} updates a step after {learner.warmup_steps} steps",
            fitted.actors.envs,
        )
    if (
        recipe.name == "sac"
        and known(learner.updates_per_step) <= LEVELS[0].updates_per_step
        and task.spaces.action_size <= FEW_ACTIONS
    ):
        # A twin guards against errors that many updates on few steps would compound, and that an
        # actor finds more easily among many actions. Elsewhere its time is better spent on steps.
        recipe = replace(recipe, critics=recipe.critics or 1)
    recipe, start = recipe.fitted(task.spaces), config.start
    if start.warmup_updates is None:
        start = replace(start, warmup_updates=_warmup_updates(recipe))
    return replace(fitted, algorithm=recipe, start=start)


def _warmup_updates(recipe: AlgorithmConfig) -> int:
    if not recipe.on_policy:
        return WARMUP_UPDATES
    return WARMUP_ROUNDS * known(recipe.epochs) * recipe.minibatches_in(known(recipe.round_steps))


def actor_count(config: Config, task: Task, device: str = "cpu", room: int | None = None) -> int:
    """Not stored with the run: the next machine may differ. `room` is a cluster's, in actors."""
    if config.one_process:
        return 1
    if config.actors.count:
        return config.actors.count
    cores = machine.cores()
    spare = cores - int(config.evaluation.cpu_share * cores)
    enough = useful_actors(config, task, MOST_UPDATES[device])
    if room:
        is_bounded = config.algorithm.on_policy or level_of(task) is LEVELS[0]
        return max(1, min(room, enough if is_bounded else room, MAX_ACTORS))
    if config.algorithm.on_policy:  # actors and learner take turns, so they share their cores
        spare = min(spare, enough)
    elif level_of(task) is LEVELS[0]:  # otherwise the learner mostly waits, and needs no core
        spare = min(spare - config.learner.threads, enough)
    return max(1, min(spare, machine.memory_bytes() // 2 // ACTOR_BYTES))


def useful_actors(config: Config, task: Task, updates_per_second: float) -> int:
    """Any more would only wait, and their envs' first episodes would take longer to end."""
    level, seconds = level_of(task), task.step_seconds or UNTIMED_STEP_SECONDS
    if config.algorithm.on_policy:
        steps = known(config.algorithm.fitted(task.spaces).round_steps)
        most = steps // (LEAST_HORIZON * (config.actors.envs or level.envs))
        return max(1, min(ceil(steps * seconds / QUICK_ROUND_SECONDS), most))
    ratio = config.learner.updates_per_step or level.updates_per_step
    return ceil(updates_per_second / ratio * seconds)
