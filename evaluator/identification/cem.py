"""The cross-entropy method over a batched cost, in the unit cube."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from footfall.core.identification_config import SearchConfig

Array = NDArray[np.float64]

MEMORY = 0.3  # the old covariance's weight: a few elites alone would lose whole directions


def cem(
    cost: Callable[[Array], Array], mean: Array, config: SearchConfig, rng: np.random.Generator
) -> Array:
    """The best candidate seen. `cost` maps [candidates, parameters] to [candidates].

    The covariance is full, to follow the valleys in which parameters trade off. It is taken about
    the old mean, as in CMA-ES, so it stretches down a slope instead of collapsing on it.
    """
    best, least = mean, np.inf
    covariance = config.sigma**2 * np.eye(len(mean))
    for _ in range(config.iterations):
        drawn = rng.multivariate_normal(mean, covariance, config.population, check_valid="ignore")
        drawn[0] = mean
        candidates = drawn.clip(0, 1)
        costs = cost(candidates)
        order = np.argsort(costs, kind="stable")[: config.elites]
        if costs[order[0]] < least:
            best, least = candidates[order[0]], costs[order[0]]
        steps = candidates[order] - mean
        covariance = MEMORY * covariance + (1 - MEMORY) * steps.T @ steps / len(steps)
        mean = candidates[order].mean(0)
    return best
