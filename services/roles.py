"""Builds the actors' and the evaluator's roles, for the embedded run and the served one alike."""

import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from ray import cloudpickle

from footfall.actors.fleet import Fleet
from footfall.actors.pool import Pool
from footfall.actors.worker import WorkerSetup
from footfall.core import machine
from footfall.core.config import Config
from footfall.core.hub import Hub
from footfall.core.model_file import Model
from footfall.core.records import Broadcast
from footfall.evaluator.loop import Evaluator, goals_of
from footfall.evaluator.roster import Roster
from footfall.evaluator.zoo import Zoo
from footfall.sims.factory import find_spec
from footfall.sims.task_sets import task_envs


def worker_setup(config: Config, cpus: float) -> WorkerSetup:
    # A worker imports a `module:Id` itself; a plain id may be known to this process alone.
    envs = (env for each in config.stage_envs + config.evaluation_envs for env in task_envs(each))
    ids = dict.fromkeys(env.id for env in envs if ":" not in env.id)
    specs = tuple(cloudpickle.dumps(find_spec(id)) for id in ids)  # type: ignore[no-untyped-call]
    return WorkerSetup(config.workers, cpus, specs, tuple(sys.path))


def fleet(config: Config, setup: WorkerSetup, hub: Hub) -> Fleet:
    return Fleet(config.stage_envs, config.seed, setup, hub, config.actors.threads)


@contextmanager
def evaluator(
    config: Config,
    run_dir: Path,
    setup: WorkerSetup,
    hub: Hub,
    fetch: Callable[[Broadcast, str], Model],
) -> Iterator[Evaluator]:
    settings = config.evaluation
    size = settings.worker_count(machine.cores())
    if settings.workers is None:  # else actors that fill a cluster would keep evaluation out
        setup = replace(setup, cpus=0, stays=not config.ray.address)  # a head keeps cores for them
    episodes = len(Roster.of(config.evaluation_envs[0]).fixed_seeds(settings))
    with closing(Pool(setup, min(size, episodes))) as pool:
        zoo, goals = Zoo(run_dir), partial(goals_of, config)
        yield Evaluator(settings, config.zoo, config.stage_envs, zoo, hub, pool, fetch, goals)
