"""Runs jobs on Ray Tune. What Tune stores is thrown away: the run directories are the truth."""

import logging
import shutil
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from pyarrow.fs import LocalFileSystem
from ray import tune
from ray.tune.execution import class_cache

from footfall.services.ray_start import environment
from footfall.services.tuning.job import Job
from footfall.services.tuning.needs import Needs
from footfall.services.tuning.trainable import JobRunner

log = logging.getLogger(__name__)

SCRATCH = ".tune"  # in the sweep's folder. Left unset, it is ~/ray_results
LOST_HOSTS = 3  # for one trial, before it counts as failed
VARIABLES = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the new one cannot be silenced
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "TUNE_MAX_PENDING_TRIALS_PG": "8",  # 200 would crowd others out of a shared cluster's queue
}


class _Interruption(tune.Stopper):  # type: ignore[misc]
    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._stop.is_set()

    def __reduce__(self) -> tuple[Any, ...]:
        return tune.stopper.NoopStopper, ()  # Tune pickles it, and nothing reads that


class _Progress(tune.Callback):  # type: ignore[misc]
    def __init__(self, jobs: Sequence[Job], ended: Callable[[Job, str | None], None]) -> None:
        self._jobs, self._ended = jobs, ended

    def on_trial_start(self, trial: Any, **_: Any) -> None:
        log.info("training %s", self._jobs[trial.config["job"]].trial.path.name)

    def on_trial_complete(self, trial: Any, **_: Any) -> None:
        self._ended(self._jobs[trial.config["job"]], trial.last_result.get("error"))

    def on_trial_error(self, trial: Any, **_: Any) -> None:
        cause = str(trial.get_error()).strip().rpartition("\n")[2]
        self._ended(self._jobs[trial.config["job"]], f"Ray has lost it: {cause}")

    def __reduce__(self) -> tuple[Any, ...]:
        return tune.Callback, ()


def run_jobs(
    jobs: Sequence[Job],
    needs: Sequence[Needs],
    parallel: int | None,
    stop: threading.Event,
    ended: Callable[[Job, str | None], None],
) -> None:
    """Until all have ended, or `stop`. `ended` gets any error that a job could not record."""
    scratch: Path = jobs[0].trial.path.parent / SCRATCH
    bundles = [each.bundle() for each in needs]
    _warn_if_too_large(bundles)
    shutil.rmtree(scratch, ignore_errors=True)
    tuner = tune.Tuner(
        tune.with_resources(
            tune.with_parameters(JobRunner, jobs=jobs),
            lambda config: tune.PlacementGroupFactory([bundles[config["job"]]]),
        ),
        param_space={"job": tune.grid_search(range(len(jobs)))},
        tune_config=tune.TuneConfig(max_concurrent_trials=parallel, reuse_actors=True),
        run_config=tune.RunConfig(
            name="jobs",
            storage_path=str(scratch),
            storage_filesystem=LocalFileSystem(),
            failure_config=tune.FailureConfig(max_failures=LOST_HOSTS),
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            stop=_Interruption(stop),
            callbacks=[_Progress(jobs, ended)],
            verbose=0,
        ),
    )
    tunes_log = logging.getLogger("ray.tune")
    level = tunes_log.level
    tunes_log.setLevel(logging.CRITICAL)  # its advice is about options that a sweep does not have
    try:
        with (
            environment(VARIABLES),
            # Tune would hand its actors the user's AWS keys, through an agent that is not running.
            patch.multiple(class_cache, DEFAULT_ENV_VARS={}, ENV_VARS_TO_PROPAGATE=()),
            warnings.catch_warnings(),
            ThreadPoolExecutor(1) as thread,  # on the main one it would take SIGINT and SIGUSR1
        ):
            warnings.filterwarnings("ignore", module=r"ray\.")
            thread.submit(tuner.fit).result()
    finally:
        tunes_log.setLevel(level)
        shutil.rmtree(scratch, ignore_errors=True)


def _warn_if_too_large(bundles: Sequence[dict[str, float]]) -> None:
    hosts = [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
    for bundle in bundles:
        if not any(all(host.get(key, 0) >= bundle[key] for key in bundle) for host in hosts):
            log.warning(
                "some trials wait for a host with %g CPUs, %g GPUs and %.1f GiB to join",
                *(bundle["CPU"], bundle["GPU"], bundle["memory"] / 2**30),
            )
            return
