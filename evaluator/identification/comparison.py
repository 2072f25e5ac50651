"""Runs a study, and gives its results as plain values."""

from collections.abc import Mapping, Sequence
from statistics import fmean, median
from typing import Any

import numpy as np

from footfall.core.guidance import Guided
from footfall.evaluator.identification.cem import Array
from footfall.evaluator.identification.findings import findings, ranges
from footfall.evaluator.identification.fit import Fit
from footfall.evaluator.identification.study import METHODS, Study
from footfall.evaluator.identification.windows import Track, Windows
from footfall.evaluator.intervals import mean_interval

FOLLOWED = 0.05  # of a range: an estimate that stays this near has followed a change
ESTIMATED = METHODS[:-1]
FOLLOWING = ("online", "ensemble")


def compare(study: Study) -> dict[str, Any]:
    """`docs/identification.md` lists the keys."""
    fitted, held_out = zip(*study.probe(), strict=True)
    fits = study.fit(fitted)
    played = {method: study.play(method, fits) for method in METHODS}
    draws = [
        _draw(study, at, fits[at], held_out[at], {m: played[m][at] for m in METHODS})
        for at in range(len(fits))
    ]
    spans = ranges(study.plant.parameters)
    returns = {m: [fmean(draw["returns"][m]) for draw in draws] for m in METHODS}

    def error(method: str, name: str) -> float:
        gaps = (abs(draw["estimates"][method][name] - draw["truth"][name]) for draw in draws)
        return float(median(gaps) / (spans[name][1] - spans[name][0]))

    return {
        "returns": {m: fmean(returns[m]) for m in METHODS},
        "return_intervals": {m: mean_interval(returns[m]) for m in METHODS},
        "returns_by_episode": {
            m: np.mean([draw["returns"][m] for draw in draws], 0).tolist() for m in METHODS
        },
        "faults": {m: sum(bool(e.fault) for each in played[m] for e in each) for m in METHODS},
        "prediction_error": {m: median(d["prediction_error"][m] for d in draws) for m in METHODS},
        "parameter_error": {m: {name: error(m, name) for name in spans} for m in ESTIMATED},
        "ranges": spans,
        "observed": study.plant.observed,
        "noise": study.plant.sigma,
        "change": study.config.change,
        "change_step": study.config.change_step if study.config.change else None,
        "data_set": study.data_set,
        "draws": draws,
    }


def _draw(
    study: Study, at: int, fit: Fit, held_out: list[Track], played: Mapping[str, Sequence[Guided]]
) -> dict[str, Any]:
    config, parameters = study.config, study.plant.parameters
    scaled = {"nominal": study.guess, "offline": fit.estimate}
    for method in FOLLOWING:  # the last estimate of the physics that the probes had
        told = _told(study, played[method][-1])
        scaled[method] = told[: config.change_step + 1][-1] if config.change else told[-1]
    scaled["oracle"] = parameters.scale(study.truths[at])
    errors = Windows(held_out, study.plant.predict).error(np.stack(list(scaled.values())))
    return {
        "seed": study.seeds[at],
        "truth": parameters.named(study.truths[at]),
        "estimates": {m: parameters.named(parameters.unscale(scaled[m])) for m in ESTIMATED},
        "offline": findings(fit, parameters, config.most_spread),
        "prediction_error": dict(zip(scaled, errors.tolist(), strict=True)),
        "returns": {m: [each.env_reward for each in played[m]] for m in METHODS},
        "change": {m: after_change(study, at, played[m][-1]) for m in FOLLOWING}
        if config.change
        else None,
    }


def after_change(study: Study, at: int, episode: Guided) -> dict[str, Any] | None:
    """How the estimate followed it; none if the episode ended before."""
    config, parameters = study.config, study.plant.parameters
    if len(told := _told(study, episode)[config.change_step :]) < 2:
        return None
    changed = [parameters.names.index(name) for name in config.change]
    truth = parameters.scale(parameters.updated(study.truths[at], config.change))
    off = np.flatnonzero(np.abs(told - truth)[:, changed].max(1) > FOLLOWED)
    steps = int(off[-1]) + 1 if len(off) else 0
    return {
        "steps_to_follow": steps if steps < len(told) else None,
        "steps_left": len(told) - 1,
        "estimate": parameters.named(parameters.unscale(told[-1])),
    }


def _told(study: Study, episode: Guided) -> Array:
    return study.guess[None] if episode.told is None else episode.told
