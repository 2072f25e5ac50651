"""What a rollout asks of a worker, and what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from footfall.core.env_config import EnvConfig
from footfall.core.scores import Episode

Pixels = NDArray[np.uint8]  # [height, width, 3]


@dataclass(frozen=True)
class Trajectory:
    """One episode of T steps. Row t of `actions` leads from row t to row t + 1 of the others."""

    reset_seed: int
    observations: NDArray[np.float32]  # [T + 1, values]: flat, without any images
    actions: NDArray[Any]  # [T, *action], in the env's own units
    env_rewards: NDArray[np.float64]  # [T]
    shaping_rewards: NDArray[np.float64]  # [T]
    terminated: NDArray[np.bool_]  # [T]
    pixels: NDArray[np.uint8] | None = None  # [T + 1, pixels]: the rest of the observations
    positions: NDArray[np.float64] | None = None  # [T + 1, coordinates]
    states: NDArray[Any] | None = None  # [T + 1, size]; `sims.states` restores a row


@dataclass(frozen=True, kw_only=True)
class Rollout:
    """How episodes are played, and what is recorded of them."""

    stochastic: bool = False
    latent: tuple[float, ...] | None = None  # at which a task-embedding model acts in every task
    past_termination: bool = False
    trial_episodes: int = 1
    first_seed: int | None = None  # of the first trial, where seeds pick among an env's tasks
    teacher: str | bytes | None = None  # a name, or a model file's content
    agree_within: float = 0.1  # of half an action's range
    reward_predictor: str | None = None
    keep: bool = False  # each episode's trajectory
    speed: float | None = None  # of the film; none for no film
    replay: EnvConfig | None = None  # a second env, which gets the same actions
    part_at: float = 0.1  # the gap at which the two have parted
    # By seed: actions that are played in place of a model's.
    scripts: Mapping[int, Trajectory] = field(default_factory=dict, compare=False)

    def reset_seed(self, trial: int) -> int:
        """For the trial whose first episode has that seed.

        Among several tasks, trials take consecutive ones, or they would skip tasks and goals.
        """
        if script := self.scripts.get(trial):
            return script.reset_seed
        if self.first_seed is None:
            return trial
        return self.first_seed + (trial - self.first_seed) // self.trial_episodes


@dataclass(frozen=True)
class Frame:
    seed: int
    step: int
    pixels: Pixels
    fps: float  # at which it plays


@dataclass(frozen=True)
class Agreement:
    """With a teacher, over the steps of an episode."""

    share: float
    error: float | None  # mean absolute, in halves of an action's range; none if discrete


@dataclass(frozen=True)
class Prediction:
    """A reward predictor's, over the steps of an episode."""

    total: float
    absolute_error: float  # the mean
    squared_error: float  # the mean


@dataclass(frozen=True)
class Replay:
    """An episode's actions in a second env. A gap is the largest difference in any one value."""

    episode: Episode
    compared: Literal["positions", "observations"]
    parted_at: int | None  # the number of actions taken by then
    start_gap: float
    largest_gap: float


@dataclass(frozen=True)
class Played(Episode):
    """An episode of a rollout."""

    terminated_at: int | None = None  # the number of steps to its first termination
    agreement: Agreement | None = None
    prediction: Prediction | None = None
    replay: Replay | None = None
    trajectory: Trajectory | None = None
