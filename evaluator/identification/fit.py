"""One fit: CEM and a polish from each restart, then the spread of the best."""

from dataclasses import dataclass

import numpy as np

from footfall.core.identification_config import SearchConfig
from footfall.evaluator.identification.cem import Array, cem
from footfall.evaluator.identification.polish import PRIOR_PRECISION, Normal, Point, Problem

RIVAL = 3.0  # a point this close to the best, in log-likelihood, explains the data as well
ROUGHNESS = 0.2  # for each measured value: the loss by which a restart counts e times less
REACHES = (0.1, 0.25, 0.5)  # at which each parameter is tried alone
DRAWN_STARTS, SCATTER = 12, 0.35  # the second: of how far smoothing moves a start
TRADE_OFF = 0.9  # the correlation at which two parameters stand in for each other


@dataclass(frozen=True)
class Fit:
    """In shares of the parameters' ranges."""

    estimate: Array  # [P]
    covariance: Array  # [P, P]
    unexplained: float  # the share of the motion that is neither simulated nor noise

    @property
    def spread(self) -> Array:
        """A standard deviation. It is 0.29, as for a uniform draw, where the data say nothing."""
        return np.sqrt(self.covariance.diagonal())

    def partners(self, index: int) -> list[int]:
        """The parameters that one trades off against."""
        correlations = self.covariance[index] / (self.spread * self.spread[index])
        return [int(i) for i in np.flatnonzero(np.abs(correlations) > TRADE_OFF) if i != index]


def search(
    problem: Problem,
    guess: Array,
    config: SearchConfig,
    rng: np.random.Generator,
    *,
    noisy: bool = True,
) -> list[tuple[Point, Normal | None]]:
    """Each restart's result, the best first. All but the first begin at random.

    Unless the data may be `noisy`, the windows' starts are taken as measured.
    """
    windows, found = problem.windows, list[tuple[Point, Normal | None]]()
    for restart in range(config.restarts):
        mean = rng.random(len(guess)) if restart else guess
        origin = cem(windows.cost, mean, config, rng)
        # Fixed starts cost a third as much, and are right unless there is noise.
        point, normal = problem.polish(problem.at(origin), config.polish, free_starts=False)
        if noisy and config.polish and not problem.is_exact(point):
            if found:  # by turns, take the best starts to a new place, and shake the best point
                point = problem.at(origin, found[0][0].starts) if restart % 2 else found[0][0]
            point = _loosened(problem, point, rng)
            point, normal = problem.polish(point, config.polish, free_starts=True)
        found.append((point, normal))
        found.sort(key=lambda each: problem.misfit(each[0]))
        if problem.is_exact(point):
            break
    return found


def _loosened(problem: Problem, point: Point, rng: np.random.Generator) -> Point:
    """With the best of several starts for each window, which put its contacts at other times."""
    smoothed = problem.windows.smoothed_starts()
    scatter = np.sqrt(np.mean((smoothed - problem.windows.starts) ** 2)) * SCATTER
    drawn = rng.normal(smoothed, scatter, (DRAWN_STARTS, *smoothed.shape))
    starts = np.stack([point.starts, smoothed, *drawn])
    return problem.best_of(point.parameters, starts, problem.noise(point))


def fit(problem: Problem, guess: Array, config: SearchConfig, rng: np.random.Generator) -> Fit:
    """The spread comes from the curvature at the best point, and from rivals that fit as well."""
    best, *others = (point for point, _ in search(problem, guess, config, rng))
    normal = problem.normal(best, free_starts=not problem.is_exact(best), central=True)
    covariance = covariance_of(normal)
    if not problem.is_exact(best):
        # Contacts leave many local minima, whose losses differ by far more than chance allows.
        heat = ROUGHNESS * problem.windows.mask.sum()
        weights = np.exp([(problem.misfit(best) - problem.misfit(each)) / heat for each in others])
        apart = np.reshape([each.parameters - best.parameters for each in others], (-1, len(guess)))
        covariance += apart.T * weights @ apart / (1 + weights.sum())
    # Curvature misses a plateau beside the estimate, as of all the frictions that hold a foot.
    noise = problem.noise(best)
    limit = problem.loss(best, noise) + RIVAL
    rivals = [p.parameters for p in _neighbours(problem, best) if problem.loss(p, noise) < limit]
    plateau = np.abs(np.array([best.parameters, *rivals]) - best.parameters).max(0) / np.sqrt(3)
    covariance += np.diag(np.maximum(plateau**2 - covariance.diagonal(), 0))
    return Fit(best.parameters, covariance, problem.unexplained(best))


def covariance_of(normal: Normal) -> Array:
    values, vectors = np.linalg.eigh(normal.reduced()[0])
    values = np.maximum(values, PRIOR_PRECISION)  # which rounding may have lost
    covariance: Array = vectors / values @ vectors.T
    return covariance


def _neighbours(problem: Problem, point: Point) -> list[Point]:
    axes = np.eye(len(point.parameters))
    moves = np.concatenate([sign * reach * axes for reach in REACHES for sign in (1, -1)])
    parameters = (point.parameters + moves).clip(0, 1)
    errors = problem.windows.errors(parameters, point.starts[None])
    return [Point(each, point.starts, own) for each, own in zip(parameters, errors, strict=True)]
