"""One role as a service. Roles meet in Redis, start in any order, and share no file system."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from footfall.core.config import Config
from footfall.core.deployment import ServiceConfig
from footfall.core.errors import InputError, RunError
from footfall.core.hub import Hub
from footfall.core.model_file import Model
from footfall.core.records import Broadcast
from footfall.core.reports import EvaluatorReport
from footfall.core.scores import Record, ZooEntry
from footfall.core.wire import Topic
from footfall.evaluator.zoo import Zoo
from footfall.learner.requests import Requests
from footfall.services import wandb_log
from footfall.services.display import display
from footfall.services.hubs.redis_hub import RedisHub
from footfall.services.learner_role import LearnerRole
from footfall.services.lifetime import in_background, on_signals
from footfall.services.metrics import serve_metrics
from footfall.services.ray_start import ray_session
from footfall.services.rpc.client import Client
from footfall.services.rpc.server import serve_rpc
from footfall.services.run_directory import RunDirectory
from footfall.services.settings.sources import Sources

log = logging.getLogger(__name__)


def serve_learner(sources: Sources) -> None:
    if "run_dir" not in sources.plain():  # or each restart would begin another run
        raise InputError("the learner needs run_dir, to resume from when it is restarted")
    directory, config = RunDirectory.of(sources)
    wandb_log.check(config.wandb)
    hub, requests = RedisHub(config.redis), Requests()
    role = LearnerRole(config, directory, requests)
    zoo = _EvaluatorsZoo(hub, config.service)
    with (
        directory.locked(),
        on_signals(requests.signal),
        display() as show,
        role.facing_users(zoo, show, all_metrics=False),
    ):
        log.info("the learner serves at %s, from %s", role.status().address, directory.path)
        hub.wait_until_reachable(requests.interrupted)
        result = role.train(hub, sources.file)
        if role.learner and not requests.signals:
            log.info("training has ended (%s); the zoo can still be fetched", result.stopped_by)
            role.learner.linger()


def serve_actors(sources: Sources) -> None:
    from footfall.services import roles

    config = sources.config()
    with ExitStack() as stack:
        hub, cpus, stop = stack.enter_context(_connected(config))
        fleet = roles.fleet(config, roles.worker_setup(config, cpus), hub)
        stack.enter_context(serve_rpc(config.service))
        stack.enter_context(serve_metrics(config.service, lambda: [fleet.report]))
        fleet.run(stop)
    if fleet.report.failure:
        raise RunError(fleet.report.failure)


def serve_evaluator(sources: Sources) -> None:
    from footfall.services import roles

    config = sources.config()
    if config.run_dir is None:
        raise InputError("the evaluator needs run_dir, to keep its zoo in")
    run_dir = Path(config.run_dir).expanduser().absolute()

    def fetch(orders: Broadcast, id: str) -> Model:
        with Client.between_roles(orders.address, config.service) as learner:
            return Model.decode(learner.checkpoint(id))

    Zoo(run_dir).refuse_if_foreign()
    with ExitStack() as stack:
        stack.enter_context(RunDirectory(run_dir).zoo_locked())
        hub, cpus, stop = stack.enter_context(_connected(config))
        setup = roles.worker_setup(config, cpus)
        evaluator = stack.enter_context(roles.evaluator(config, run_dir, setup, hub, fetch))
        address = stack.enter_context(serve_rpc(config.service, zoo=Zoo(run_dir)))
        evaluator.report = replace(evaluator.report, address=address)
        stack.enter_context(serve_metrics(config.service, lambda: [evaluator.report]))
        log.info("the evaluator serves its zoo at %s, from %s", address, run_dir)
        evaluator.run(stop)
    if evaluator.report.failure:
        raise RunError(evaluator.report.failure)


ROLES: dict[str, Callable[[Sources], None]] = {
    "learner": serve_learner,
    "actors": serve_actors,
    "evaluator": serve_evaluator,
}


@contextmanager
def _connected(config: Config) -> Iterator[tuple[Hub, float, threading.Event]]:
    """The hub, the CPUs for each worker on Ray, and an event that a signal sets."""
    from footfall.services.task_checks import check_tasks
    from footfall.sims.factory import announce_default_limit
    from footfall.sims.task import describe

    if not config.env.id:
        raise InputError("the config has no env.id")
    check_tasks(config)
    describe([*config.stage_envs, *config.evaluation_envs])
    hub, stop = RedisHub(config.redis), threading.Event()
    with on_signals(stop.set), display():
        announce_default_limit(config.stage_envs[0])
        hub.wait_until_reachable(stop)
        with (
            ray_session(config.ray, stop) as cpus,
            in_background(lambda done: _say_when_learner_is_away(hub, done)),
        ):
            yield hub, cpus, stop


def _say_when_learner_is_away(hub: Hub, done: threading.Event) -> None:
    was_there = None
    while not done.is_set():
        if (is_there := Topic(hub, Broadcast).read() is not None) != was_there:
            log.info("the learner is there" if is_there else "waiting for the learner")
        was_there = is_there
        done.wait(1)


class _EvaluatorsZoo:
    """The evaluator's zoo, through the learner's address."""

    def __init__(self, hub: Hub, config: ServiceConfig) -> None:
        self._reports = Topic(hub, EvaluatorReport)
        self._config = config

    def entries(self) -> list[ZooEntry]:
        with self._client() as zoo:
            return zoo.entries()

    def find(self, by: Record | None = None, id: str | None = None) -> ZooEntry:
        with self._client() as zoo:
            return zoo.find(by, id)

    def model(self, id: str) -> bytes:
        with self._client() as zoo:
            return zoo.model(id)

    def _client(self) -> Client:
        report = self._reports.read()
        if report is None or report.address is None:
            raise RunError("the evaluator, which keeps the zoo, is not running")
        return Client.between_roles(report.address, self._config)
