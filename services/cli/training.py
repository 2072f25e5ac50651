"""`train` and `serve`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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

if TYPE_CHECKING:
    from footfall.services.learner_role import Result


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
    slurm: Annotated[
        bool,
        Option(
            "--slurm", help="Use all the job's nodes, requeue it at SIGUSR1, and imply --exit-code."
        ),
    ] = False,
    head: Annotated[
        bool, Option("--head", help="Let other hosts add actors, by `footfall node --join DIR`.")
    ] = False,
    one_process: Annotated[
        bool | None, Option(help="Without Ray, on one core: to debug an env, or repeat a run.")
    ] = None,
    settings: Set = None,
    as_json: Json = False,
) -> None:
    """Train a model on this machine or a Ray cluster, or resume a run."""
    from footfall.services.job import Job

    options = given(env=env, algo=algo, actors=actors, seed=seed, run_dir=run_dir)
    options |= given(minutes=minutes, steps=steps, until_return=until_return)
    options |= given(one_process=one_process)
    job = Job(head, slurm)
    with job.hearing_signals():
        from footfall.core.wire import to_plain
        from footfall.services.launch import launch
        from footfall.services.settings.sources import Sources, assignments
        from footfall.services.slurm import requeue_if_warned

        with stdout_kept_clean():
            result = launch(Sources(config, (options, *assignments(settings or ()))), job=job)
        answer(as_json, to_plain(result), _in_words(result))
        if slurm and not (result.finished or job.requests.stop):
            requeue_if_warned(has_begun=result.steps > 0)
    if (exit_code or slurm) and not result.finished:
        raise Exit(STOPPED_EARLY)


def _in_words(result: "Result") -> str:
    words = (
        f"Stopped by {result.stopped_by}, at {result.steps:,} steps and {result.updates:,} updates "
        f"in {result.seconds:,.0f} s."
    )
    if stage := result.unpassed:
        words += f"\nNot passed: stage {stage.stage}, from reference step {stage.reset_step}."
    if result.best:
        from footfall.services.display import entry_in_words

        words += f"\nBest: {entry_in_words(result.best)}\n      {result.best_model}"
    return words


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
