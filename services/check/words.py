"""A check as text for a terminal."""

from collections import Counter
from collections.abc import Iterator
from textwrap import fill

from footfall.services.check.results import Check, Finding, Scale
from footfall.services.tables import printable, text_table

WIDTH = 100


def in_words(check: Check) -> str:
    figures = [
        fill(text, WIDTH, initial_indent=f"{label:15}", subsequent_indent=" " * 15)
        for label, text in _figures(check)
    ]
    levels = Counter(finding.level for finding in check.findings)
    verdict = ", ".join(_some(count, level) for level, count in levels.items())
    blocks = [
        "\n".join(figures),
        _table(check.scales) if check.scales else "",
        *map(_finding, check.findings),
        f"{printable(check.env)}: {verdict or 'nothing wrong was found'}.",
    ]
    return "\n\n".join(filter(None, blocks))


def _figures(check: Check) -> Iterator[tuple[str, str]]:
    if speed := check.speed:
        yield (
            "Speed",
            f"{speed.kind}: {_ms(speed.step_seconds)} a step, {_ms(speed.slowest_seconds)} at "
            f"most; {_rate(speed.steps_per_second)} with resets, over "
            f"{_some(speed.steps, 'random step')} and {_some(speed.episodes, 'whole episode')}",
        )
        yield "Deterministic", {True: "yes", False: "no", None: "unknown"}[check.deterministic]
    if pace := check.pace:
        yield (
            "Learner",
            f"{_ms(pace.update_seconds)} an update on {pace.device}: at "
            f"{pace.updates_per_step:.3g} updates a step it takes up to "
            f"{_rate(pace.learner_steps_per_second)}",
        )
        yield (
            "Actors",
            f"{pace.actors_worth_having:,} worth having, at {_rate(pace.actor_steps_per_second)} "
            f"and a core each; `train` would start {pace.actors:,} here, with "
            f"{_some(pace.envs, 'env')} each",
        )
    if pace and (memory := check.memory):
        place = "" if pace.device == "cpu" else f" on {pace.device}"
        yield (
            "Memory",
            f"about {_gib(memory.total)} of this machine's {_gib(memory.machine)}: "
            f"{_gib(memory.processes)} for processes, and up to {_gib(memory.transitions)} for "
            f"transitions{place}; each further actor takes {_gib(memory.each_actor)}",
        )


def _table(scales: tuple[Scale, ...]) -> str:
    columns = {
        "": [scale.name for scale in scales],
        "values": [f"{scale.size:,}" for scale in scales],
        "least": [f"{scale.least:.4g}" for scale in scales],
        "most": [f"{scale.most:.4g}" for scale in scales],
        "least σ": [f"{scale.least_std:.3g}" for scale in scales],
        "most σ": [f"{scale.most_std:.3g}" for scale in scales],
        "constant": [f"{scale.constant:,}" for scale in scales],
    }
    return text_table(columns, left=[""])


def _finding(finding: Finding) -> str:
    first = f"{finding.level} [{finding.code}] {printable(finding.problem)}"
    lines = [
        fill(text, WIDTH, subsequent_indent="  ", break_on_hyphens=False)
        for text in (first, f"  {finding.remedy}")
    ]
    return "\n".join(lines + [f"    {printable(line)}" for line in finding.trace.splitlines()])


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _ms(seconds: float) -> str:
    return f"{_round(1000 * seconds)} ms"


def _rate(steps: float) -> str:
    return f"{_round(steps)} steps/s"


def _round(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.2g}" if value < 10 else f"{value:.0f}"


def _gib(size: int) -> str:
    return f"{size / 2**30:,.2f} GiB"
