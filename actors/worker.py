"""The one worker class: what runs in each process that steps simulators."""

from __future__ import annotations

import pickle
import statistics
import sys
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import gymnasium as gym
import numpy as np
import psutil

from footfall.actors.batch_jobs import BatchJob, BatchPlayer
from footfall.actors.player import Jobs, Player
from footfall.actors.shift import Shift
from footfall.actors.stepping import WATCHED, Manner, Stepper, random_actions, random_seeds
from footfall.core.batches import Prediction
from footfall.core.config import WorkerConfig
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.guidance import Guidance
from footfall.core.hub import Hub
from footfall.core.imports import without_collections
from footfall.core.job_signals import shield_only_this_process
from footfall.core.machine import cores, held_bytes, memory_bytes, this_process
from footfall.core.model_file import Model
from footfall.core.reports import Process, Task
from footfall.core.wire import fingerprint
from footfall.sims.simulator import Simulator
from footfall.sims.task import describe

if TYPE_CHECKING:
    from footfall.actors.collector import Collector

MOST_MEMORY, LEAST_GROWTH = 2**32, 2**29  # bytes, for the default memory limit


@dataclass(frozen=True)
class WorkerSetup:
    limits: WorkerConfig
    cpus: float  # reserved on the cluster
    # For envs that only the user's own program has registered. The specs are pickled apart because
    # they can be read only once the worker has that program's import path.
    specs: tuple[bytes, ...] = ()
    path: tuple[str, ...] = ()
    manner: Manner = WATCHED
    stays: bool = False  # on the node that starts it

    def adopt(self) -> None:
        """Let this process find the envs that the user's program finds."""
        sys.path += [entry for entry in self.path if entry not in sys.path]
        for spec in map(pickle.loads, self.specs):
            gym.registry.setdefault(spec.id, spec)


class Worker:
    def __init__(self, setup: WorkerSetup) -> None:
        shield_only_this_process()
        setup.adopt()
        self._memory_limit = (setup.limits.memory_limit_mb or 0) * 2**20
        self._manner = setup.manner
        self._collector: Collector | None = None
        self._player: Player | None = None
        self._batches = BatchPlayer()
        self._sources: dict[str, str] = {}  # of the envs that it described last

    def load_torch(self) -> None:
        """Takes a second, so an actor first describes its task, for which the learner waits."""
        with without_collections():
            import torch

        torch.set_num_threads(1)
        torch.set_grad_enabled(False)

    def process(self) -> Process:
        return this_process()

    def describe(self, envs: Sequence[EnvConfig]) -> Task:
        task = describe(envs)
        self._sources = task.sources
        return task

    def rehearse(self, task: Task) -> None:
        """Build and reset a simulator, to show how long that takes."""
        simulator = Simulator(task.envs[0], task.spaces)
        with closing(simulator), suppress(Exception):  # a real episode will report it
            simulator.reset(0)

    def time_steps(self, task: Task) -> float:
        """The median seconds of a few random steps."""
        stepper, rng = Stepper(task.envs[0], task.spaces, 1), np.random.default_rng(0)
        times: list[float] = []
        while len(times) < 3 or (len(times) < 20 and sum(times) < 0.5):
            started = time.perf_counter()
            stepper.step(random_actions(task.spaces, rng), random_seeds(rng))
            times.append(time.perf_counter() - started)
        stepper.close()
        return statistics.median(times)

    def enlist(self, hub: Hub, task: Task, seed: int, index: int, threads: int) -> None:
        self.load_torch()
        from footfall.actors.collector import Collector

        self._collector = Collector(
            hub, task.envs, seed, index, fingerprint(task), threads, task.sources
        )

    def collect(self, leaving: bool) -> Shift:
        assert self._collector is not None
        retiring = self._collector.has_stepped and self._over_memory_limit()
        return self._collector.work(leaving=leaving, retiring=retiring)

    def run(self, jobs: Jobs | None) -> Shift:
        """One shift on the last jobs given. New ones replace any that are unfinished."""
        if jobs is not None:
            self._accept(jobs)
        assert self._player is not None
        player, shift, started = self._player, Shift(), time.monotonic()
        while player.unfinished and not shift.is_over:
            player.step(shift)
            shift.stepping_seconds = time.monotonic() - started
        shift.usual_seconds = player.stepper.usual_seconds
        shift.spent = not player.unfinished and self._over_memory_limit()
        return shift

    def predict(self, job: BatchJob) -> Prediction | InputError:
        return self._batches.play(job)

    def close(self) -> None:
        if self._player:
            self._player.stepper.close()

    def _accept(self, jobs: Jobs) -> None:
        from footfall.actors.rollout import (
            RolloutPlayer,  # which an actor's start need not wait for
        )

        policy = Model.decode(jobs.model).exact_policy()
        wanted = (jobs.env.build, policy.spaces, jobs.rollout)
        if not self._player or self._player.unfinished or self._player.made_for != wanted:
            self.close()
            kind: type[Player] = RolloutPlayer if jobs.rollout else Player
            if isinstance(jobs.rollout, Guidance):
                from footfall.actors.guided import GuidedPlayer  # which imports MuJoCo

                kind = GuidedPlayer
            self._player = kind(*wanted, self._sources)
            self._player.stepper.manner = self._manner
        self._player.accept(jobs, policy)

    def _over_memory_limit(self) -> bool:
        size = held_bytes(psutil.Process())
        if not self._memory_limit:  # a worker on each core must not exhaust the host
            share = min(3 * memory_bytes() // (4 * cores()), MOST_MEMORY)
            self._memory_limit = max(share, size + LEAST_GROWTH)
        return size > self._memory_limit
