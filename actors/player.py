"""Plays a worker's jobs on the stepping loop."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from footfall.actors.shift import Shift
from footfall.actors.stepping import Stepper
from footfall.core.env_config import EnvConfig
from footfall.core.rollouts import Rollout
from footfall.core.spaces import Floats, Spaces

if TYPE_CHECKING:
    from footfall.core.policy import Policy

JOB_WIDTH = 16  # episodes that one worker runs side by side


@dataclass(frozen=True)
class Jobs:
    """One episode for each seed, with the model's best actions, unless `rollout` says otherwise."""

    model: bytes
    env: EnvConfig
    seeds: tuple[int, ...]
    rollout: Rollout | None = None


class Player:
    """Keeps its simulators from one set of jobs to the next."""

    def __init__(
        self,
        env: EnvConfig,
        spaces: Spaces,
        rollout: Rollout | None,
        sources: Mapping[str, str],
        width: int = JOB_WIDTH,
    ) -> None:
        self.made_for = (env.build, spaces, rollout)
        self.stepper = Stepper(env, spaces, width, sources=sources)
        self.unfinished = 0

    def accept(self, jobs: Jobs, policy: Policy) -> None:
        self.stepper.restage(jobs.env)
        self._policy = policy
        self._seeds: Iterator[int] = iter(jobs.seeds)
        self.unfinished = len(jobs.seeds)

    def step(self, shift: Shift) -> None:
        transitions, ended = self.stepper.step(self._decide, self._seeds)
        shift.episodes += ended
        shift.steps += len(transitions)
        self.unfinished -= len(ended)

    def _decide(self, observations: Floats) -> Floats:
        return self._policy.decide(observations)
