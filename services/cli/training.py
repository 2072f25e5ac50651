"""`train` and `serve`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from footfall.services.cli.common import (
    STOPPED_EARLY,
    Env,
    ExitCode,
    Json,
    Set,
    answer,
    given,
    stdout_kept_clean,
)


class Role(StrEnum):
    learner = "learner"
    actors = "actors"
    evaluator = "evaluator"


def train(
    config: Annotated[str | None, Argument(metavar="[PRESET|FILE.yaml]")] = None,
    env: Env = None,
    algo: Annotated[
        str | None, Option(metavar="sac|td3|ddpg|ppo|te-ppo", help="Default: sac.")
    ] = None,
    actors: Annotated[int | None, Option(help="Actor processes. Default: what fits.")] = None,
    seed: Annotated[int | None, Option(help="Default: 0.")] = None,
    run_dir: Annotated[str | None, Option(metavar="DIR", help="Resumed if it holds a run.")] = None,
    minutes: Annotated[float | None, Option(help="Stop after training for this long.")] = None,
    steps: Annotated[float | None, Option(metavar="N", help="Stop at this total.")] = None,
    until_return: Annotated[float | None, Option(help="Stop at this evaluated return.")] = None,
    exit_code: ExitCode = False,
    one_process: Annotated[
        bool | None, Option(help="Without Ray, on one core: to debug an env, or repeat a run.")
    ] = None,
    settings: Set = None,
    as_json: Json = False,
) -> None:
    """Train a model on this machine or a Ray cluster, or resume a run."""
    from footfall.core.wire import to_plain
    from footfall.services.launch import launch
    from footfall.services.settings.sources import Sources, assignments

    options = given(env=env, algo=algo, actors=actors, seed=seed, run_dir=run_dir)
    options |= given(
        minutes=minutes, steps=steps, until_return=until_return, one_process=one_process
    )
    with stdout_kept_clean():
        result = launch(Sources(config, (options, *assignments(settings or ()))))
    words = (
        f"Stopped by {result.stopped_by}, at {result.steps:,} steps and {result.updates:,} updates "
        f"in {result.seconds:,.0f} s."
    )
    if stage := result.unpassed:
        words += f"\nNot passed: stage {stage.stage}, from reference step {stage.reset_step}."
    if result.best:
        from footfall.services.display import entry_in_words

        words += f"\nBest: {entry_in_words(result.best)}\n      {result.best_model}"
    answer(as_json, to_plain(result), words)
    if exit_code and not result.finished:
        raise Exit(STOPPED_EARLY)


def serve(
    role: Role,
    config: Annotated[str, Argument(metavar="FILE.yaml")],
    failures_file: Annotated[
        Path | None, Option(help="Counts failures in a row; at the tenth the role idles.")
    ] = None,
    settings: Set = None,
    as_json: Json = False,
) -> None:
    """Run one role of a service whose hub is Redis, until a signal."""
    from footfall.services.restarts import giving_up
    from footfall.services.serve import ROLES
    from footfall.services.settings.sources import Sources, assignments

    with stdout_kept_clean(), giving_up(failures_file):
        ROLES[role](Sources(config, assignments(settings or ()), anchors=False))
    answer(as_json, {"role": role}, f"The {role} role has stopped.")
