"""`sweep`."""

from typing import Annotated

from typer import Argument, Exit, Option

from footfall.services.cli.common import STOPPED_EARLY, Json, Set, answer, given, stdout_kept_clean


def sweep(
    config: Annotated[str, Argument(metavar="FILE.yaml", help="A config with a `sweep` section.")],
    run_dir: Annotated[
        str | None, Option(metavar="DIR", help="Holds a run for each trial. Default: runs/FILE.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check and list the trials, and train none.")
    ] = False,
    exit_code: Annotated[
        bool, Option("--exit-code", help=f"Exit with {STOPPED_EARLY} if trials are unfinished.")
    ] = False,
    settings: Set = None,
    as_json: Json = False,
) -> None:
    """Train a grid or random search over settings and seeds, or resume one."""
    from footfall.core.wire import to_plain
    from footfall.services.settings.sources import Sources, assignments
    from footfall.services.tuning.sweep import run_sweep

    sources = Sources(config, (given(run_dir=run_dir), *assignments(settings or ())))
    with stdout_kept_clean():
        result = run_sweep(sources, dry_run=dry_run)
    answer(as_json, to_plain(result), result.in_words())
    if result.unfinished and exit_code:
        raise Exit(STOPPED_EARLY)
    if (result.failed or result.unfinished) and not dry_run:
        raise Exit(1)
