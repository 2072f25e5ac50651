"""The settings of the evaluator and its zoo."""

from dataclasses import dataclass

from footfall.core.env_config import EnvChanges
from footfall.core.setting import Section, setting


@dataclass(frozen=True)
class EvaluationConfig(Section):
    episodes: int = setting(10, "Episodes for each checkpoint.", ge=1, le=100_000)
    seed: int = setting(
        1_000_000, "The first episode's seed; the others count up from it.", ge=0, lt=2**62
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


@dataclass(frozen=True)
class ZooConfig(Section):
    max_fall_rate: float = setting(
        0.3, "The env reward record needs a fall rate under this.", gt=0, le=1
    )
    rank_without_falls: bool = setting(False, "Rank by means over the episodes without a fall.")
    keep: int = setting(20, "Former record holders that stay in the zoo.", ge=0)
