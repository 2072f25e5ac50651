"""The challenges' own rewards. A task holds one episode's progress as plain, savable values."""

import math
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from footfall.sims.prosthetics.frame import CONTACT_LOAD, FRAME_SECONDS, Frame
from footfall.sims.prosthetics.target_field import TargetField


class Task(Protocol):
    target: complex  # the velocity asked for now
    changes: int  # of target, so far

    def score(self, frame: Frame) -> float:
        """Move on to this frame, and give its reward."""


def tracking_reward(frame: Frame, target: complex, velocity_weight: float = 1.0) -> float:
    """10 − w ‖v − target‖² − 0.001 A, which is round 2's reward for w = 1."""
    return 10 - velocity_weight * abs(frame.velocity - target) ** 2 - 0.001 * frame.effort


@dataclass
class Task2018:
    round: int
    targets: dict[int, complex]  # by the frame at which each takes over
    target: complex
    changes: int = 0

    def score(self, frame: Frame) -> float:
        if frame.index in self.targets:
            self.target = self.targets[frame.index]
            self.changes += 1
        if self.round == 1:
            return 9 - (frame.velocity.real - self.target.real) ** 2
        return tracking_reward(frame, self.target)


@dataclass(frozen=True)
class Difficulty:
    frames: int
    max_turn: float  # between one goal's bearing and the next
    goals: float
    drift_weight: float
    goal_bonus: float


DIFFICULTIES = {
    1: Difficulty(1000, 0.0, math.inf, drift_weight=1, goal_bonus=0),
    2: Difficulty(1000, math.pi / 2, math.inf, drift_weight=1, goal_bonus=0),
    3: Difficulty(2500, math.pi, 2, drift_weight=3, goal_bonus=500),
}
GOAL_RADIUS = 0.3  # m


@dataclass
class Task2019:
    """Pays for staying up each frame, and for time, drift and effort at each footstep.

    As in the challenge, a footstep or a goal is paid in the frame after the one that shows it.
    """

    difficulty: int
    frames: int
    seed: int
    field: TargetField
    target: complex
    changes: int = 0
    goals_reached: int = 0
    seconds_at_goal: float = 0.0
    goal_due: bool = False
    contacts: tuple[bool, ...] = (True, True)
    footsteps: int = 0
    footstep_due: bool = False
    # Integrals since the last footstep that was paid:
    seconds: float = 0.0
    drift: complex = 0j
    effort: float = 0.0

    @classmethod
    def start(cls, difficulty: int, frames: int, seed: int, position: complex) -> Self:
        rng = np.random.default_rng([seed, 0])
        field = TargetField.draw(rng, DIFFICULTIES[difficulty].max_turn, position)
        return cls(difficulty, frames, seed, field, field.at(position))

    def score(self, frame: Frame) -> float:
        self.target = self.field.at(frame.position)
        reward = self._pay(frame)
        self._watch_feet(frame)
        self._watch_goal(frame)
        return reward

    def _pay(self, frame: Frame) -> float:
        rules = DIFFICULTIES[self.difficulty]
        self.seconds += FRAME_SECONDS
        self.drift += (frame.velocity - self.target) * FRAME_SECONDS
        self.effort += frame.effort * FRAME_SECONDS

        reward = 0.1 + rules.goal_bonus * self.goal_due
        if frame.index == self.frames and not frame.fell:
            if self.difficulty < 3:
                reward += 10 + 10 * self.seconds
            elif self.footsteps > 5:  # standing still does not earn the unfinished footstep
                self.footstep_due = True
        if self.footstep_due:
            reward += 10 * self.seconds - rules.drift_weight * abs(self.drift) - self.effort
            self.seconds, self.drift, self.effort = 0.0, 0j, 0.0
        return reward

    def _watch_feet(self, frame: Frame) -> None:
        contacts = tuple(load > CONTACT_LOAD for load in frame.loads)
        self.footstep_due = any(now > was for now, was in zip(contacts, self.contacts, strict=True))
        self.footsteps += self.footstep_due
        self.contacts = contacts

    def _watch_goal(self, frame: Frame) -> None:
        rules = DIFFICULTIES[self.difficulty]
        at_goal = abs(frame.position - self.field.goal) < GOAL_RADIUS
        self.seconds_at_goal = self.seconds_at_goal + FRAME_SECONDS if at_goal else 0.0
        self.goal_due = self.seconds_at_goal > self.field.dwell and self.goals_reached < rules.goals
        if not self.goal_due:
            return
        self.goals_reached += 1
        self.seconds_at_goal = 0.0
        if self.goals_reached < rules.goals:
            rng = np.random.default_rng([self.seed, self.goals_reached])
            self.field = TargetField.draw(rng, rules.max_turn, frame.position, self.field)
            self.target = self.field.at(frame.position)
            self.changes += 1
