"""What a run needs of its env's tasks."""

from contextlib import closing

from footfall.core.config import Config
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.evaluator.roster import Roster
from footfall.sims.factory import given_limit, make
from footfall.sims.info_numbers import require_given
from footfall.sims.task_sets import require_trainable, task_envs
from footfall.sims.teachers import expert_of


def check_tasks(config: Config) -> None:
    require_trainable(config.stage_envs)
    for env in config.evaluation_envs:
        Roster.of(env).require_trained()
        if config.backward:
            _require_time_to_finish(env)
    for env in task_envs(config.env) if config.start.experts else ():
        expert_of(env.id, "leave start.experts off, or name a model in start.teacher")
    require_given([*config.stage_envs, *config.evaluation_envs])


def _require_time_to_finish(env: EnvConfig) -> None:
    """A stage's target is a return to the reference's end."""
    if not (env.tracking and (limit := given_limit(env))):
        return
    with closing(make(env)) as tracking:
        steps = len(tracking.get_wrapper_attr("reference")) - env.tracking.reset_step
    if limit < steps:
        raise InputError(
            f"the time limit is {limit} steps, and the last stage needs {steps} to reach its "
            "target: leave out env.time_limit, or shorten the reference with env.tracking.steps"
        )
