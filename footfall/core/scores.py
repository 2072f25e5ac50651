"""Evaluation's records, from one job to a zoo entry."""

from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal, get_args

Record = Literal["shaping_reward", "env_reward", "fall_rate", "success_rate"]
RECORDS: tuple[Record, ...] = get_args(Record)
Interval = tuple[float, float]  # low and high, at 95% confidence


@dataclass(frozen=True)
class Episode:
    seed: int
    shaping_reward: float = 0.0
    env_reward: float = 0.0
    length: int = 0
    fell: bool | None = None  # none where the task has no notion of it
    success: bool | None = None
    fault: str | None = None  # what cut it short
    task: str | None = None  # its name, in an env of several
    held_out: bool = False  # its task or its goal is never trained on
    info: dict[str, float] = field(default_factory=dict, hash=False)  # as `env.info` asks


@dataclass(frozen=True, kw_only=True)
class TaskScores:
    """Means over the episodes of one task, in an env of several."""

    name: str
    held_out: bool
    episodes: int  # 0 where the evaluation has missed it
    success_rate: float | None
    env_reward: float | None
    faults: int = 0
    success_rate_interval: Interval | None = None


@dataclass(frozen=True, kw_only=True)
class Scores:
    """Means over episodes; none where one does not apply.

    Of several tasks each weighs the same. Held-out ones count only in `episodes`, `seeds`, `tasks`
    and the `held_out_` means.
    """

    episodes: int
    shaping_reward: float | None
    env_reward: float | None
    fall_rate: float | None
    length: float | None
    success_rate: float | None
    faults: int
    shaping_reward_without_falls: float | None
    env_reward_without_falls: float | None
    seeds: tuple[int, ...]
    shaping_reward_interval: Interval | None = None
    env_reward_interval: Interval | None = None
    fall_rate_interval: Interval | None = None
    length_interval: Interval | None = None
    success_rate_interval: Interval | None = None
    tasks: tuple[TaskScores, ...] = ()  # by name, held-out ones last
    held_out_success_rate: float | None = None
    held_out_env_reward: float | None = None
    held_out_success_rate_interval: Interval | None = None
    # The numbers that `env.info` names, over the episodes without a fault, and their intervals.
    info: dict[str, float] = field(default_factory=dict, hash=False)
    info_low: dict[str, float] = field(default_factory=dict, hash=False)
    info_high: dict[str, float] = field(default_factory=dict, hash=False)

    def info_interval(self, name: str) -> Interval | None:
        low, high = self.info_low.get(name), self.info_high.get(name)
        return None if low is None or high is None else (low, high)

    @property
    def coverage(self) -> str:
        """In words, where its means lack a task. Else empty."""
        counts = [task.episodes for task in self.tasks if not task.held_out]
        return f"only {sum(map(bool, counts))} of {len(counts)} tasks" if 0 in counts else ""

    @property
    def fault_rate(self) -> float:
        if played := [task for task in self.tasks if task.episodes and not task.held_out]:
            return fmean(task.faults / task.episodes for task in played)
        return self.faults / max(1, self.episodes)

    @property
    def failure_rate(self) -> float:
        """Falls and faults together: what a limit on the fall rate is held against."""
        if self.tasks:  # rounded, so that a rate at the limit is not under it by a float's error
            return round((self.fall_rate or 0) + self.fault_rate, 12)
        return (round((self.fall_rate or 0) * self.episodes) + self.faults) / self.episodes


@dataclass(frozen=True)
class Start:
    """A stage of a backward curriculum. Stage 0 starts at the reference's last step."""

    stage: int
    reset_step: int
    target: float  # the mean return that passes it

    @property
    def reference_steps(self) -> int:
        return self.stage + self.reset_step + 1


@dataclass(frozen=True, kw_only=True)
class ZooEntry(Scores):
    id: str  # the checkpoint's number
    stage: int
    steps: int
    updates: int
    seconds: float  # of training, at that checkpoint
    complete: bool = True  # false when it was dropped, or time ran out, before the last seed
    dropped: bool = False  # as hopeless, after a few seeds
    records: tuple[Record, ...] = ()  # those of its stage that it holds now
    contested: tuple[Record, ...] = ()  # those for which it has a duel to play
    start: Start | None = None  # its stage, in a backward curriculum
    solved: Start | None = None  # the earliest start there whose target it was found to reach
    origin: str = ""  # where the model came from, in words
    why: str = ""  # it is in the zoo, in words
