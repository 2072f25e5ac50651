"""Models' scores, ranked within each env, as a table, CSV or JSON."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError, nearest
from footfall.core.evaluation_config import ZooConfig
from footfall.core.model_file import Origin
from footfall.core.scores import RECORDS, Episode, Record, Scores
from footfall.core.wire import to_json, to_plain
from footfall.evaluator.ranking import ranks
from footfall.services.model_jobs import Outcome, env_key
from footfall.services.tables import (
    csv_bytes,
    estimates,
    info_columns,
    printable,
    return_style,
    text_table,
)
from footfall.services.task_tables import tasks_of_one, tasks_of_several

ONE_START = "--set env.tracking.reset_step=0"

# The scores that a table shows: the heading and the format of each.
SHOWN = {
    "env_reward": ("return", ",.1f"),
    "shaping_reward": ("shaping", ",.1f"),
    "fall_rate": ("falls", ".0%"),
    "success_rate": ("success", ".0%"),
    "length": ("length", ",.0f"),
}
_HELD_OUT = {
    "held_out_success_rate": ("held-out success", ".0%"),
    "held_out_env_reward": ("held-out return", ",.1f"),
}


class Result(NamedTuple):
    """What a command finds out about one model."""

    scores: Scores
    each_episode: Sequence[Episode]
    more: Mapping[str, Any] = {}


@dataclass(frozen=True)
class Standing:
    """One model's result. It has either `scores` or an `error`."""

    model: Path
    scores: Scores | None = None
    error: str | None = None
    rank: int | None = None  # from 1, among those with the same env and seeds; equals share one
    env: EnvConfig | None = None
    algorithm: str | None = None
    origin: Origin | None = None
    each_episode: Sequence[Episode] = ()
    zoo_id: str | None = None  # its entry, if it was entered in a zoo
    # A command's own results. All go into JSON; numbers and text also make columns.
    more: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, outcome: Outcome[Result]) -> "Standing":
        result = outcome.value._asdict() if outcome.value else {"error": outcome.reason}
        standing = cls(outcome.path, **result)
        if plan := outcome.plan:
            return replace(standing, env=plan.env, algorithm=plan.algorithm, origin=plan.origin)
        return standing

    def plain(self) -> dict[str, Any]:
        scores = to_plain(self.scores) or dict.fromkeys(each.name for each in fields(Scores))
        about = ("rank", "error", "env", "algorithm", "origin", "zoo_id", "each_episode")
        rest = {name: getattr(self, name) for name in about} | dict(self.more)
        # An env's arguments may hold infinities, which JSON has not.
        rest = json.loads(to_json(rest), parse_constant=str)
        return {"model": str(self.model), **scores, **rest}


def record_named(by: str | None) -> Record | None:
    if by is not None and by not in RECORDS:
        raise InputError(f"--by cannot be {by!r}{nearest(by, RECORDS)}")
    return by


def ranked(
    standings: Sequence[Standing], by: Record | None = None, config: ZooConfig | None = None
) -> list[Standing]:
    """The same, in the same order, with their ranks: a zoo's order, without its fall limit."""
    result, config = list(standings), replace(config or ZooConfig(), max_fall_rate=inf)
    for group in _groups(standings):
        scores = {index: each for index in group if (each := standings[index].scores)}
        record = _deciding(list(scores.values()), by)
        keys = {index: ranks(each, config).get(record, (-inf,)) for index, each in scores.items()}
        places: dict[tuple[float, ...], int] = {}
        for place, index in enumerate(sorted(keys, key=keys.__getitem__, reverse=True), 1):
            result[index] = replace(result[index], rank=places.setdefault(keys[index], place))
    return result


def best_first(standings: Sequence[Standing]) -> list[Standing]:
    """Env by env, and then those with an error."""
    failed = [each for each in standings if not each.scores]
    return [*(each for group in _by_env(standings) for each in group), *failed]


def as_table(standings: Sequence[Standing], by: Record | None = None) -> str:
    groups = _by_env(standings)
    envs = [group[0].env for group in groups if group[0].env]
    builds = list({env_key(env.build): env.build for env in envs}.values())
    parts = []
    for group, env in zip(groups, envs, strict=True):
        scores = [each.scores for each in group if each.scores]
        seeds, record = scores[0].seeds, _deciding(scores, by)
        start = f" from reset step {env.tracking.reset_step:,}" if env.tracking else ""
        title = _name(env.build, builds) + start
        title += f": {scores[0].episodes} episodes from seed {min(seeds)}"
        title += f", ranked by {record}" * (len(group) > 1) + ", with 95% intervals"
        table = text_table(dict(_columns(group, scores)), left={"model"})
        parts.append("\n".join([printable(title), table, *map(printable, _remarks(group))]))
        if len(group) == 1:
            parts.append(tasks_of_one(scores[0]))
        else:
            parts.append(tasks_of_several("rank", [str(each.rank) for each in group], scores))
    if len(builds) < len(set(map(env_key, envs))):
        parts.append(
            f"Returns from different reset steps do not compare. For one ranking, add {ONE_START}."
        )
    if failed := [each for each in standings if not each.scores]:
        lines = (printable(f"  {each.error}") for each in failed)
        parts.append("\n".join([f"Left out, {len(failed)} of {len(standings)}:", *lines]))
    return "\n\n".join(filter(None, parts))


def as_csv(standings: Sequence[Standing]) -> bytes:
    return csv_bytes([_row(each) for each in best_first(standings)])


def score_columns(scores: Sequence[Scores]) -> Iterator[tuple[str, list[str]]]:
    """Headings and cells, for the scores that any of them has."""
    for name, (heading, style) in (SHOWN | _HELD_OUT).items():
        values = [getattr(each, name) for each in scores]
        if name.endswith("reward"):
            style = return_style(values)
        repeats = name == "shaping_reward" and values == [each.env_reward for each in scores]
        if not repeats and any(value is not None for value in values):
            yield heading, estimates(values, [_interval(each, name) for each in scores], style)
    yield from info_columns(scores)
    if any(each.faults for each in scores):
        yield "faults", [str(each.faults) for each in scores]


def _deciding(scores: Sequence[Scores], by: Record | None) -> Record:
    """What was asked for, where the env has it. Otherwise what makes a zoo's best."""
    wanted = by or "success_rate"
    return wanted if any(getattr(each, wanted) is not None for each in scores) else "shaping_reward"


def _groups(standings: Sequence[Standing]) -> list[list[int]]:
    """Those whose scores compare. A saved rollout brings its own seeds."""
    groups: dict[tuple[str, tuple[int, ...]], list[int]] = {}
    for index, each in enumerate(standings):
        if each.scores and each.env:
            groups.setdefault((env_key(each.env), each.scores.seeds), []).append(index)
    return list(groups.values())


def _by_env(standings: Sequence[Standing]) -> list[list[Standing]]:
    groups = ([standings[index] for index in group] for group in _groups(standings))
    return [sorted(group, key=lambda each: each.rank or 0) for group in groups]


def _name(env: EnvConfig, among: Sequence[EnvConfig]) -> str:
    """Its id, and the settings that tell it from others with that id."""
    namesakes = [_settings(each) for each in among if each.id == env.id]
    own = [
        f"{key}={json.dumps(value)}"
        for key, value in _settings(env).items()
        if any(each.get(key, value) != value for each in namesakes)
    ]
    return f"{env.id} ({', '.join(own)})" if own else env.id


def _settings(env: EnvConfig) -> dict[str, Any]:
    plain: dict[str, Any] = to_plain(env)
    tracking = plain.pop("tracking") or {}
    return plain | {f"tracking.{key}": value for key, value in tracking.items()}


def _columns(group: list[Standing], scores: list[Scores]) -> Iterator[tuple[str, list[str]]]:
    if len(group) > 1:
        yield "rank", [str(each.rank) for each in group]
    yield "model", [str(each.model) for each in group]
    yield "steps", [_cell(each.origin and each.origin.steps, ",") for each in group]
    yield from score_columns(scores)
    for name in dict.fromkeys(name for each in group for name in each.more):
        values = [each.more.get(name) for each in group]
        if any(isinstance(value, int | float | str) for value in values):
            yield (
                name,
                [_cell(value, ".3g" if isinstance(value, float) else "") for value in values],
            )
    if any(each.zoo_id for each in group):
        yield "in the zoo", [each.zoo_id or "" for each in group]


def _remarks(group: list[Standing]) -> Iterator[str]:
    """What the figures must not be passed on without."""
    if (scores := group[0].scores) and scores.coverage:
        yield f"These means cover {scores.coverage}."
    notes: dict[str, list[str]] = {}
    for each in group:
        if each.origin and each.origin.note:
            notes.setdefault(each.origin.note, []).append(str(each.model))
    for note, models in notes.items():
        which = "" if len(models) == len(group) else f" on {', '.join(models)}"
        yield f"Note{which}: {note}"


def _interval(scores: Scores | None, name: str) -> tuple[float | None, float | None]:
    return getattr(scores, f"{name}_interval", None) or (None, None)


def _cell(value: Any, style: str) -> str:
    return "-" if value is None else format(value, style)


def _row(standing: Standing) -> dict[str, Any]:
    scores, origin, env = standing.scores, standing.origin, standing.env
    row: dict[str, Any] = {"rank": standing.rank, "model": str(standing.model)}
    row |= {"env": env and env.id, "algorithm": standing.algorithm}
    row |= {name: getattr(origin, name, None) for name in ("stage", "steps", "seconds")}
    row |= {"episodes": scores and scores.episodes, "first_seed": scores and min(scores.seeds)}
    for name in SHOWN:
        low, high = _interval(scores, name)
        row |= {name: getattr(scores, name, None), f"{name}_low": low, f"{name}_high": high}
    row |= {"faults": scores and scores.faults}
    row |= {k: v for k, v in standing.more.items() if isinstance(v, int | float | str | None)}
    row |= {
        "zoo_id": standing.zoo_id,
        "error": standing.error,
        "env_settings": env and env_key(env),
        "note": origin and origin.note,
    }
    if env and env.tracking:
        row["reset_step"] = env.tracking.reset_step
    return row | _info_cells(scores) | _task_cells(scores) if scores else row


def _info_cells(scores: Scores) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for name, value in scores.info.items():
        low, high = scores.info_interval(name) or (None, None)
        cells |= {f"info[{name}]": value, f"info_low[{name}]": low, f"info_high[{name}]": high}
    return cells


def _task_cells(scores: Scores) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    if any(task.held_out for task in scores.tasks):
        low, high = _interval(scores, "held_out_success_rate")
        cells |= {name: getattr(scores, name) for name in _HELD_OUT}
        cells |= {"held_out_success_rate_low": low, "held_out_success_rate_high": high}
    for name in ("success_rate", "env_reward", "episodes"):
        for task in scores.tasks:
            cells[f"{'held_out_' * task.held_out}{name}[{task.name}]"] = getattr(task, name)
    return cells
