"""Compares five ways to tell a policy its physics, on the same draws and the same seeds."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import Any, Protocol

import numpy as np

from footfall.core.env_config import EnvConfig
from footfall.core.guidance import Guidance, Guide, Guided, Trial
from footfall.core.identification_config import IdentificationConfig
from footfall.core.model_file import Model
from footfall.core.rollouts import Played, Rollout
from footfall.core.timer import Timer
from footfall.evaluator.identification import cache, probes
from footfall.evaluator.identification.fit import Fit, fit
from footfall.evaluator.identification.online import Fixed, Online
from footfall.evaluator.identification.plant import Plant
from footfall.evaluator.identification.polish import Problem
from footfall.evaluator.identification.windows import Track, Windows
from footfall.sims.task_sets import MOST_SEED

log = logging.getLogger(__name__)

METHODS = ("nominal", "offline", "online", "ensemble", "oracle")
DRAWS_IN_AN_ORDER = 64  # each worker is sent all of an order's guides
_PROBES, _SENSORS, _EPISODES, _SEARCH = range(4)  # a draw's streams of random numbers


class Workers(Protocol):
    def __call__(
        self, model: bytes, env: EnvConfig, seeds: Sequence[int], rollout: Rollout
    ) -> list[Played]: ...


class Study:
    def __init__(
        self,
        config: IdentificationConfig,
        model: Model,
        env: EnvConfig,
        sources: Mapping[str, str],
        plant: Plant,
        workers: Workers,
        first_seed: int,
    ) -> None:
        self.config, self.plant = config, plant
        self._model, self._env, self._workers = model.encode(), env, workers
        self.seeds = list(range(first_seed, first_seed + config.draws))
        self.truths = np.stack([plant.parameters.draw(seed) for seed in self.seeds])
        self.guess = plant.guess(config.guess)
        self._makings = probes.makings(
            model, env, sources, plant, probes=config.probes, seeds=self.seeds, guess=config.guess
        )
        self.data_set: str | None = None

    def probe(self) -> list[tuple[list[Track], list[Track]]]:
        """For each draw, the probes to fit and the held-out ones."""
        config = self.config.probes
        play = partial(self._play, lambda draw: Fixed(self.guess), _PROBES)
        collect = partial(probes.collect, play, config, self.truths, self.seeds)
        arrays, path = (
            cache.cached(self._makings, collect) if self.config.cache else (collect(), "")
        )
        self.data_set = str(path) if path else None
        return [
            probes.cut(arrays, draw, config, self.plant, self._rng(draw, _SENSORS))
            for draw in range(len(self.seeds))
        ]

    def fit(self, tracks: Sequence[list[Track]]) -> list[Fit]:
        fits, config, timer = [], self.config, Timer(5)
        for draw, own in enumerate(tracks):
            if timer.due():
                log.info("fitting the probes of draw %d of %d", draw + 1, len(tracks))
            problem = Problem(Windows(own, self.plant.predict), self.guess, config.resolution)
            fits.append(fit(problem, self.guess, config.offline, self._rng(draw, _SEARCH)))
        return fits

    def play(self, method: str, fits: Sequence[Fit] = ()) -> list[list[Guided]]:
        """Each draw's episodes. Only `offline` needs the fits."""
        config = self.config

        def guide(draw: int) -> Guide | None:
            if method in ("online", "ensemble"):
                members = config.online.ensemble if method == "ensemble" else 1
                return Online(config, self._env, self.guess, members, self.seeds[draw])
            if method == "oracle":
                return None
            return Fixed(fits[draw].estimate if method == "offline" else self.guess)

        log.info("playing %s", method)
        change = {"change": config.change, "change_step": config.change_step}
        trials = self._play(guide, _EPISODES, trial_episodes=config.episodes, **change)
        episodes = [each for trial in trials for each in trial]
        log.info("%s: return %s", method, f"{fmean(each.env_reward for each in episodes):,.1f}")
        if fault := next((each.fault for each in episodes if each.fault), None):
            log.warning("an episode of %s was cut short: %s", method, fault)
        return trials

    def _rng(self, draw: int, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seeds[draw], stream, 0xD])

    def _play(
        self, guide: Callable[[int], Guide | None], stream: int, trial_episodes: int, **rules: Any
    ) -> list[list[Guided]]:
        played: list[Played] = []
        for first in range(0, len(self.seeds), DRAWS_IN_AN_ORDER):
            trials = {}
            for draw in range(len(self.seeds))[first : first + DRAWS_IN_AN_ORDER]:
                resets = self._rng(draw, stream).integers(MOST_SEED, size=trial_episodes)
                trial = Trial(self.truths[draw], tuple(resets.tolist()), guide(draw))
                trials[draw * trial_episodes] = trial
            guidance = Guidance(trials=trials, trial_episodes=trial_episodes, **rules)
            played += self._workers(self._model, self._env, list(trials), guidance)
        # An episode that took down its worker comes back plain.
        guided = [each if isinstance(each, Guided) else Guided(**vars(each)) for each in played]
        return [guided[at : at + trial_episodes] for at in range(0, len(guided), trial_episodes)]
