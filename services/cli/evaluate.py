"""`evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from footfall.services.cli.common import Env, Json, Set, answer, given, stdout_kept_clean


def evaluate(
    models: Annotated[list[Path], Argument(metavar="MODEL...")],
    episodes: Annotated[int | None, Option(help="For each model. Default: 10.")] = None,
    seed: Annotated[int | None, Option(help="The first episode's. Default: 0.")] = None,
    env: Env = None,
    settings: Set = None,
    as_json: Json = False,
) -> None:
    """Score model files, all on the same seeds."""
    from footfall.core.wire import to_plain
    from footfall.services import evaluate
    from footfall.services.display import display, scores_in_words
    from footfall.services.settings.sources import Sources, assignments

    options = given(env=env, evaluation=given(episodes=episodes, seed=seed))
    with stdout_kept_clean(), display():
        results = evaluate.evaluate(models, Sources(None, (options, *assignments(settings or ()))))
    plain, lines = [], []
    for path, (scores, each) in zip(models, results, strict=True):
        plain.append(
            {"model": str(path), **to_plain(scores), "each_episode": list(map(to_plain, each))}
        )
        lines.append(f"{path}: {scores_in_words(scores)}, over {scores.episodes} episodes")
    answer(as_json, plain if len(plain) > 1 else plain[0], "\n".join(lines))
