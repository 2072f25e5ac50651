"""`evaluate`."""

from footfall.core.files import OutputFile
from footfall.services.cli.common import Env, Force, Json, Set, stdout_kept_clean
from footfall.services.cli.sweep_options import (
    By,
    Csv,
    Episodes,
    EpisodesPerTask,
    Every,
    Models,
    Most,
    Seed,
    Where,
    Zoo,
    give_standings,
)


def evaluate(
    models: Models,
    episodes: Episodes = None,
    episodes_per_task: EpisodesPerTask = None,
    seed: Seed = None,
    every: Every = 1,
    most: Most = None,
    where: Where = None,
    by: By = None,
    csv: Csv = None,
    zoo: Zoo = None,
    force: Force = False,
    env: Env = None,
    settings: Set = None,
    as_json: Json = False,
) -> None:
    """Score and rank models, all on the same seeds."""
    from footfall.services.display import display
    from footfall.services.evaluate import score_model
    from footfall.services.model_search import find_models
    from footfall.services.model_sweep import sources_of, sweep
    from footfall.services.settings.sources import assignments
    from footfall.services.standings import record_named

    record = record_named(by)
    table = OutputFile(csv, force=force) if csv else None
    layers = assignments(settings or ())
    sources = sources_of(env, episodes, seed, *layers, episodes_per_task=episodes_per_task)
    with stdout_kept_clean(), display():
        found = find_models(models, every, most, where or ())
        standings = sweep(found, sources, score_model, record, zoo, every_task=True)
    give_standings(standings, models, record, table, as_json)
