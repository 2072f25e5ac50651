"""`check`."""

from typing import Annotated

from typer import Argument, Exit, Option

from footfall.services.cli.common import Env, Json, Set, answer, given, stdout_kept_clean


def check(
    config: Annotated[str | None, Argument(metavar="[PRESET|FILE.yaml]")] = None,
    env: Env = None,
    algo: Annotated[str | None, Option(metavar="NAME", help="As for train. Default: sac.")] = None,
    actors: Annotated[int | None, Option(help="For the memory. Default: what fits.")] = None,
    seed: Annotated[int | None, Option(help="Default: 0.")] = None,
    seconds: Annotated[float | None, Option(help="Time for stepping. Default: 20.")] = None,
    steps: Annotated[int | None, Option(help="The most random steps. Default: 5000.")] = None,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 on a warning too.")] = False,
    settings: Set = None,
    as_json: Json = False,
) -> None:
    """Step an env, and report its speed, scales and faults, and what a run will need."""
    from footfall.core.wire import to_plain
    from footfall.services.settings.sources import Sources, assignments

    options = given(env=env, algo=algo, actors=actors, seed=seed)
    wanted = Sources(config, (options, *assignments(settings or ()))).config()

    from footfall.services.check.run import examine
    from footfall.services.check.watchdog import HANG_SECONDS, exiting_on_a_hang
    from footfall.services.check.words import in_words

    patience = max(HANG_SECONDS, wanted.workers.hang_seconds or 0)
    with stdout_kept_clean(), exiting_on_a_hang(patience) as alive:
        result = examine(wanted, alive=alive, **given(seconds=seconds, steps=steps))
    passed = result.passes(strict=strict)
    answer(as_json, {"passed": passed, **to_plain(result)}, in_words(result))
    if not passed:
        raise Exit(1)
