"""A fit in the parameters' own units, with what the data could not tell."""

from typing import TypedDict

from footfall.evaluator.identification.fit import Fit
from footfall.sims.physics.parameters import Parameters

AT_LIMIT = 1e-6
MOST_UNEXPLAINED = 0.05  # beyond it, no spread can be trusted


class Finding(TypedDict):
    estimate: float
    spread: float  # a standard deviation
    identified: bool
    trades_off_with: list[str]
    note: str  # empty if there is nothing to warn of


def findings(
    fit: Fit, parameters: Parameters, most_spread: float, doubt: str = ""
) -> dict[str, Finding]:
    """Leaves out the parameters that have one value. A `doubt` is a reason to trust none."""
    if not doubt and fit.unexplained > MOST_UNEXPLAINED:
        doubt = f"the fit leaves {fit.unexplained:.0%} of the motion unexplained"
    values, widths = parameters.unscale(fit.estimate), parameters.high - parameters.low
    found = {}
    for at, name in enumerate(parameters.names):
        if not widths[at]:
            continue
        identified = bool(fit.spread[at] <= most_spread and not doubt)
        is_at_limit = min(fit.estimate[at], 1 - fit.estimate[at]) < AT_LIMIT
        partners = [] if identified or doubt else [parameters.names[i] for i in fit.partners(at)]
        if doubt:
            note = f"not identified: {doubt}" + "; at the limit of its range" * bool(is_at_limit)
        elif partners:
            note = f"not identified: it trades off with {' and '.join(partners)}"
        elif not identified:
            note = "not identified: the motion hardly depends on it"
        elif is_at_limit:
            note = "at the limit of its range, and perhaps beyond"
        else:
            note = ""
        found[name] = Finding(
            estimate=float(values[at]),
            spread=float(fit.spread[at] * widths[at]),
            identified=identified,
            trades_off_with=partners,
            note=note,
        )
    return found


def ranges(parameters: Parameters) -> dict[str, list[float]]:
    rows = zip(parameters.names, parameters.low.tolist(), parameters.high.tolist(), strict=True)
    return {name: [low, high] for name, low, high in rows if high > low}
