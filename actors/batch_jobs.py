"""A worker's share of a batched rollout."""

from dataclasses import dataclass

from footfall.core.batches import Batch, Prediction
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError

JOB_STEPS = 2000  # about a shift's worth, so that a job is never taken for a hang


@dataclass(frozen=True)
class BatchJob:
    env: EnvConfig
    batch: Batch


class BatchPlayer:
    """Keeps its models from one job to the next. It has one thread, as a worker has one core."""

    def __init__(self) -> None:
        self._env: EnvConfig | None = None

    def play(self, job: BatchJob) -> Prediction | InputError:
        """Wrong input is a result: another worker would do no better."""
        from footfall.sims.physics.batched import Predictor  # which loads MuJoCo

        try:
            if job.env != self._env:
                self._predictor, self._env = Predictor(job.env, threads=1), job.env
            return self._predictor.run(job.batch)
        except InputError as error:
            return error
