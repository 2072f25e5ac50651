"""Tune's view of a trial: a Ray actor that holds its resources while its process runs."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ray import tune

from footfall.core.errors import InputError
from footfall.services.tuning import job as job_module
from footfall.services.tuning.halving import needs_training
from footfall.services.tuning.job import SAVING_SECONDS, Job
from footfall.services.tuning.trial_record import LOG_FILE

LOG_BYTES = 5 * 2**20
STEP_SECONDS = 1


class JobRunner(tune.Trainable):  # type: ignore[misc]
    """A job's failure is a result, so Tune tries again only where it has lost this actor."""

    def setup(self, config: dict[str, Any], jobs: Sequence[Job]) -> None:
        self._jobs = jobs
        self._process: subprocess.Popen[bytes] | None = None

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        return True

    def step(self) -> dict[str, Any]:
        job = self._jobs[self.config["job"]]
        try:
            if self._process is None:
                self._process = _start(job)
                return {"done": False}
            _rotate_log(job)
            status = self._process.wait(STEP_SECONDS)
            record = job.trial.record()
            if status and record.state == "unfinished" and needs_training(record, job.rung):
                job.fail(_ending(status))
        except subprocess.TimeoutExpired:
            return {"done": False}
        except (InputError, OSError) as error:
            return {"done": True, "error": str(error)}
        return {"done": True}

    def cleanup(self) -> None:
        if self._process:
            with suppress(subprocess.TimeoutExpired):
                self._process.communicate(timeout=SAVING_SECONDS)  # closes its stdin
            self._process.kill()
            self._process.wait()
        self._process = None


def _start(job: Job) -> subprocess.Popen[bytes]:
    for folder in job.directory, job.trial.path.parent:
        if not folder.is_dir():
            raise InputError(f"{os.uname().nodename} has no {folder}: hosts must share it")
    job.begin()
    # The sweep's Ray is not the trial's.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    with (job.trial.path / LOG_FILE).open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", job_module.__name__],
            cwd=job.directory,
            env=variables,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    assert process.stdin
    with suppress(BrokenPipeError):
        pickle.dump(job, process.stdin)
        process.stdin.flush()
    return process


def _rotate_log(job: Job) -> None:
    with suppress(OSError):
        if (log := job.trial.path / LOG_FILE).stat().st_size > LOG_BYTES:
            shutil.copyfile(log, log.with_suffix(".1.log"))
            os.truncate(log, 0)


def _ending(status: int) -> str:
    if status < 0:
        return f"its process was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"its process exited with status {status}"
