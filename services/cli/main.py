"""The command's entry point, and its exit statuses."""

import atexit
import gc
import sys

import typer

from footfall.core.errors import InputError, RunError
from footfall.core.imports import without_collections
from footfall.services.cli import (
    check,
    control,
    evaluate,
    export,
    identify,
    node,
    report,
    rollout,
    sweep,
    training,
    zoo,
)
from footfall.services.cli.common import RUNNING, STOPPED_EARLY

app = typer.Typer(
    help="Distributed actor-learner training for simulated bodies.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
brief = without_collections()  # for the commands that are little more than their imports
for command in (
    training.train,
    sweep.sweep,
    check.check,
    brief(control.status),
    brief(control.scale),
    brief(control.stop),
    evaluate.evaluate,
    rollout.rollout,
    identify.identify,
    report.report,
    export.export,
    training.serve,
    node.node,
):
    app.command()(command)

zoo_app = typer.Typer(help="List and fetch a run's best models.", rich_markup_mode=None)
zoo_app.command("list")(brief(zoo.list_entries))
zoo_app.command("fetch")(brief(zoo.fetch))
app.add_typer(zoo_app, name="zoo")


def main() -> int:
    """0: done. 2: the input is wrong. 3 and 4: see `--exit-code`. 1: anything else."""
    atexit.register(gc.freeze)  # spares the exit a scan of all that was imported
    try:
        code = app(sys.argv[1:] or ["--help"], "footfall", standalone_mode=False) or 0
        return code if code in (0, STOPPED_EARLY, RUNNING) else 1
    except (InputError, RunError) as error:
        message, status = str(error), 2 if isinstance(error, InputError) else 1
    except typer.TyperException as error:
        message, status = " ".join(error.format_message().split()), 2
    print(f"footfall: {message}", file=sys.stderr)
    return status
