"""What actors and the learner exchange."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from footfall.core.scores import Start
from footfall.core.spaces import Floats, Packed, Spaces

MAX_REWARD = 1e12  # a batch's squared returns still add up in float32


@dataclass(frozen=True)
class Transitions:
    """Steps of several episodes. Rows of one episode are consecutive steps, in order."""

    episode: NDArray[np.int64]  # [n], unique within one life of an actor
    observation: Packed  # [n, observation_size], as floats until a chunk is packed
    action: Floats  # [n, action_size], as the networks give it
    reward: Floats  # [n], the shaping reward
    next_observation: Packed  # likewise
    terminated: NDArray[np.bool_]  # [n]; a time limit or a fault is no termination

    def __len__(self) -> int:
        return len(self.episode)

    def __getitem__(self, rows: NDArray[Any]) -> "Transitions":
        return Transitions(*(array[rows] for array in vars(self).values()))

    def packed(self, spaces: Spaces) -> "Transitions":
        return replace(
            self,
            observation=spaces.pack(self.observation),
            next_observation=spaces.pack(self.next_observation),
        )

    @classmethod
    def join(cls, parts: Iterable["Transitions"]) -> "Transitions":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))


@dataclass(frozen=True)
class Label:
    """Where a chunk comes from."""

    run: str
    life: str  # random, for one life of one actor
    sequence: int  # counts that life's chunks from 0
    oldest_kept: int  # the actor can send no earlier chunk again
    stage: int
    policy_version: int


@dataclass(frozen=True)
class Chunk:
    label: Label
    transitions: Transitions  # packed
    log_prob: Floats | None = None  # [n], of each action as it was drawn; PPO's chunks only


# draining: actors hand in what they hold. scoring: the last checkpoint is being evaluated.
Phase = Literal["training", "draining", "scoring", "finished"]


@dataclass(frozen=True)
class Backward:
    """What a backward curriculum asks of actors and evaluator in this stage."""

    start: Start
    revisit: float  # the share of training episodes that start at a random later step
    shortcuts: tuple[Start, ...]  # at which to try a model that passes, the earliest step first
    spent: bool  # its budget: the next score decides, so it must be whole


@dataclass(frozen=True)
class Broadcast:
    """The learner's standing orders. Weights travel apart, and are fetched when they change."""

    run: str
    phase: Phase
    stage: int
    actors: int
    envs: int  # in each actor
    policy_version: int  # the number of updates behind the published weights
    random_actions: bool
    episodes: int  # so far in the run, for exploration schedules
    allowance: int  # steps that an actor may hold which the learner has not received
    received: dict[str, int]  # chunks taken in, for each life heard from lately
    stored: dict[str, int]  # the watermarks: those of them that are on disk
    checkpoints: tuple[str, ...]  # to be scored, oldest first
    address: str  # of the learner's gRPC service
    task: str = ""  # the fingerprint of the task; actors that have another take no step
    scoring: str = ""  # the fingerprint of the evaluation's settings, which an evaluator must share
    task_weights: dict[str, float] = field(default_factory=dict)  # by name; 1 for any other task
    expert_noise: float | None = None  # σ on the actions of the env's experts, while they act
    backward: Backward | None = None
