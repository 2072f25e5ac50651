"""What a run needs of its env's tasks. Nothing here builds an env."""

from footfall.core.config import Config
from footfall.evaluator.roster import Roster
from footfall.sims.task_sets import require_trainable, task_envs
from footfall.sims.teachers import expert_of


def check_tasks(config: Config) -> None:
    require_trainable(config.stage_envs)
    for env in config.evaluation_envs:
        Roster.of(env).require_trained()
    for env in task_envs(config.env) if config.start.experts else ():
        expert_of(env.id, "leave start.experts off, or name a model in start.teacher")
