"""The embedded run's evaluator, in a Ray process of its own."""

import logging
import threading
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from footfall.actors.worker import WorkerSetup
from footfall.core import machine
from footfall.core.config import Config
from footfall.core.hub import Hub
from footfall.core.records import Broadcast
from footfall.core.reports import EvaluatorReport
from footfall.core.wire import Topic
from footfall.learner.checkpoints import Checkpoints
from footfall.services import roles

log = logging.getLogger(__name__)

CORES_TO_START_TOGETHER = 4  # with fewer, its imports would hold up the learner's and the actor's


class EvaluatorProcess:
    def run(self, config: Config, run_dir: Path, setup: WorkerSetup, hub: Hub) -> None:
        checkpoints = Checkpoints(run_dir)
        with roles.evaluator(
            config, run_dir, setup, hub, lambda _, id: checkpoints.model(id)
        ) as it:
            it.run(threading.Event())
        Topic(hub, EvaluatorReport).repeat(it.report, threading.Event())  # why it has given up


def keep_alive(
    config: Config, run_dir: Path, setup: WorkerSetup, hub: Hub, stop: threading.Event
) -> None:
    """Runs it on this node, where the run directory is, and starts it again whenever it dies."""
    if machine.cores() < CORES_TO_START_TOGETHER:
        _wait_for_training(hub, stop)
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    remote: Any = ray.remote(EvaluatorProcess)
    while not stop.is_set():
        process = remote.options(num_cpus=0, scheduling_strategy=here).remote()
        running = process.run.remote(config, run_dir, setup, hub)
        try:
            while not stop.is_set():
                if ray.wait([running], timeout=0.2)[0]:
                    ray.get(running)
        except ray.exceptions.RayActorError:
            log.warning("replacing the evaluator: its process died")
            stop.wait(0.5)
        finally:
            ray.kill(process)


def _wait_for_training(hub: Hub, stop: threading.Event) -> None:
    """Until the first transitions have reached the learner, or there is something to score."""
    while not stop.wait(0.2):
        orders = Topic(hub, Broadcast).read()
        if orders and (orders.received or orders.checkpoints or orders.phase != "training"):
            return
