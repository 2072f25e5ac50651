"""`evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from footfall.core.files import OutputFile
from footfall.services.cli.common import Env, Force, Json, Set, given, stdout_kept_clean
from footfall.services.cli.sweep_options import (
    By,
    Csv,
    Episodes,
    Every,
    Models,
    Most,
    Seed,
    Where,
    give_standings,
)


def evaluate(
    models: Models,
    episodes: Episodes = None,
    seed: Seed = None,
    every: Every = 1,
    most: Most = None,
    where: Where = None,
    by: By = None,
    csv: Csv = None,
    zoo: Annotated[
        Path | None, Option(metavar="DIR", help="Enter the winners in this folder's zoo.")
    ] = None,
    force: Force = False,
    env: Env = None,
    settings: Set = None,
    as_json: Json = False,
) -> None:
    """Score and rank models, all on the same seeds."""
    from footfall.services.display import display
    from footfall.services.evaluate import score_models
    from footfall.services.model_search import find_models
    from footfall.services.settings.sources import Sources, assignments
    from footfall.services.standings import record_named

    record = record_named(by)
    table = OutputFile(csv, force=force) if csv else None
    options = given(env=env, evaluation=given(episodes=episodes, seed=seed))
    sources = Sources(None, (options, *assignments(settings or ())))
    with stdout_kept_clean(), display():
        found = find_models(models, every, most, where or ())
        standings = score_models(found, sources, record, zoo)
    give_standings(standings, models, record, table, as_json)
