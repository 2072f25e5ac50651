"""The settings of the networks and the learning algorithm: the config's `algorithm` section."""

from dataclasses import dataclass
from typing import Literal

from footfall.core.setting import Section, setting


@dataclass(frozen=True)
class AlgorithmConfig(Section):
    name: Literal["sac", "td3", "ddpg"] = setting("sac", "The learning algorithm.")
    discount: float = setting(0.99, "γ, for each step.", ge=0, lt=1)
    n_step: int = setting(3, "Rewards summed before the critic's estimate is used.", ge=1, le=100)
    batch_size: int = setting(256, "Transitions in an update.", ge=1, le=65536)
