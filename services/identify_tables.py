"""The results of `identify`, as text."""

from collections.abc import Iterator, Mapping
from statistics import median
from typing import Any

from footfall.services.tables import estimates, printable, return_style, text_table

Result = Mapping[str, Any]

STRIP = 31  # characters for a parameter's range


def in_words(result: Result) -> str:
    return "\n\n".join(_comparison(result) if result["returns"] else _recording(result))


def _recording(result: Result) -> Iterator[str]:
    found, spans = result["parameters"], result["ranges"]
    yield text_table(
        {
            "parameter": list(found),
            "range": [_span(spans[name]) for name in found],
            "estimate": [f"{each['estimate']:.4g}" for each in found.values()],
            "spread": [f"{each['spread']:.2g}" for each in found.values()],
            "x estimate, = spread": [_strip(spans[name], each) for name, each in found.items()],
            "": [each["note"] for each in found.values()],
        },
        left=("parameter", "x estimate, = spread", ""),
    )
    windows, errors = result["windows"], result["prediction_error"]
    fitted = f"Windows: {windows['fitted']} fitted, {windows['held_out']} held out."
    if not windows["held_out"]:
        yield f"{fitted} The recording is too short to measure prediction error."
    else:
        yield (
            f"{fitted} Prediction error on those: {errors['offline']:.3g} "
            f"(with the nominal guess: {errors['nominal']:.3g})."
        )


def _comparison(result: Result) -> Iterator[str]:
    spans, draws = result["ranges"], result["draws"]
    rows = [(name, draw, draw["offline"][name]) for name in spans for draw in draws]
    legend = "o true, x offline, * both"
    yield text_table(
        {
            "parameter": [name for name, _, _ in rows],
            "draw": [str(draw["seed"]) for _, draw, _ in rows],
            "true": [f"{draw['truth'][name]:.4g}" for name, draw, _ in rows],
            "offline": [f"{found['estimate']:.4g}" for _, _, found in rows],
            "spread": [f"{found['spread']:.2g}" for _, _, found in rows],
            **{
                method: [f"{draw['estimates'][method][name]:.4g}" for name, draw, _ in rows]
                for method in ("online", "ensemble")
            },
            legend: [_strip(spans[name], found, draw["truth"][name]) for name, draw, found in rows],
            "": [found["note"] for _, _, found in rows],
        },
        left=("parameter", legend, ""),
    )
    errors = result["parameter_error"]
    yield "Median error, as a share of the range:\n" + text_table(
        {"parameter": list(spans), "range": list(map(_span, spans.values()))}
        | {method: [f"{own[name]:.2%}" for name in spans] for method, own in errors.items()},
        left=("parameter",),
    )
    if result["change"]:
        yield _change(result)
    yield _returns(result)


def _returns(result: Result) -> str:
    returns, by_episode = result["returns"], result["returns_by_episode"]
    style, intervals = return_style(returns.values()), result["return_intervals"].values()
    columns = {
        "method": list(returns),
        "prediction error": [f"{each:.3g}" for each in result["prediction_error"].values()],
        "return": estimates([*returns.values()], [i or (None, None) for i in intervals], style),
    }
    if len(by_episode["oracle"]) > 1:
        for at, own in enumerate(zip(*by_episode.values(), strict=True), 1):
            columns[f"episode {at}"] = [format(each, style) for each in own]
    if any(result["faults"].values()):
        columns["faults"] = list(map(str, result["faults"].values()))
    return text_table(columns, left=("method",))


def _change(result: Result) -> str:
    values = ", ".join(f"{name} = {value:g}" for name, value in result["change"].items())
    lines = [printable(f"After the change to {values} at step {result['change_step']}:")]
    for method in "online", "ensemble":
        reached = [own for draw in result["draws"] if (own := draw["change"][method])]
        steps = [own["steps_to_follow"] for own in reached if own["steps_to_follow"] is not None]
        words = f"{method} followed it in {len(steps)} of the {len(reached)} draws that got there"
        lines.append(words + (f", in a median of {median(steps):g} steps" if steps else ""))
    return "\n".join(lines)


def _span(span: list[float]) -> str:
    return f"{span[0]:g} to {span[1]:g}"


def _strip(span: list[float], found: Result, truth: float | None = None) -> str:
    """A plot in one line, from the range's low end to its high end."""

    def place(value: float) -> int:
        return round(min(max((value - span[0]) / (span[1] - span[0]), 0), 1) * (STRIP - 1))

    estimate, spread = found["estimate"], found["spread"]
    low, high = place(estimate - spread), place(estimate + spread)
    cells = ["=" if low <= at <= high else "." for at in range(STRIP)]
    cells[place(estimate)] = "x"
    if truth is not None:
        cells[place(truth)] = "*" if place(truth) == place(estimate) else "o"
    return "".join(cells)
