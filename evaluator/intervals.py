"""How far a mean or a rate may be from the truth: 95% confidence intervals."""

from collections.abc import Sequence
from functools import cache
from math import atan, cos, fsum, inf, pi, sin, sqrt, tan
from statistics import NormalDist, fmean

from footfall.core.scores import Interval

_UPPER = 0.975
_MOST_DEGREES = 1000  # beyond which Student's t changes by about 0.1%


def mean_interval(values: Sequence[float], least: float = -inf) -> Interval | None:
    """Student's interval, cut at the `least` that a value can be. One value has none."""
    if len(values) < 2:
        return None
    mean, half = fmean(values), t_quantile(_UPPER, len(values) - 1) * standard_error(values)
    return max(mean - half, least), mean + half


def rate_interval(count: int, trials: int) -> Interval | None:
    """Wilson's score interval, which has a width even where all trials, or none, count."""
    if not trials:
        return None
    z = NormalDist().inv_cdf(_UPPER)
    centre, scale = count + z**2 / 2, trials + z**2
    half = z * sqrt(count * (trials - count) / trials + z**2 / 4)
    return (
        0.0 if count == 0 else (centre - half) / scale,
        1.0 if count == trials else (centre + half) / scale,
    )


def standard_error(values: Sequence[float]) -> float:
    """Of the mean of two values or more."""
    mean, count = fmean(values), len(values)
    return sqrt(fsum((value - mean) * (value - mean) for value in values) / (count - 1) / count)


@cache
def t_quantile(probability: float, degrees: int) -> float:
    """Of Student's t, for a probability over a half. SciPy would be a large import for this."""
    low, high = 0.0, pi / 2
    degrees = min(degrees, _MOST_DEGREES)
    for _ in range(50):
        angle = (low + high) / 2
        if _within(sqrt(degrees) * tan(angle), degrees) < 2 * probability - 1:
            low = angle
        else:
            high = angle
    return sqrt(degrees) * tan(high)


def _within(t: float, degrees: int) -> float:
    """P(|T| < t), as a finite series in the cosine of atan(t / √degrees)."""
    angle, odd = atan(t / sqrt(degrees)), degrees % 2
    total, term = 0.0, cos(angle) ** odd
    for power in range(odd, degrees - 1, 2):
        total += term
        term *= cos(angle) ** 2 * (power + 1) / (power + 2)
    return (angle + sin(angle) * total) * 2 / pi if odd else sin(angle) * total
