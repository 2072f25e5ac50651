"""Robust least squares on the parameters and, where they are noisy, the windows' start states.

A window that starts from a noisy state parts from its measurements even under the true
parameters. Fitting the starts too (multiple shooting) removes that bias, and makes the errors
independent, as the spread assumes.
"""

from dataclasses import dataclass

import numpy as np

from footfall.evaluator.identification.cem import Array
from footfall.evaluator.identification.windows import Windows

PRIOR_PRECISION = 12.0  # of a uniform draw from [0, 1]; it holds what the data leave free
DEGREES = 6.0  # of the errors' Student distribution
NUDGE = 1e-5  # for finite differences; far above the solver's tolerance
WIDE = (2.0, 0.02)  # times the noise: the nudge of a parameter, and of a start
LEAST_GAIN = 1.0  # in log-likelihood, for another step to be worth it
STEEP = 0.02  # the same for each measured value, where starts are fixed
EXACT = 0.3  # of the resolution: an error under this leaves nothing to explain
CHANCE = 2.0  # standard deviations, up to which a sum is put down to noise
DAMPINGS = (0.0, 1e-3, 1e-2, 1e-1, 1.0, 10.0)
STRIDES = (1.0, 0.5, 0.1)


@dataclass(frozen=True)
class Point:
    parameters: Array  # [P]
    starts: Array  # [W, D]
    errors: Array  # [W, T + 1, D]


@dataclass(frozen=True)
class Normal:
    """The normal equations. A window's start meets only that window, so they are in blocks."""

    shared: Array  # [P, P]
    cross: Array  # [W, D, P]
    own: Array  # [W, D, D]
    gradient: Array  # [P]
    own_gradient: Array  # [W, D]

    def reduced(self, damping: float = 0.0) -> tuple[Array, Array, Array]:
        """The parameters' precision, with the starts eliminated (the Schur complement).

        Then what the starts lose for a step of the parameters, [W, D, P], and without one, [W, D].
        """
        own = self.own * (1 + damping * np.eye(self.own.shape[1]))
        solved = np.linalg.solve(own, np.dstack([self.cross, self.own_gradient]))
        follow, drift = solved[..., :-1], solved[..., -1]
        shared = self.shared * (1 + damping * np.eye(len(self.shared)))
        return shared - np.einsum("wdp,wdq->pq", self.cross, follow), follow, drift

    def step(self, parameters: Array, damping: float) -> tuple[Array, Array, Array]:
        """Levenberg-Marquardt's, within the unit cube; then the starts' two parts of it."""
        precision, follow, drift = self.reduced(damping)
        gradient = self.gradient - np.einsum("wdp,wd->p", self.cross, drift)
        step, free = np.zeros_like(parameters), np.ones(len(parameters), np.bool_)
        while free.any():
            pull = gradient + precision[:, ~free] @ step[~free]
            step[free] = -np.linalg.lstsq(precision[np.ix_(free, free)], pull[free], 1e-15)[0]
            over = np.maximum(-parameters - step, parameters + step - 1) * free
            if over.max() <= 0:
                break
            free[worst := over.argmax()] = False
            step[worst] = np.clip(parameters[worst] + step[worst], 0, 1) - parameters[worst]
        return step, -follow @ step, -drift


class Problem:
    def __init__(self, windows: Windows, guess: Array, resolution: float) -> None:
        self.windows, self._guess, self._resolution = windows, guess, resolution

    def at(self, parameters: Array, starts: Array | None = None) -> Point:
        starts = self.windows.starts if starts is None else starts
        return Point(parameters, starts, self.windows.errors(parameters[None], starts[None])[0])

    def is_exact(self, point: Point) -> bool:
        return bool(np.abs(point.errors).max() < 3 * self._resolution) and bool(
            np.sqrt(np.mean(point.errors[self.windows.mask] ** 2)) < EXACT * self._resolution
        )

    def noise(self, point: Point) -> Array:
        """The scale of the errors, [W, 1, D]: each value's own, times each window's.

        A window that no start explains gets a wide one, so it cannot drag the estimate.
        """
        mask, squares = self.windows.mask, point.errors**2
        fitted = point.starts is not self.windows.starts
        counts = np.maximum(mask.sum(1, keepdims=True) - fitted, 1e-9)
        least, excess = self._resolution**2, np.ones((len(squares), 1, 1))
        variance = squares.sum((0, 1)) / counts.sum(0) + least
        for _ in range(8):  # EM for Student's t
            weighted = squares * (DEGREES + 1) / (DEGREES + squares / (variance * excess))
            variance = np.maximum((weighted / excess).sum((0, 1)) / counts.sum(0), least)
            own = (weighted / variance).sum((1, 2), keepdims=True) / counts.sum(2, keepdims=True)
            excess = np.maximum(own / max(own.min(), least), 1) if own.min() > 0.1 else excess
        noise: Array = np.sqrt(variance * excess)
        return noise

    def loss(self, point: Point, noise: Array) -> float:
        """The negative logarithm of the posterior, but for a constant."""
        prior = PRIOR_PRECISION / 2 * ((point.parameters - self._guess) ** 2).sum()
        scales = (self.windows.mask * np.log(noise)).sum()
        return float(_student(point.errors / noise).sum() + prior + scales)

    def best_of(self, parameters: Array, starts: Array, noise: Array) -> Point:
        """Each window takes its own best of the starts, [K, W, D]."""
        errors = self.windows.errors(np.tile(parameters, (len(starts), 1)), starts)
        chosen = _student(errors / noise).sum((2, 3)).argmin(0), np.arange(starts.shape[1])
        return Point(parameters, starts[chosen], errors[chosen])

    def misfit(self, point: Point) -> float:
        """The loss under the noise that suits the point best."""
        return self.loss(point, self.noise(point))

    def unexplained(self, point: Point) -> float:
        """The share of the median window's variance that is in errors which last.

        Noise is new at each step, so its products from one step to the next cancel.
        """
        windows = self.windows
        measured = np.ma.array(windows.measured, mask=~windows.mask)
        variance = ((measured - measured.mean(1, keepdims=True)) ** 2).sum((1, 2)).filled(0)
        least = self._resolution**2 * windows.mask.sum((1, 2))
        shares = point.errors[:, 1:] * point.errors[:, :-1] / (variance + least)[:, None, None]
        if shares.sum() <= CHANCE * np.linalg.norm(shares):
            return 0.0
        return float(np.median(shares.sum((1, 2))).clip(0, 1))

    def normal(self, point: Point, *, free_starts: bool, central: bool = False) -> Normal:
        """One simulation nudges the same value of every window's start."""
        size, (width, values) = len(point.parameters), point.starts.shape
        noise = self.noise(point)
        # Contacts begin at whole substeps, which puts small steps into the errors. Under noise,
        # a wider nudge sees the slope across them.
        wide = free_starts * float(np.median(noise.min(0)))
        sizes = np.repeat([min(WIDE[0] * wide, 0.05), WIDE[1] * wide], [size, values])
        nudges = np.diag(np.maximum(sizes, NUDGE))[: size + values * free_starts]
        nudges[:, :size] *= np.where(point.parameters > 0.5, -1, 1)

        def slopes_along(by: Array) -> Array:
            """NaN for a parameter that is at its limit."""
            parameters = (point.parameters + by[:, :size]).clip(0, 1)
            moved = np.hstack([parameters - point.parameters, by[:, size:]]).sum(1)
            errors = self.windows.errors(parameters, point.starts + by[:, None, size:])
            spans: Array = np.where(moved, moved, np.nan)[:, None, None, None]
            return (errors - point.errors) / spans

        slopes = slopes_along(nudges)
        if central:
            slopes = _across_jumps(slopes, slopes_along(-nudges))
        weights = np.sqrt((DEGREES + 1) / (DEGREES + (point.errors / noise) ** 2)) / noise
        slopes = slopes * weights
        slopes = slopes.reshape(len(nudges), width, -1).swapaxes(0, 1)
        products = slopes @ slopes.swapaxes(1, 2)
        pulls = np.einsum("wkn,wn->wk", slopes, (point.errors * weights).reshape(width, -1))
        return Normal(
            products[:, :size, :size].sum(0) + PRIOR_PRECISION * np.eye(size),
            products[:, size:, :size],
            products[:, size:, size:] + 1e-6 * np.eye(len(nudges) - size),
            pulls[:, :size].sum(0) + PRIOR_PRECISION * (point.parameters - self._guess),
            pulls[:, size:],
        )

    def polish(self, point: Point, steps: int, *, free_starts: bool) -> tuple[Point, Normal | None]:
        """The best point, and the equations of the last step towards it."""
        normal, first = None, 0
        for _ in range(steps):
            if self.is_exact(point):
                break
            normal, noise = self.normal(point, free_starts=free_starts), self.noise(point)
            before = self.loss(point, noise)
            for index in range(first, len(DAMPINGS)):
                step, follow, drift = normal.step(point.parameters, DAMPINGS[index])
                parameters = (point.parameters + step).clip(0, 1)
                if free_starts:  # a contact may make one window's step too long, and no other's
                    starts = point.starts + follow + np.multiply.outer(STRIDES, drift)
                    trial = self.best_of(parameters, starts, noise)
                else:
                    trial = self.at(parameters)
                if (gain := before - self.loss(trial, noise)) > 0:
                    point, first = trial, max(0, index - 2)
                    break
            # With fixed starts only an exact fit is of use, and the way there is steep.
            if gain < (LEAST_GAIN if free_starts else STEEP * self.windows.mask.sum()):
                break
        return point, normal


def _student(errors: Array) -> Array:
    losses: Array = (DEGREES + 1) / 2 * np.log1p(errors**2 / DEGREES)
    return losses


def _across_jumps(ahead: Array, behind: Array) -> Array:
    """The mean of two slopes, [K, W, T + 1, D], or the lesser in a window where they differ.

    A jump between two nudges would pass for a wealth of information.
    """
    behind = np.where(np.isnan(behind), ahead, behind)
    first, second, gap = (
        (each**2).sum((2, 3), keepdims=True) for each in (ahead, behind, ahead - behind)
    )
    lesser = np.where(first < second, ahead, behind)
    return np.where(gap > np.minimum(first, second) / 4, lesser, (ahead + behind) / 2)
