"""`report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from footfall.services.cli.common import (
    CaFile,
    Env,
    Force,
    Json,
    Set,
    TokenFile,
    answer,
    given,
    stdout_kept_clean,
)


def report(
    runs: Annotated[
        list[str],
        Argument(metavar="RUN...", help="Run directories, folders of them, or HOST:PORT."),
    ],
    out: Annotated[
        list[Path],
        Option(metavar="FILE", help="A page (.html), figure (.svg, .pdf) or .csv; repeatable."),
    ],
    videos: Annotated[
        int | None, Option(metavar="N", help="Film the N best runs. Default: 4, or 0 of over 12.")
    ] = None,
    episodes: Annotated[
        int | None, Option(metavar="N", help="For each final model; 0 scores none. Default: 10.")
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="The first of those episodes' seeds.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="KEY", help="Pool runs that differ in it; repeatable.")
    ] = None,
    score: Annotated[
        str | None, Option(metavar="NAME", help="The figure's score, such as fall_rate.")
    ] = None,
    panels: Annotated[
        str | None, Option(metavar="LIST", help="The figure's. Default: steps,seconds,final.")
    ] = None,
    env: Env = None,
    settings: Set = None,
    force: Force = False,
    token_file: TokenFile = None,
    ca_file: CaFile = None,
    as_json: Json = False,
) -> None:
    """Report on runs, and compare their settings across seeds: a page, a figure or a table."""
    from footfall.services.display import display
    from footfall.services.report.write import report
    from footfall.services.settings.sources import assignments

    changes = {key: value for layer in assignments(settings or ()) for key, value in layer.items()}
    options = given(videos=videos, env=env, token_file=token_file, ca_file=ca_file)
    options |= given(episodes=episodes, seed=seed, ignore=ignore, score=score, panels=panels)
    with stdout_kept_clean(), display():
        done = report(*runs, out=out, set=changes, force=force, **options)
    answer(as_json, vars(done) | {"path": str(done.path)}, f"Wrote {', '.join(map(str, out))}.")
