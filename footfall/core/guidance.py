"""Jobs in which a policy is told an estimate of the physical parameters, in place of the truth."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from footfall.core.rollouts import Played, Rollout

Values = NDArray[np.float64]


class Guide(Protocol):
    """Runs in the worker, and lasts for one trial."""

    @property
    def estimates(self) -> Values:
        """Scaled, [members, parameters]. The policy's actions for them are averaged."""

    def begin(self, env: Any) -> None:
        """After a reset."""

    def see(self, action: Any) -> None:
        """After a step."""


@dataclass(frozen=True)
class Trial:
    truth: Values  # [parameters], in their own units
    reset_seeds: tuple[int, ...]  # one for each episode
    guide: Guide | None  # none: the policy is told the truth


@dataclass(frozen=True, kw_only=True)
class Guidance(Rollout):
    # By the seed of a trial's first episode, which is a multiple of `trial_episodes`.
    trials: Mapping[int, Trial] = field(compare=False)
    random_actions: bool = False
    most_steps: int | None = None
    change: Mapping[str, float] = field(default_factory=dict)  # in the parameters' own units
    change_step: int = 0


@dataclass(frozen=True)
class Guided(Played):
    told: Values | None = None  # [T + 1, parameters]: the members' mean, scaled
