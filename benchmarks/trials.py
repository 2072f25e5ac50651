"""The side-by-side benchmark's tasks, and its results file: a line of JSON for each trial."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

SYSTEMS = {
    "footfall": "footfall",
    "sbx-recipe": "SBX, footfall's recipe",
    "sbx": "SBX",
    "sb3": "Stable-Baselines3",
    "rllib": "RLlib",
}
SCORES = {
    "HalfCheetah-v5": 5000,
    "Hopper-v5": 2000,
    "Walker2d-v5": 2500,
    "Ant-v5": 2500,
    "Humanoid-v5": 2000,
}
# SAC's published returns after a million steps.
LONG_GOALS = {
    "HalfCheetah-v5": 9535,
    "Hopper-v5": 2787,
    "Walker2d-v5": 3863,
    "Ant-v5": 4616,
    "Humanoid-v5": 4826,
}


class Point(NamedTuple):
    seconds: float
    steps: int
    mean_return: float


@dataclass(frozen=True)
class Plan:
    system: str
    env: str
    score: float
    seed: int
    limit: float  # seconds
    settings: dict[str, Any]
    long_goal: float | None = None  # the return that a long trial goes on to

    @property
    def group(self) -> tuple[str, str, float]:
        return self.system, self.env, self.score


@dataclass(frozen=True, kw_only=True)
class Trial(Plan):
    reached: Point | None  # the first model to hold the score, with its return on fresh seeds
    seconds: float  # this and the next two: when the trial ended
    steps: int
    updates: int
    long_result: Point | None = None  # the first to hold the long goal, or else the best model
    machine: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    curve: list[Point] = field(default_factory=list)  # returns on the screening seeds

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Trial":
        points = {key: Point(*plain[key]) for key in ("reached", "long_result") if plain.get(key)}
        return cls(**plain | points | {"curve": [Point(*point) for point in plain["curve"]]})

    def answers(self, plan: Plan) -> bool:
        """Whether running the plan would only repeat this trial."""
        if (self.group, self.seed, self.settings) != (plan.group, plan.seed, plan.settings):
            return False
        if plan.long_goal is None:
            return self.reached is not None or self.limit >= plan.limit
        return self.long_goal == plan.long_goal and (self.long_met or self.limit >= plan.limit)

    @property
    def long_met(self) -> bool:
        return self.long_result is not None and self.long_result.mean_return >= self.long_goal


def read(path: Path) -> list[Trial]:
    lines = path.read_text().splitlines() if path.exists() else []
    return [Trial.from_plain(json.loads(line)) for line in lines if line.strip()]


def append(path: Path, trial: Trial) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(json.dumps(asdict(trial), separators=(",", ":")) + "\n")


def current(trials: Sequence[Trial]) -> list[Trial]:
    """For each system and task, the trials with its newest settings.

    A repeated seed counts again, because a seed does not make two runs equal. A trial that was
    stopped short stays, as a lower bound, or only the slow ones would get a second draw.
    """
    newest = {trial.group: trial.settings for trial in trials}
    return [trial for trial in trials if trial.settings == newest[trial.group]]
