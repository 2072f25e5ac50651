"""The one stepping loop. Training, evaluation and speed measurements all go through it."""

import time
from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from footfall.actors.shift import SHIFT_SECONDS
from footfall.core.config import EnvConfig
from footfall.core.records import Transitions
from footfall.core.scores import Episode
from footfall.core.spaces import Floats, Spaces
from footfall.sims.simulator import BadOutputError, Simulator

_episode_numbers = count()


class Stepper:
    """Several simulators that share one batched policy call."""

    def __init__(self, env: EnvConfig, spaces: Spaces, width: int) -> None:
        self.env = env
        self.spaces = spaces
        self.simulators = [Simulator(env, spaces) for _ in range(width)]
        self.usual_seconds = 0.0  # for one call of `step`, on a moving average
        self._observations = np.zeros((width, spaces.observation_size), np.float32)
        self._episodes = np.zeros(width, np.int64)

    @property
    def running(self) -> bool:
        return any(simulator.running for simulator in self.simulators)

    def step(
        self,
        decide: Callable[[Floats], Floats],
        seeds: Iterator[int],
        on_begin: Callable[[int], None] = lambda slot: None,
    ) -> tuple[Transitions, list[Episode]]:
        """Begin an episode in each idle simulator while `seeds` last, and take one step in each.

        Gives the transitions, and the episodes that ended. A step that faults gives no transition.
        """
        started = time.perf_counter()
        ended = self._begin(seeds, on_begin)
        observations = self._observations.copy()
        actions = decide(observations)
        env_actions = self.spaces.to_env(actions)
        overflowed = np.isnan(actions.sum(1)).tolist()
        slots, rewards, terminations = [], [], []
        for slot, simulator in enumerate(self.simulators):
            if not simulator.running:
                continue
            action = env_actions[slot, ...]  # an array even where the space has no dimensions
            try:
                if overflowed[slot]:
                    raise BadOutputError("the policy's action is not finite")
                self._observations[slot], reward, terminated = simulator.step(action)
            except Exception as error:
                ended.append(simulator.abandon(error))
                continue
            slots.append(slot)
            rewards.append(reward)
            terminations.append(terminated)
            if not simulator.running:
                ended.append(simulator.episode())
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

    def close(self) -> None:
        for simulator in self.simulators:
            simulator.close()

    def _begin(self, seeds: Iterator[int], on_begin: Callable[[int], None]) -> list[Episode]:
        faults = []
        may_build = True  # one a call, so that building them all is never taken for a hang
        deadline = time.monotonic() + SHIFT_SECONDS  # likewise for slow resets
        for slot, simulator in enumerate(self.simulators):
            if simulator.running or (simulator.env is None and not may_build):
                continue
            if time.monotonic() > deadline or (seed := next(seeds, None)) is None:
                break
            may_build &= simulator.env is not None
            try:
                self._observations[slot] = simulator.reset(seed)
            except Exception as error:
                faults.append(simulator.abandon(error))
                continue
            self._episodes[slot] = next(_episode_numbers)
            on_begin(slot)
        return faults


def random_actions(spaces: Spaces, rng: np.random.Generator) -> Callable[[Floats], Floats]:
    return lambda rows: 2 * rng.random((len(rows), spaces.action_size), np.float32) - 1


def random_seeds(rng: np.random.Generator) -> Iterator[int]:
    while True:
        yield int(rng.integers(2**31))  # small enough for every library that an env may seed
