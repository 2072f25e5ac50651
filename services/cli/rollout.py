"""`rollout`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from footfall.core.errors import InputError
from footfall.core.files import OutputFile
from footfall.services.cli.common import Env, Force, Json, Set, given, stdout_kept_clean
from footfall.services.cli.sweep_options import (
    By,
    Csv,
    Every,
    Models,
    Most,
    Seed,
    Where,
    Zoo,
    give_standings,
)


def _option(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text)


def _flag(name: str, text: str) -> Any:
    return Option(name, help=text)


def _numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in text.strip("[]() ").split(",")]
    except ValueError:
        raise InputError(f"--latent takes numbers with commas between, not {text!r:.80}") from None


def rollout(
    models: Models,
    video: Annotated[Path | None, _option("FILE", "Film the episodes, as .mp4 or .gif.")] = None,
    window: Annotated[bool, _flag("--window", "Show them live.")] = False,
    speed: Annotated[float, _option("X", "Playback speed; 1 is real time.")] = 1,
    episodes: Annotated[
        int | None, _option("N", "Default: 10, or 1 with --video, --window or --save.")
    ] = None,
    seed: Seed = None,
    stochastic: Annotated[bool, _flag("--stochastic", "Draw the actions, by the seed.")] = False,
    latent: Annotated[
        str | None, _option("X,Y,...", "Run a te-ppo model at this latent, in every task.")
    ] = None,
    between: Annotated[
        tuple[str, str] | None, _option("TASK TASK", "Or at a latent between these two tasks'.")
    ] = None,
    share: Annotated[
        float | None, _option("X", "Of the way from the first task to the second. Default: 0.5.")
    ] = None,
    max_steps: Annotated[int | None, _option("N", "Replaces the env's time limit.")] = None,
    past_termination: Annotated[
        bool, _flag("--past-termination", "Carry on to the time limit, after a fall too.")
    ] = False,
    teacher: Annotated[
        str | None,
        _option("NAME", "Report agreement with expert, module:function or a model file."),
    ] = None,
    agree_within: Annotated[
        float | None,
        _option("X", "For continuous actions, in halves of their range. Default: 0.1."),
    ] = None,
    trial_episodes: Annotated[
        int, _option("K", "Play trials of K episodes on one task, and score each of the K.")
    ] = 1,
    reward_predictor: Annotated[
        str | None,
        _option("MODULE:FUNCTION", "Report the error of f(observation, action, next_observation)."),
    ] = None,
    save: Annotated[
        Path | None,
        _option("FILE", "Save states and actions, as .safetensors. It plays as a MODEL."),
    ] = None,
    replay_env: Annotated[
        str | None, _option("ID", "Replay the actions open-loop in this env, side by side.")
    ] = None,
    replay_set: Annotated[
        list[str] | None, _option("KEY=VALUE", "A setting of the replay's env; repeatable.")
    ] = None,
    part_at: Annotated[
        float | None, _option("X", "The gap at which a replay has parted. Default: 0.1.")
    ] = None,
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
    """Play models: film them, save or replay their actions, or compare them with a teacher."""
    from footfall.services.display import display
    from footfall.services.model_search import find_models
    from footfall.services.model_sweep import sources_of
    from footfall.services.rollout import roll_out
    from footfall.services.rollout_request import Request
    from footfall.services.rollout_tables import details, flattened, worded
    from footfall.services.settings.sources import assignments
    from footfall.services.standings import as_csv, record_named

    request = Request(
        stochastic=stochastic,
        latent=None if latent is None else _numbers(latent),
        between=between,
        share=share,
        max_steps=max_steps,
        past_termination=past_termination,
        trial_episodes=trial_episodes,
        teacher=teacher,
        reward_predictor=reward_predictor,
        video=video,
        window=window,
        speed=speed,
        save=save,
        replay_env=replay_env,
        replay_set={k: v for layer in assignments(replay_set or ()) for k, v in layer.items()},
        force=force,
        **given(agree_within=agree_within, part_at=part_at),
    )
    record = record_named(by)
    table = OutputFile(csv, force=force) if csv else None
    sources = sources_of(env, episodes, seed, *assignments(settings or ()))
    with stdout_kept_clean(), display():
        found = find_models(models, every, most, where or ())
        standings = roll_out(found, sources, request, record, zoo)
    try:
        shown = standings if as_json else [*map(worded, standings)]
        give_standings(shown, models, record, None, as_json)
        for text in () if as_json else details(standings):
            print(f"\n{text}")
    finally:
        if table:
            table.write(as_csv([*map(flattened, standings)]))
