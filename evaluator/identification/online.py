"""An estimate that follows an episode, window by window."""

from collections import deque
from typing import Any

import numpy as np

from footfall.core.env_config import EnvConfig
from footfall.core.identification_config import IdentificationConfig, OnlineConfig
from footfall.evaluator.identification.cem import Array
from footfall.evaluator.identification.fit import covariance_of, search
from footfall.evaluator.identification.plant import Plant
from footfall.evaluator.identification.polish import Problem
from footfall.evaluator.identification.windows import Predict, Track, Windows
from footfall.sims.factory import Env

AGREE = 3.0  # spreads, within which two fits agree
MOST_MISSES = 8  # glances without an exact fit, after which the data pass for noisy
_STREAM = 0xE  # keeps its random numbers apart from all others of that seed


class Follower:
    """It searches from `origin` until its first fit, and from its last fit afterwards."""

    def __init__(
        self,
        config: OnlineConfig,
        resolution: float,
        guess: Array,
        origin: Array,
        rng: np.random.Generator,
    ) -> None:
        self.estimate = guess
        self._config, self._resolution, self._rng = config, resolution, rng
        self._fit = origin
        self._noisy = True  # until a window has been predicted exactly
        self._tracks: deque[Track] = deque(maxlen=config.keep)
        self._seen = self._misses = self._rest = self._resting = 0

    def see(self, track: Track, predict: Predict, *, has_turn: bool) -> None:
        self._tracks.append(track)
        self._seen += 1
        if self._seen % self._config.every:
            return
        if self._resting:
            self._resting -= 1
        elif has_turn:
            self._refit(predict)
        self.estimate = self.estimate + self._config.blend * (self._fit - self.estimate)

    def glance(self, track: Track, predict: Predict) -> None:
        """At an unfinished window. So little data is trusted only if it is fitted exactly."""
        if self._noisy and self._misses >= MOST_MISSES:
            return
        problem = Problem(Windows([track], predict), self.estimate, self._resolution)
        point = problem.at(self._fit)
        if not problem.is_exact(point):
            point, _ = search(problem, self._fit, self._config.search, self._rng, noisy=False)[0]
        if problem.is_exact(point):
            self.estimate = self._fit = point.parameters
            self._noisy = False
        else:
            self._misses += 1

    def _refit(self, predict: Predict) -> None:
        config, tracks = self._config, list(self._tracks)
        newest, problem = (
            Problem(Windows(each, predict), self.estimate, self._resolution)
            for each in (tracks[-config.every :], tracks)
        )
        if newest.is_exact(newest.at(self._fit)):
            self._noisy = False
            return
        point, normal = search(problem, self._fit, config.search, self._rng, noisy=self._noisy)[0]
        if problem.is_exact(point):
            self._noisy = False
        elif not self._noisy and len(tracks) > config.every:  # so the physics has changed
            point, _ = search(newest, point.parameters, config.search, self._rng, noisy=False)[0]
            if newest.is_exact(point):
                self._tracks = deque(tracks[-config.every :], config.keep)
        moved, self._fit = point.parameters - self._fit, point.parameters
        # No noisy window is ever predicted exactly, so agreement is what saves refits there.
        agrees = normal and (moved**2 < AGREE**2 * covariance_of(normal).diagonal()).all()
        self._rest = min(2 * self._rest + 1, config.rest) if self._noisy and agrees else 0
        self._resting = self._rest


class Fixed:
    """A guide that keeps to one estimate."""

    def __init__(self, estimate: Array) -> None:
        self.estimates = estimate[None]

    def begin(self, env: Env) -> None:
        pass

    def see(self, action: Any) -> None:
        pass


class Online:
    """A guide that measures the body, with the env's noise, and shows its followers each window.

    The first follower searches from the guess, and each other from a random point.
    """

    def __init__(
        self, config: IdentificationConfig, env: EnvConfig, guess: Array, members: int, seed: int
    ) -> None:
        self._env_config = env
        self._noise, *rngs = np.random.default_rng([seed, _STREAM]).spawn(1 + members)
        origins = [guess, *(rng.random(len(guess)) for rng in rngs[1:])]
        self._followers = [
            Follower(config.online, config.resolution, guess, origin, rng)
            for origin, rng in zip(origins, rngs, strict=True)
        ]
        self._online, self._early, self._windows = config.online, config.online.early, 0
        self._env: Env | None = None

    @property
    def estimates(self) -> Array:
        return np.stack([each.estimate for each in self._followers])

    def begin(self, env: Env) -> None:
        if env is not self._env:
            self._env, self._plant = env, Plant(env, self._env_config, threads=1)
        self._states, self._errors, self._actions = list[Array](), list[Array](), list[Any]()
        self._measure()

    def see(self, action: Any) -> None:
        self._actions.append(action)
        self._measure()
        self._early -= 1
        if not (is_whole := len(self._actions) == self._online.window) and self._early < 0:
            return
        track = Track.sensed(*map(np.array, (self._states, self._actions, self._errors)))
        if not is_whole:
            for follower in self._followers:
                follower.glance(track, self._plant.predict)
            return
        self._windows += 1
        for at, follower in enumerate(self._followers):
            follower.see(track, self._plant.predict, has_turn=self._has_turn(at))
        del self._states[:-1], self._errors[:-1], self._actions[:]

    def _has_turn(self, follower: int) -> bool:
        """Noise makes every refit a long one, so after the first the followers take turns."""
        refits = self._windows // self._online.every
        shares = self._plant.sigma and self._online.rest and refits > 1
        return not shares or refits % len(self._followers) == follower

    def _measure(self) -> None:
        self._states.append(self._plant.state())
        self._errors.append(self._plant.noise(1, self._noise)[0])
