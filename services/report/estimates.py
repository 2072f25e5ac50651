"""Interquartile means across seeds, with percentile bootstrap intervals.

As in Agarwal et al. 2021, "Deep reinforcement learning at the edge of the statistical precipice".
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]

FEWEST_SEEDS = 3  # for an interval; that of two would be only their range
RESAMPLES = 50_000
CURVE_RESAMPLES = 2000
MOST_DRAWS = 5_000_000  # over all resamples; only a group of over 100 seeds gets fewer for it


@dataclass(frozen=True)
class Estimates:
    """Each is [points], and NaN where there are too few seeds."""

    seeds: NDArray[np.int64]
    iqm: Numbers
    low: Numbers
    high: Numbers


def estimate(values: Numbers, resamples: int = RESAMPLES) -> Estimates:
    """`values` is [seeds, points], with NaN where a seed has none."""
    ordered, counts = np.sort(values, axis=0), (~np.isnan(values)).sum(0)
    iqm, low, high = np.full((3, values.shape[1]), np.nan)
    for count in set(counts.tolist()) - {0}:
        at = counts == count
        known = ordered[:count, at]
        iqm[at] = known[_middle(count)].mean(0)
        if count >= FEWEST_SEEDS:
            rounds = min(resamples, max(CURVE_RESAMPLES, MOST_DRAWS // count))
            means = np.sort(known.T @ _weights(count, rounds).T)
            ends = means[:, [rounds // 40, -1 - rounds // 40]].T
            low[at], high[at] = ends.clip(known[0], known[-1])  # against rounding
    return Estimates(counts, iqm, low, high)


def _middle(count: int) -> slice:
    return slice(count // 4, count - count // 4)


@lru_cache(8)
def _weights(count: int, resamples: int) -> Numbers:
    """[resamples, count]: the weight of each rank in each resample's interquartile mean.

    Trimming depends only on ranks, so one draw serves every point, and bands come out smooth.
    """
    ranks = np.random.default_rng(0).integers(count, size=(resamples, count), dtype=np.int32)
    kept = np.sort(ranks)[:, _middle(count)]
    weights = np.zeros((resamples, count))
    for column in kept.T:
        weights[np.arange(resamples), column] += 1 / kept.shape[1]
    return weights
