"""Which stage a run is in, when it is over, and which tasks need the most episodes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil

from footfall.core.config import BackwardConfig, Config, Goal, StageConfig
from footfall.core.reports import Course
from footfall.core.scores import Scores, Start, ZooEntry

MOST_STRIDE = 100  # by default
LEAST_WEIGHT = 0.2  # of the neediest task's, so that a learned task is not forgotten


@dataclass(frozen=True)
class TaskProgress:
    """What its evaluations say of one task. In the averages, the newest counts for half."""

    checkpoint: int  # the last that was counted
    need: float  # from 0, for a task that is learned, to 1
    average: float  # these three are of its returns
    lowest: float
    highest: float

    def after(self, checkpoint: int, success: float | None, value: float) -> "TaskProgress":
        """The need is the failure rate, or else how far the return has moved.

        Each task's returns have their own scale, so that is a share of the range seen so far.
        """
        lowest, highest = min(self.lowest, value), max(self.highest, value)
        if success is not None:
            need = 1 - success
        else:  # a return that has never moved shows no learning yet
            need = abs(value - self.average) / (highest - lowest) if highest > lowest else 1
        means = (self.need + need) / 2, (self.average + value) / 2
        return TaskProgress(checkpoint, *means, lowest, highest)


@dataclass
class Curriculum:
    stages: Sequence[StageConfig]
    stage: int = 0
    began: int = 0  # the run's steps when this stage began
    tasks: dict[str, TaskProgress] = field(default_factory=dict)  # by name, in this stage
    backward: BackwardConfig | None = None
    starts: Sequence[Start] = ()  # of each stage, if `backward`
    stride: int = 1  # from the last stage that is solved to the next

    @classmethod
    def of(cls, config: Config, course: Course | None) -> "Curriculum":
        if not (backward := config.backward):
            return cls(config.stages)
        assert course is not None
        assert config.env.tracking is not None
        share = backward.measured_share if course.measured else 1 - backward.tolerance
        steps = reversed(range(config.env.tracking.reset_step, len(course.returns_to_go)))
        starts = [
            Start(n, step, share * course.returns_to_go[step]) for n, step in enumerate(steps)
        ]
        stages = [StageConfig(until=goal_of(each), steps=backward.stage_steps) for each in starts]
        stride = min(len(starts), backward.stride or min(ceil(len(starts) / 4), MOST_STRIDE))
        return cls(stages, stride - 1, backward=backward, starts=starts, stride=stride)

    @property
    def start(self) -> Start | None:
        return self.starts[self.stage] if self.starts else None

    @property
    def stage_in_words(self) -> str:
        name = self.stages[self.stage].name
        if start := self.start:
            name = f"from reference step {start.reset_step}, for a return of {start.target:,.2f}"
        return f"stage {self.stage} ({name})" if name else f"stage {self.stage}"

    @property
    def oldest_kept(self) -> int:
        """The first stage whose steps are learned from. Another start changes no reward."""
        stage = 0 if self.backward else self.stage
        while stage and self.stages[stage].keep_replay:
            stage -= 1
        return stage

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

    def shortcuts(self) -> tuple[Start, ...]:
        """Where to try a model that passes: the last stage, then halfway there, and so on."""
        if not (self.backward and self.backward.skip):
            return ()
        left = len(self.starts) - 1 - self.stage
        return tuple(self.starts[self.stage + (left >> n)] for n in range(left.bit_length()))

    def stage_after(self, entry: ZooEntry | None) -> int:
        solved = entry.solved.stage if entry and entry.solved else self.stage
        return min(solved + self.stride, len(self.stages) - 1)

    def advance(self, steps: int, stage: int) -> None:
        self.stage, self.began, self.tasks = stage, steps, {}

    def note(self, entry: ZooEntry) -> None:
        """Counts an evaluation from this stage, once, for each task that is trained on."""
        checkpoint = int(entry.id)
        for task in entry.tasks if entry.stage == self.stage else ():
            if task.held_out or (value := task.env_reward) is None:
                continue
            before = self.tasks.get(task.name) or TaskProgress(-1, 1, value, value, value)
            if before.checkpoint < checkpoint:
                self.tasks[task.name] = before.after(checkpoint, task.success_rate, value)

    def task_weights(self) -> dict[str, float]:
        """How often to play each task that has been scored, from `LEAST_WEIGHT` to 1."""
        most = max((task.need for task in self.tasks.values()), default=0)
        return {
            name: LEAST_WEIGHT + (1 - LEAST_WEIGHT) * task.need / most if most else 1
            for name, task in self.tasks.items()
        }


def goal_of(start: Start) -> Goal:
    return Goal(env_reward=start.target)


def meets(scores: Scores, goal: Goal) -> bool:
    for name in ("shaping_reward", "env_reward", "success_rate"):
        least, value = getattr(goal, name), getattr(scores, name)
        if least is not None and (value is None or value < least):
            return False
    # An episode that is cut short may have been spared any cost, so such a mean proves nothing.
    if scores.faults and (goal.shaping_reward is not None or goal.env_reward is not None):
        return False
    return goal.fall_rate is None or scores.failure_rate <= goal.fall_rate
