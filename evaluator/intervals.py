"""How far a mean or a rate may be from the truth: 95% confidence intervals."""

from collections.abc import Sequence
from functools import cache
from math import atan, cos, fsum, hypot, inf, pi, sin, sqrt, tan
from statistics import NormalDist, fmean, harmonic_mean

from footfall.core.scores import Interval

_UPPER = 0.975
_MOST_DEGREES = 1000  # beyond which Student's t changes by about 0.1%


def mean_interval(values: Sequence[float], least: float = -inf) -> Interval | None:
    """Student's interval, cut at the `least` that a value can be. One value has none."""
    if len(values) < 2:
        return None
    mean, half = fmean(values), t_quantile(_UPPER, len(values) - 1) * standard_error(values)
    return max(mean - half, least), mean + half


def rate_interval(count: float, trials: float) -> Interval | None:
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


def strata_mean_interval(strata: Sequence[Sequence[float]], least: float = -inf) -> Interval | None:
    """Of the mean of the strata's means, such as tasks'. How far those lie apart is no error.

    The degrees of freedom are Welch and Satterthwaite's. A stratum of one value shows no spread of
    its own, so the spread of all the means then stands in, which errs wide.
    """
    if len(strata) < 2:
        return mean_interval(strata[0], least) if strata else None
    means = [fmean(values) for values in strata]
    if min(map(len, strata)) < 2:
        return mean_interval(means, least)
    errors = [standard_error(values) / len(strata) for values in strata]
    mean, half = fmean(means), hypot(*errors)
    if half:
        shares = zip(errors, strata, strict=True)
        degrees = 1 / fsum((error / half) ** 4 / (len(values) - 1) for error, values in shares)
        half *= t_quantile(_UPPER, max(1, int(degrees + 1e-9)))
    return max(mean - half, least), mean + half


def strata_rate_interval(strata: Sequence[Sequence[bool]]) -> Interval | None:
    """Of the mean of the strata's rates: Wilson's, for as many trials as would be as uncertain.

    Tasks that always succeed or always fail make the mean surer than its rate suggests. Each is
    taken to have had a little of both, for a few trials cannot show that it is certain.
    """
    if len(strata) < 2:
        return rate_interval(sum(strata[0]), len(strata[0])) if strata else None
    rate = fmean(map(fmean, strata))
    trials = len(strata) * harmonic_mean([len(each) for each in strata])
    rates = [(sum(each) + 0.5) / (len(each) + 1) for each in strata]
    variance = fsum(p * (1 - p) / len(each) for p, each in zip(rates, strata, strict=True))
    trials = max(trials, rate * (1 - rate) * len(strata) ** 2 / variance)
    return rate_interval(rate * trials, trials)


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
