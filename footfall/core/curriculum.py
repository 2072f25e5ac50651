"""Which stage a run is in, and when it is over."""

from collections.abc import Sequence
from dataclasses import dataclass

from footfall.core.config import Goal, StageConfig
from footfall.core.scores import Scores, ZooEntry


@dataclass
class Curriculum:
    stages: Sequence[StageConfig]
    stage: int = 0
    began: int = 0  # the run's steps when this stage began

    @property
    def in_last_stage(self) -> bool:
        return self.stage == len(self.stages) - 1

    @property
    def last_step(self) -> int | None:
        """The run's steps at which this stage's budget is spent."""
        budget = self.stages[self.stage].steps
        return None if budget is None else self.began + budget

    def passed(self, entry: ZooEntry | None, goal: Goal | None = None) -> bool:
        """Whether a whole evaluation from this stage meets its goal, or another `goal`."""
        goal = goal or self.stages[self.stage].until
        if entry is None or entry.stage != self.stage or not entry.complete or goal == Goal():
            return False
        return meets(entry, goal)

    def advance(self, steps: int) -> None:
        self.stage, self.began = self.stage + 1, steps


def meets(scores: Scores, goal: Goal) -> bool:
    for name in ("shaping_reward", "env_reward", "success_rate"):
        least, value = getattr(goal, name), getattr(scores, name)
        if least is not None and (value is None or value < least):
            return False
    # An episode that is cut short may have been spared any cost, so such a mean proves nothing.
    if scores.faults and (goal.shaping_reward is not None or goal.env_reward is not None):
        return False
    return goal.fall_rate is None or scores.failure_rate <= goal.fall_rate
