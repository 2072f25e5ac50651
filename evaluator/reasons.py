"""Why a model is in the zoo, in words."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from footfall.core.scores import Record

LAST = "the last model scored"

Way = Literal["beyond doubt", "goal", "fixed seeds", "duel"]


@dataclass(frozen=True)
class Result:
    """How the contest for one record has ended."""

    won: bool
    way: Way
    rival: str | None  # the holder's id
    seeds: int = 0  # fresh ones


def in_words(results: Mapping[Record, Result]) -> str:
    records = defaultdict(list)
    for record, result in results.items():
        records[_sentence(result)].append(record)
    return "; ".join(f"{', '.join(names)}: {sentence}" for sentence, names in records.items())


def _sentence(result: Result) -> str:
    rival, fresh = result.rival, f"{result.seeds} fresh seed{'s' * (result.seeds != 1)}"
    if rival is None:
        if not result.seeds:
            return "the first to qualify"
        return f"{'kept to' if result.won else 'broke'} the fall limit on {fresh}"
    if result.way == "duel":
        where = f"on {fresh}" if result.seeds else "on the fixed seeds, with no time for a duel"
        return f"{'beat' if result.won else 'did not beat'} {rival} {where}"
    if result.way == "beyond doubt" and result.seeds:
        return f"beat {rival} beyond doubt, confirmed on {fresh}"
    return {
        "beyond doubt": f"beat {rival} beyond doubt on the fixed seeds",
        "goal": f"met the goal, which {rival} had not",
        "fixed seeds": f"beat {rival} on the fixed seeds",
    }[result.way]
