"""The one stepping loop. Training, evaluation and speed measurements all go through it."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.actors.shift import SHIFT_SECONDS
from footfall.actors.threads import Threads
from footfall.core.env_config import EnvConfig
from footfall.core.errors import RunError
from footfall.core.records import Transitions
from footfall.core.scores import Episode
from footfall.core.spaces import Floats, Spaces
from footfall.sims.simulator import BadOutputError, Simulator
from footfall.sims.task_sets import MOST_SEED, task_set

_Resets = dict[int, Callable[[], Episode | None]]  # by slot; each waits for its reset


@dataclass(frozen=True)
class Manner:
    """How simulators are stepped. The default is for a process that a watchdog may replace."""

    timed: bool = True  # slow resets are spread over several calls
    raises: bool = False  # an env's unforeseen exception is no fault of an episode, and goes up


WATCHED = Manner()


class Stepper:
    """Several simulators that share one batched policy call."""

    def __init__(
        self,
        env: EnvConfig,
        spaces: Spaces,
        width: int,
        threads: int = 1,
        sources: Mapping[str, str] | None = None,
    ) -> None:
        self.env = env
        self.spaces = spaces
        self.simulators = [Simulator(env, spaces, sources) for _ in range(width)]
        self.usual_seconds = 0.0  # for one call of `step`, on a moving average
        self.manner = WATCHED
        self.episode_numbers: Iterator[int] = count()
        self._threads = Threads(min(threads, width))
        self._observations = np.zeros((width, spaces.observation_size), np.float32)
        self._episodes = np.zeros(width, np.int64)

    @property
    def running(self) -> bool:
        return any(simulator.running for simulator in self.simulators)

    def step(
        self,
        decide: Callable[[Floats], Floats],
        seeds: Iterator[int],
        on_begin: Callable[[int, int], None] = lambda slot, episode: None,
    ) -> tuple[Transitions, list[Episode]]:
        """Begin an episode in each idle simulator while `seeds` last, and take one step in each.

        Gives the transitions, and the episodes that ended. A step that faults gives no transition.
        On threads, a reset takes the place of that simulator's step, so that it holds up no other.
        """
        started = time.perf_counter()
        resets, ended = self._begin(seeds), []
        if not self._threads.overlap:
            resets, ended = {}, self._finish(resets, on_begin)
        observations = self._observations.copy()
        actions = decide(observations)
        env_actions = self.spaces.to_env(actions)
        overflowed = np.isnan(actions.sum(1)).tolist()
        start, action_at = self._threads.start, self.spaces.action_at
        steps = {
            slot: start(slot, self._advance, slot, action_at(env_actions, slot), overflowed[slot])
            for slot, simulator in enumerate(self.simulators)
            if simulator.running and slot not in resets
        }
        ended += self._finish(resets, on_begin)
        slots, rewards, terminations = [], [], []
        for slot, result in steps.items():
            if isinstance(outcome := result(), Episode):
                ended.append(outcome)
                continue
            slots.append(slot)
            rewards.append(outcome[0])
            terminations.append(outcome[1])
            if not self.simulators[slot].running:
                ended.append(self.simulators[slot].episode())
        rows = np.array(slots, np.intp)
        transitions = Transitions(
            self._episodes[rows],
            observations[rows],
            actions[rows],
            np.array(rewards, np.float32),
            self._observations[rows],
            np.array(terminations, np.bool_),
        )
        seconds = time.perf_counter() - started
        self.usual_seconds += (seconds - self.usual_seconds) * (0.05 if self.usual_seconds else 1)
        return transitions, ended

    def restage(self, env: EnvConfig, revisit: float = 0.0) -> None:
        self.env = env
        for simulator in self.simulators:
            simulator.restage(env, revisit)

    def close(self) -> None:
        for slot, simulator in enumerate(self.simulators):
            self._threads.start(slot, simulator.close)()
        self._threads.close()

    def _begin(self, seeds: Iterator[int]) -> _Resets:
        """Starts only so many builds and resets that they are never taken for a hang."""
        resets: _Resets = {}
        threads, taken = self._threads, set()
        may_build = True  # one a call, where they do not overlap
        deadline = time.monotonic() + (SHIFT_SECONDS if self.manner.timed else inf)
        for slot, simulator in enumerate(self.simulators):
            if simulator.running or (simulator.env is None and not may_build):
                continue
            if slot % threads.count in taken:
                continue
            if time.monotonic() > deadline or (seed := next(seeds, None)) is None:
                break
            if not threads.overlap:
                may_build &= simulator.env is not None
            else:
                taken.add(slot % threads.count)
                if simulator.env is None:
                    with suppress(Exception):  # the reset tries again, and reports it
                        threads.start(slot, simulator.build)()
            resets[slot] = threads.start(slot, self._reset, slot, seed)
        return resets

    def _finish(self, resets: _Resets, on_begin: Callable[[int, int], None]) -> list[Episode]:
        faults = []
        for slot, result in resets.items():
            if fault := result():
                faults.append(fault)
            else:
                self._episodes[slot] = episode = next(self.episode_numbers)
                on_begin(slot, episode)
        return faults

    # These run on the simulator's thread. An episode that they return is a fault.

    def _reset(self, slot: int, seed: int) -> Episode | None:
        try:
            self._observations[slot] = self.simulators[slot].reset(seed)
        except Exception as error:
            return self._fault(slot, error)
        return None

    def _advance(
        self, slot: int, action: NDArray[Any], overflowed: bool
    ) -> tuple[float, bool] | Episode:
        try:
            if overflowed:
                raise BadOutputError("the policy's action is not finite")
            self._observations[slot], reward, terminated = self.simulators[slot].step(action)
        except Exception as error:
            return self._fault(slot, error)
        return reward, terminated

    def _fault(self, slot: int, error: Exception) -> Episode:
        if self.manner.raises and not isinstance(error, BadOutputError | RunError):
            raise error
        return self.simulators[slot].abandon(error)


def random_actions(spaces: Spaces, rng: np.random.Generator) -> Callable[[Floats], Floats]:
    if choices := spaces.choices:
        return lambda rows: rng.integers(choices, size=(len(rows), len(choices))).astype(np.float32)
    return lambda rows: 2 * rng.random((len(rows), spaces.action_size), np.float32) - 1


def random_seeds(rng: np.random.Generator) -> Iterator[int]:
    while True:
        yield int(rng.integers(MOST_SEED))


def training_seeds(
    env: EnvConfig, rng: np.random.Generator, weights: Mapping[str, float] | None = None
) -> Iterator[int]:
    """Seeds for episodes to learn from. They pick tasks as the env's settings say."""
    if (tasks := task_set(env)) is None:
        return random_seeds(rng)
    # Actors, and the lives of one, must not all begin with the first task.
    return tasks.training_seeds(rng, weights, after=int(rng.integers(MOST_SEED)))
