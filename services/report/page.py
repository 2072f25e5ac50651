"""Lays runs out as HTML. The template escapes everything but the charts."""

import base64
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import jinja2

from footfall.services.report import charts, tables
from footfall.services.report.plot import Pen
from footfall.services.report.runs import Run
from footfall.services.report.task_charts import latent_plot, task_curves
from footfall.services.report.videos import Video


def render(runs: Sequence[Run], videos: Sequence[Video]) -> bytes:
    drawn = [(run, Pen.number(index)) for index, run in enumerate(runs)]
    envs = list(dict.fromkeys(run.env for run in runs))
    # Returns on different envs share no scale.
    groups = {env: [each for each in drawn if each[0].env == env] for env in envs}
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
        throughput=charts.throughput_charts(drawn),
        videos=videos,
        differing=differing,
        shared=shared,
        tables=tables,
    )
    return page.lstrip().encode(errors="replace")  # a file's name need not be Unicode
