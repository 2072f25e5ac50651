"""A fit in the parameters' own units, with what the data could not tell."""

from typing import TypedDict

from footfall.evaluator.identification.fit import Fit
from footfall.sims.physics.parameters import Parameters

AT_LIMIT = 1e-6


class Finding(TypedDict):
    estimate: float
    spread: float  # a standard deviation
    identified: bool
    trades_off_with: list[str]
    note: str  # empty if there is nothing to warn of


def findings(fit: Fit, parameters: Parameters, most_spread: float) -> dict[str, Finding]:
    """Leaves out the parameters that have one value, which is known."""
    values, widths = parameters.unscale(fit.estimate), parameters.high - parameters.low
    found = {}
    for at, name in enumerate(parameters.names):
        if not widths[at]:
            continue
        identified = bool(fit.spread[at] <= most_spread)
        partners = [] if identified else [parameters.names[each] for each in fit.partners(at)]
        if partners:
            note = f"not identified: it trades off with {' and '.join(partners)}"
        elif not identified:
            note = "not identified: the motion hardly depends on it"
        elif min(fit.estimate[at], 1 - fit.estimate[at]) < AT_LIMIT:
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
