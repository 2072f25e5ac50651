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
        list[str], Argument(metavar="RUN...", help="Run directories, or a service's HOST:PORT.")
    ],
    out: Annotated[Path, Option(metavar="FILE.html", help="Where to write the page.")],
    videos: Annotated[
        int | None, Option(metavar="N", help="Film the N best runs; 0 for none. Default: 4.")
    ] = None,
    env: Env = None,
    settings: Set = None,
    force: Force = False,
    token_file: TokenFile = None,
    ca_file: CaFile = None,
    as_json: Json = False,
) -> None:
    """Write one HTML page on runs: curves, records, settings and the best model's video."""
    from footfall.services.display import display
    from footfall.services.report.write import report
    from footfall.services.settings.sources import assignments

    changes = {key: value for layer in assignments(settings or ()) for key, value in layer.items()}
    options = given(videos=videos, env=env, token_file=token_file, ca_file=ca_file)
    with stdout_kept_clean(), display():
        done = report(*runs, out=out, set=changes, force=force, **options)
    answer(as_json, vars(done) | {"path": str(out)}, f"Wrote {out}.")
