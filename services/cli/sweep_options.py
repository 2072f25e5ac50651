"""What the commands that run models share: how models are chosen, and how results are given."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from footfall.core.files import OutputFile
from footfall.core.scores import RECORDS, Record
from footfall.services.cli.common import answer

if TYPE_CHECKING:
    from footfall.services.standings import Standing

Models = Annotated[
    list[Path],
    Argument(metavar="MODEL...", help="Model files, run directories, or folders of either."),
]
Episodes = Annotated[
    int | None, Option(metavar="N", help="For each model. Default: 10, or more for several tasks.")
]
EpisodesPerTask = Annotated[
    int | None,
    Option(metavar="N", help="For each task of a multi-task env, in place of --episodes."),
]
Seed = Annotated[int | None, Option(metavar="N", help="The first episode's. Default: 0.")]
Every = Annotated[
    int, Option(metavar="K", help="Every K-th model of each run or folder, from its newest back.")
]
Most = Annotated[
    int | None, Option("--max", metavar="N", help="At most the newest N of each run or folder.")
]
Where = Annotated[
    list[str] | None,
    Option(
        metavar="KEY=VALUE",
        help="Only models trained with this setting; also != < <= > >=. Repeatable.",
    ),
]
By = Annotated[
    str | None,
    Option(
        metavar="|".join(RECORDS),
        help="What ranks. Default: the success rate where there is one, else the shaping reward.",
    ),
]
Csv = Annotated[Path | None, Option(metavar="FILE", help="Also write the table there, as CSV.")]
Zoo = Annotated[Path | None, Option(metavar="DIR", help="Enter the winners in this folder's zoo.")]


def give_standings(
    standings: Sequence[Standing],
    paths: Sequence[Path],
    by: Record | None,
    csv: OutputFile | None,
    as_json: bool,
) -> None:
    """In JSON one file gives an object, several a list in their order, and a folder a ranking."""
    from footfall.services.standings import as_csv, as_table, best_first

    plain: object = None
    if as_json:
        if any(path.expanduser().is_dir() for path in paths):
            plain = [each.plain() for each in best_first(standings)]
        else:
            plain = [each.plain() for each in standings] if paths[1:] else standings[0].plain()
    try:
        answer(as_json, plain, "" if as_json else as_table(standings, by))
    finally:  # neither a closed pipe nor a full disk may cost both
        if csv:
            csv.write(as_csv(standings))
