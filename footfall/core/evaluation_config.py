"""The settings of the evaluator and its zoo."""

from dataclasses import dataclass
from typing import Literal

from footfall.core.env_config import EnvChanges
from footfall.core.setting import Section, setting


@dataclass(frozen=True)
class EvaluationConfig(Section):
    episodes: int | None = setting(
        None,
        "Fixed seeds, on which checkpoints are scored; at least one for each task. Unset: 10 for "
        "each of up to 5 tasks, then about 50 in all, and at least 2 for each.",
        ge=1,
        le=100_000,
    )
    episodes_per_task: int | None = setting(
        None, "Fixed seeds for each task, in place of `episodes`.", ge=1, le=100_000
    )
    seed: int = setting(
        1_000_000, "The first episode's seed; the others count up from it.", ge=0, lt=2**62
    )
    screen: bool = setting(True, "Drop a hopeless checkpoint after a few of the fixed seeds.")
    duel_episodes: int | None = setting(
        None,
        "The most fresh seeds in a duel for a record. Unset: `episodes`, at least 30. 0: no duels.",
        ge=0,
        le=100_000,
    )
    env: EnvChanges = setting(EnvChanges(), "How the env differs in evaluation.")
    cpu_share: float = setting(
        0.15, "The share of the machine's CPU that evaluation takes during training.", gt=0, le=1
    )
    workers: int | None = setting(
        None, "Worker processes. Unset: as many as fit in `cpu_share`, at least one.", ge=1
    )
    final_seconds: float | None = setting(
        None, "Time allowed for scoring the last checkpoint. Unset: by the simulator's speed.", ge=0
    )
    log_mb: float = setting(
        10, "Megabytes of the newest episodes' results that stay in `zoo/`. 0: no log.", ge=0
    )
    videos: int = setting(0, "The most videos that stay in `zoo/videos/`. 0: none is made.", ge=0)
    video_of: Literal["records", "scored"] = setting(
        "records", "Film each new record holder, or each checkpoint that is scored in full."
    )
    video_steps: int = setting(1000, "The most steps in a video.", ge=1)

    def episode_count(self, tasks: int = 1) -> int:
        if self.episodes_per_task:
            return self.episodes_per_task * tasks
        return self.episodes or tasks * min(10, max(2, 50 // tasks))

    def worker_count(self, cores: int) -> int:
        """During training."""
        return self.workers or max(1, int(self.cpu_share * cores))

    def most_duel_episodes(self, fixed: int) -> int:
        return max(30, fixed) if self.duel_episodes is None else self.duel_episodes


@dataclass(frozen=True)
class ZooConfig(Section):
    max_fall_rate: float = setting(
        0.3, "The env reward record needs a fall rate under this.", gt=0, le=1
    )
    rank_without_falls: bool = setting(False, "Rank by means over the episodes without a fall.")
    keep: int = setting(20, "Former record holders that stay in the zoo.", ge=0)
