"""The rule by which every system reaches a score, and the clock of a peer's trial."""

import json
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import gymnasium as gym
import numpy as np

from footfall.sims import mujoco_warnings

Act = Callable[[np.ndarray], np.ndarray]  # [n, observation] → [n, action], in the env's own units

SCREENING_SEEDS = range(1_000_000, 1_000_010)  # those of footfall's evaluator
FRESH_SEEDS = range(20)  # those of `footfall evaluate`
# Screening ends after this many episodes, if they fall short by this share of the score.
GLANCE, FAR = 3, 0.25
# A peer is screened this often, or after this share of its time so far if that is longer.
INTERVAL_SECONDS, INTERVAL_SHARE = 3.0, 0.03


class Arena:
    """Plays one whole episode for each seed, with one policy call for a step of them all."""

    def __init__(self, env: str) -> None:
        mujoco_warnings.listen()
        self._env = env
        self._envs: list[gym.Env] = []

    def returns(self, act: Act, seeds: Sequence[int]) -> list[float]:
        self._envs += [gym.make(self._env) for _ in range(len(seeds) - len(self._envs))]
        observations = np.array([self._envs[i].reset(seed=s)[0] for i, s in enumerate(seeds)])
        totals, running = [0.0] * len(seeds), set(range(len(seeds)))
        while running:
            actions = act(observations)  # for ended episodes too: JAX compiles each batch size
            for i in tuple(running):
                observations[i], reward, terminated, truncated, _ = self._envs[i].step(actions[i])
                totals[i] += float(reward)
                if terminated or truncated:
                    running.remove(i)
        return totals


@dataclass
class Referee:
    """Scores a peer's model at intervals. Its clock starts at launch, and stops while it scores."""

    env: str
    score: float
    seed: int
    limit: float  # seconds on the clock
    settings: dict[str, Any]
    launched: float  # `time.monotonic()` in the launching process, which reads the same clock
    out: str  # the file that takes the outcome
    curve: list[tuple[float, int, int]] = field(default_factory=list)

    @classmethod
    def from_command_line(cls) -> "Referee":
        return cls(**json.loads(sys.argv[1]))

    def __post_init__(self) -> None:
        self._arena = Arena(self.env)
        self._evaluating = 0.0
        self._due = min(self.limit, self.clock + INTERVAL_SECONDS)

    @property
    def clock(self) -> float:
        return time.monotonic() - self.launched - self._evaluating

    def play_on(self, act: Act, steps: int, updates: int) -> bool:
        """Call this often. Once it is false the trial is over, and its outcome is written."""
        now = self.clock
        if now < self._due:
            return True
        screened = self._screen(act)
        self.curve.append((round(now, 1), steps, round(screened)))
        fresh = fmean(self._arena.returns(act, FRESH_SEEDS)) if screened >= self.score else None
        self._evaluating += self.clock - now
        self._due = min(self.limit, now + max(INTERVAL_SECONDS, INTERVAL_SHARE * now))
        holds = fresh is not None and fresh >= self.score
        print(f"{now:.0f} s, {steps} steps, {updates} updates: {screened:.0f}", flush=True)
        if not holds and now < self.limit:
            return True
        outcome = {
            "reached": (round(now, 1), steps, round(fresh)) if holds else None,
            "seconds": round(now, 1),
            "steps": steps,
            "updates": updates,
            "curve": self.curve,
            "notes": {"evaluation_s": round(self._evaluating, 1)},
        }
        Path(self.out).write_text(json.dumps(outcome))
        return False

    def _screen(self, act: Act) -> float:
        returns = self._arena.returns(act, SCREENING_SEEDS[:GLANCE])
        if fmean(returns) >= self.score - FAR * abs(self.score):
            returns += self._arena.returns(act, SCREENING_SEEDS[GLANCE:])
        return fmean(returns)
