"""What a check reports."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    # An error stops a run or spoils what it learns. With a warning it trains, perhaps worse.
    level: Literal["error", "warning"]
    code: str  # for scripts; docs/check.md lists them
    problem: str
    remedy: str
    trace: str = ""


@dataclass(frozen=True)
class Speed:
    kind: str  # fast, medium or slow: it chooses the defaults
    steps: int
    episodes: int  # that ended, without a fault
    step_seconds: float  # the median
    slowest_seconds: float
    steps_per_second: float  # of one simulator, resets included


@dataclass(frozen=True)
class Scale:
    """Of one array of the observation, the action, the reward, or whole episodes."""

    name: str
    size: int
    least: float
    most: float
    least_std: float  # among its values that vary
    most_std: float
    constant: int  # how many of its values never changed


@dataclass(frozen=True)
class Pace:
    device: str
    update_seconds: float
    updates_per_step: float
    actor_steps_per_second: float  # of one actor, with the policy
    learner_steps_per_second: float  # the most that it can take
    actors_worth_having: int
    actors: int  # that `train` would start on this machine
    envs: int  # in each


@dataclass(frozen=True)
class Memory:
    """In bytes."""

    transitions: int  # a full replay, or PPO's round; on the learner's device
    processes: int  # all that a run starts on this machine
    each_actor: int
    total: int  # on this machine, so without transitions that a GPU holds
    machine: int


@dataclass(frozen=True)
class Check:
    """Figures are missing where an error kept them from being measured."""

    env: str
    findings: tuple[Finding, ...]
    speed: Speed | None = None
    scales: tuple[Scale, ...] = ()
    deterministic: bool | None = None
    pace: Pace | None = None
    memory: Memory | None = None

    def passes(self, *, strict: bool = False) -> bool:
        return not any(strict or finding.level == "error" for finding in self.findings)
