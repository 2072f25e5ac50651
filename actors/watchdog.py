"""A worker in a Ray process, and the watch that is kept on it."""

from typing import Any

import ray

from footfall.actors.shift import SHIFT_SECONDS, Shift
from footfall.actors.worker import Worker, WorkerSetup
from footfall.core.reports import Process

SETUP_SECONDS = 600.0  # for importing and building a simulator
LEAST_HANG_SECONDS = 30.0
USUAL_STEPS_IN_A_HANG = 200

_RayWorker: Any = ray.remote(Worker)


class WorkerLostError(Exception):
    """The worker's process is gone, with what it held."""


class WatchedWorker:
    def __init__(self, setup: WorkerSetup) -> None:
        self._hang_seconds = setup.limits.hang_seconds
        self._usual_seconds = 0.0
        self._actor = _RayWorker.options(num_cpus=setup.cpus).remote(setup)

    def wait_until_up(self) -> Process:
        """Waits for as long as the cluster has no room."""
        process: Process = self._call(None, "process")
        return process

    def set_up(self, method: str, *arguments: object) -> Any:
        return self._call(SETUP_SECONDS, method, *arguments)

    def work(self, method: str, *arguments: object) -> Any:
        """Calls a method that steps, and kills the worker if a step hangs."""
        patience = self._hang_seconds or max(
            LEAST_HANG_SECONDS, USUAL_STEPS_IN_A_HANG * self._usual_seconds
        )
        result = self._call(SHIFT_SECONDS + patience, method, *arguments)
        if isinstance(result, Shift):
            self._usual_seconds = result.usual_seconds
        return result

    def kill(self) -> None:
        ray.kill(self._actor)

    def _call(self, seconds: float | None, method: str, *arguments: object) -> Any:
        try:
            return ray.get(getattr(self._actor, method).remote(*arguments), timeout=seconds)
        except ray.exceptions.GetTimeoutError:
            reason = f"it was stuck for {seconds:.0f} s"
        except ray.exceptions.RayTaskError as error:
            reason = f"it raised {error.cause!r}\n{error.traceback_str.rstrip()}"
        except ray.exceptions.RayError:
            reason = "its process died (a crash in native code, lack of memory, or a kill)"
        self.kill()
        raise WorkerLostError(reason)
