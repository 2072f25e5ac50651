"""What each role says about itself. Counts and times add up from the start of its process."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from footfall.core.env_config import EnvConfig
from footfall.core.scores import Record, Start, ZooEntry
from footfall.core.spaces import Spaces

StopReason = Literal["minutes", "steps", "return", "curriculum", "stop"]


@dataclass(frozen=True)
class Course:
    """What a backward curriculum needs to know of a reference."""

    returns_to_go: tuple[float, ...]  # from each of its steps
    measured: bool  # it has no actions, so these are perfect returns


@dataclass(frozen=True)
class Task:
    """What the learner needs to know of a simulator that it never builds."""

    spaces: Spaces
    envs: tuple[EnvConfig, ...]  # for each stage
    sources: dict[str, str]  # SHA-256 of the user's files that define it, by name
    step_seconds: float | None = None  # none until it has been stepped
    course: Course | None = None  # where it tracks a reference


def first_changed(before: Mapping[str, str], now: Mapping[str, str]) -> str | None:
    """Compares sources. A name in only one is no change: the file that brings it in has changed."""
    return next((name for name in before if now.get(name, before[name]) != before[name]), None)


@dataclass(frozen=True)
class Process:
    pid: int
    host: str


@dataclass(frozen=True)
class ActorsReport:
    task: Task | None = None
    actors: tuple[Process, ...] = ()  # those that are up
    wanted: int = 0
    unplaced: int = 0  # wanted, but the cluster has no CPU free for them
    steps: int = 0
    episodes: int = 0
    faults: int = 0
    restarts: int = 0
    stepping_seconds: float = 0.0  # summed over actors
    waiting_seconds: float = 0.0  # likewise; paused by the learner's allowance
    shaping_reward: float | None = None  # means over recent training episodes
    env_reward: float | None = None
    info: dict[str, float] = field(default_factory=dict, hash=False)
    drained: bool = False  # the learner has asked for all that they hold, and has it on disk
    failure: str | None = None  # why they have given up


@dataclass(frozen=True)
class EvaluatorReport:
    process: Process
    address: str | None = None  # of its gRPC service, where it has its own
    latest: ZooEntry | None = None
    best: ZooEntry | None = None
    earlier: tuple[ZooEntry, ...] = ()  # the few before `latest`, oldest first
    records: tuple[tuple[Record, float], ...] = ()  # the latest stage's
    evaluations: int = 0
    faults: int = 0
    restarts: int = 0
    busy_seconds: float = 0.0
    failure: str | None = None


@dataclass(frozen=True)
class LearnerReport:
    steps: int = 0  # this and the next two cover the whole run
    updates: int = 0
    seconds: float = 0.0
    stage: int = 0
    start: Start | None = None  # in a backward curriculum
    replay_size: int = 0
    replay_capacity: int = 0
    updates_per_step: float = 0.0  # the replay ratio that is aimed at
    policy_lag: int = 0  # updates since the weights behind the newest chunk
    losses: tuple[tuple[str, float], ...] = ()  # critic_loss, actor_loss, and the algorithm's own
    updating_seconds: float = 0.0
    waiting_seconds: float = 0.0  # for transitions
    duplicate_chunks: int = 0
    malformed_chunks: int = 0
    backlog_seconds: float = 0.0  # training time from the last scored checkpoint to the newest
    disk_free_bytes: int = 0  # of the run directory's file system
    disk_total_bytes: int = 0
    seconds_left: float | None = None
    activity: str = "starting"  # what it is doing or waiting for, in words


@dataclass(frozen=True, kw_only=True)
class Status:
    """A run at one moment: `footfall status`, and a line of the run's `progress.jsonl`."""

    running: bool
    activity: str
    steps: int
    updates: int
    seconds: float
    stage: int
    start: Start | None = None  # in a backward curriculum
    replay_size: int
    steps_per_second: float
    updates_per_second: float
    seconds_left: float | None
    actors: tuple[Process, ...]
    unplaced_actors: int
    faults: int
    restarts: int
    learner: Process
    evaluator: Process | None
    latest: ZooEntry | None
    best: ZooEntry | None
    address: str | None
    metrics_url: str | None
    time: float  # when this was true, in Unix time
    stopped_by: StopReason | None = None  # once it has ended in order
    finished: bool = False  # it has ended, and the same command would have nothing left to do
