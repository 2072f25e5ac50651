"""Lays runs out as HTML. The template escapes everything but the charts."""

import base64
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import jinja2

from footfall.services.report import charts, comparison_tables, panels, tables
from footfall.services.report.comparison import Comparison
from footfall.services.report.finding import MOST_IN_DETAIL
from footfall.services.report.plot import Pen
from footfall.services.report.runs import Run
from footfall.services.report.task_charts import latent_plot, task_curves
from footfall.services.report.videos import Video

_MARKS = "●■▲◆▼✚✖⬟"  # as `panels.MARKERS`


def render(
    runs: Sequence[Run],
    videos: Sequence[Video],
    comparisons: Sequence[Comparison] = (),
    gaps: Sequence[str] = (),
    cautions: Sequence[str] = (),
    score: str | None = None,
) -> bytes:
    drawn = [(run, Pen.number(index)) for index, run in enumerate(runs)]
    envs = list(dict.fromkeys(run.env for run in runs))
    in_detail = len(runs) <= MOST_IN_DETAIL
    # Returns on different envs share no scale.
    groups = {env: [each for each in drawn if each[0].env == env] for env in envs}
    if not in_detail:
        groups = {}
    if not runs[1:]:
        comparisons = ()
    differing, shared = tables.settings(runs)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    page = environment.get_template("page.html").render(
        made=datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
        runs=runs,
        in_detail=in_detail,
        most_in_detail=MOST_IN_DETAIL,
        notes=runs[0].gaps if not runs[1:] else [*gaps, *cautions],
        compared=[
            _compared(each, score, place, in_detail) for place, each in enumerate(comparisons)
        ],
        pens=dict(drawn),
        envs=list(filter(None, envs)),
        learning=[
            (
                env,
                [run for run, _ in group],
                charts.learning_charts(group, index),
                task_curves(group),
            )
            for index, (env, group) in enumerate(groups.items())
        ],
        latents={run: latent_plot(run.latents) for run in runs if run.latents},
        throughput=charts.throughput_charts(drawn if in_detail else []),
        videos=videos,
        differing=differing,
        shared=shared,
        tables=tables,
    )
    return page.lstrip().encode(errors="replace")  # a file's name need not be Unicode


def _compared(
    comparison: Comparison, score: str | None, place: int, in_detail: bool
) -> dict[str, Any]:
    results = comparison.results
    finals = [run.final.scores for each in results for run in each.group.runs if run.final]
    # Without a second seed, the charts of the runs themselves say it all.
    is_charted = not in_detail or any(each.seeds > 1 for each in results)
    drawn = comparison.drawn(comparison.lead(score)[1])
    return {
        "env": comparison.env,
        "finals": comparison_tables.finals(comparison) if finals or is_charted else None,
        "seeds": finals[0].seeds if finals else (),
        "legend": [
            (Pen.number(index).colour, _MARKS[index], panels.label(result))
            for index, result in enumerate(drawn)
        ],
        "charts": charts.group_charts(comparison, score, place) if is_charted else [],
        "runs": comparison_tables.each_run(comparison),
    }
