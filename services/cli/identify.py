"""`identify`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from footfall.core.errors import InputError
from footfall.services.cli.common import Env, Force, Json, Set, answer, stdout_kept_clean


def _change(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise InputError(f"--change takes NAME=NUMBER, not {text!r:.80}") from None


def identify(
    model: Annotated[
        Path | None, Argument(metavar="MODEL", help="A model file, a run, or a recording.")
    ] = None,
    recording: Annotated[
        Path | None,
        Option(metavar="FILE", help="Fit a saved rollout, .npz or CSV, in MODEL's env or --env."),
    ] = None,
    draws: Annotated[
        int | None, Option(metavar="N", help="Draws of the parameters. Default: 8.")
    ] = None,
    episodes: Annotated[
        int | None, Option(metavar="N", help="For each draw, with the estimate carried over.")
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="The first draw's; the others count up. Default: 0.")
    ] = None,
    change: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Change a parameter during each episode; repeatable."),
    ] = None,
    change_step: Annotated[
        int | None, Option(metavar="N", help="The steps before that change. Default: 300.")
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the results, as .png, .svg or .pdf.")
    ] = None,
    force: Force = False,
    env: Env = None,
    settings: Set = None,
    as_json: Json = False,
) -> None:
    """Estimate a body's physical parameters, and score a policy that is told the estimates."""
    from footfall.services.identify import identify
    from footfall.services.identify_tables import in_words
    from footfall.services.settings.sources import assignments

    with stdout_kept_clean():
        result = identify(
            model,
            recording=recording,
            draws=draws,
            episodes=episodes,
            seed=seed,
            change=dict(map(_change, change)) if change else None,
            change_step=change_step,
            plot=plot,
            force=force,
            env=env,
            set=assignments(settings or ()),
        )
    answer(as_json, result, in_words(result))
