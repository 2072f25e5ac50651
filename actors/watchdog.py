"""A worker in a Ray process, and the watch that is kept on it."""

import re
import time
from collections.abc import Sequence
from typing import Any, Self

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from footfall.actors.shift import SHIFT_SECONDS, Shift
from footfall.actors.worker import Worker, WorkerSetup
from footfall.core.env_config import EnvConfig
from footfall.core.hub import CALL_SECONDS
from footfall.core.reports import Process, Task

SETUP_SECONDS = 600.0  # for importing and building a simulator
LEAST_HANG_SECONDS = 30.0
USUAL_STEPS_IN_A_HANG = 200
RESETS_IN_A_HANG = 5
# A hub that dies in mid-shift holds up a resend, and then a read of weights or a push.
DEAD_HUB_SECONDS = 2 * CALL_SECONDS

_RayWorker: Any = ray.remote(Worker)


class WorkerLostError(Exception):
    """The worker's process is gone, with what it held."""


class WatchedWorker:
    def __init__(self, setup: WorkerSetup) -> None:
        self._hang_seconds = setup.limits.hang_seconds
        self._usual_seconds = self._reset_seconds = 0.0
        options: dict[str, Any] = {"num_cpus": setup.cpus}
        if setup.stays:
            here = ray.get_runtime_context().get_node_id()
            options["scheduling_strategy"] = NodeAffinitySchedulingStrategy(here, soft=False)
        self._actor = _RayWorker.options(**options).remote(setup)

    def start_loading_torch(self) -> Self:
        """Returns at once. Calls run in order, so `wait_until_up` waits for this too."""
        self._actor.load_torch.remote()
        return self

    def wait_until_up(self) -> Process:
        """Waits for as long as the cluster has no room."""
        process: Process = self._call(None, "process")
        return process

    def prepare(self, envs: Sequence[EnvConfig]) -> Task:
        """Imports the simulator and times a reset. Either may take long, and is no hang."""
        task: Task = self.set_up("describe", envs)
        if self._hang_seconds is None:
            started = time.monotonic()
            self.set_up("rehearse", task)
            self._reset_seconds = time.monotonic() - started
        return task

    def set_up(self, method: str, *arguments: object) -> Any:
        return self._call(SETUP_SECONDS, method, *arguments)

    def collect(self, leaving: bool) -> Shift:
        """An actor's shift. A wait for the hub is no hang: a kill would lose what it holds."""
        shift: Shift = self.work("collect", leaving, grace=DEAD_HUB_SECONDS)
        return shift

    def work(self, method: str, *arguments: object, grace: float = 0.0) -> Any:
        """Calls a method that steps, and kills the worker if a step hangs."""
        patience = self._hang_seconds or max(
            LEAST_HANG_SECONDS,
            USUAL_STEPS_IN_A_HANG * self._usual_seconds,
            RESETS_IN_A_HANG * self._reset_seconds,
        )
        result = self._call(SHIFT_SECONDS + grace + patience, method, *arguments)
        if isinstance(result, Shift):
            self._usual_seconds = result.usual_seconds
        return result

    def kill(self) -> None:
        ray.kill(self._actor)

    def _call(self, seconds: float | None, method: str, *arguments: object) -> Any:
        try:
            return ray.get(getattr(self._actor, method).remote(*arguments), timeout=seconds)
        except ray.exceptions.GetTimeoutError:
            reason = f"it was stuck for {seconds:.0f} s (see workers.hang_seconds)"
        except ray.exceptions.RayTaskError as error:
            trace = re.sub(r"\x1b\[\d+m", "", str(error))  # Ray colours it
            reason = f"it raised {error.cause!r}\n{trace}"
        except ray.exceptions.RayError:
            reason = "its process died (a crash in native code, lack of memory, or a kill)"
        self.kill()
        raise WorkerLostError(reason)
