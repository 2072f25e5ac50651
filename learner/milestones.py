"""What the steps taken and the evaluator's scores mean for the stage, and for the run."""

from dataclasses import dataclass

from footfall.core.config import Goal
from footfall.core.reports import EvaluatorReport, StopReason
from footfall.core.scores import ZooEntry
from footfall.learner.training import Training


@dataclass(frozen=True)
class Milestones:
    training: Training
    scores: EvaluatorReport | None

    @property
    def latest(self) -> ZooEntry | None:
        return self.scores.latest if self.scores else None

    @property
    def passing(self) -> ZooEntry | None:
        """The best counts too: a later score may have come while this learner was away."""
        best = self.scores.best if self.scores else None
        return next(filter(self.training.curriculum.passed, (self.latest, best)), None)

    @property
    def is_spent(self) -> bool:
        """Whether the stage has taken its budget of steps, and learned from them."""
        return self._reached(self.training.curriculum.last_step)

    @property
    def stage_is_over(self) -> bool:
        """A backward stage can only be passed."""
        return bool(self.passing) or (self.is_spent and not self.training.config.backward)

    @property
    def is_stuck(self) -> bool:
        """Whether a stage's budget is spent, and the checkpoint that ended it has not passed."""
        latest, newest = self.latest, self.training.newest
        if not (latest and newest and self.is_spent) or self.stage_is_over:
            return False
        return int(latest.id) >= int(newest.checkpoint)

    @property
    def reason_to_stop(self) -> StopReason | None:
        stop, curriculum = self.training.config.stop, self.training.curriculum
        if curriculum.in_last_stage:
            if curriculum.passed(self.latest, Goal(env_reward=stop.env_reward)):
                return "return"
            if self.stage_is_over:
                return "curriculum"
        return "steps" if self.is_stuck or self._reached(stop.steps) else None

    def _reached(self, last_step: int | None) -> bool:
        training = self.training
        return last_step is not None and training.steps >= last_step and not training.updates_owed
