"""Which runs are seeds of one experiment."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from footfall.core.config import Config
from footfall.core.errors import InputError, nearest
from footfall.core.wire import to_plain
from footfall.learner import defaults
from footfall.services.report.runs import Run
from footfall.services.report.tables import in_words
from footfall.services.run_directory import RunRecord
from footfall.services.tables import printable

FILES = "env.files"  # stands for the content of the user's code and body files
_NO_CONDITION = ("seed", "evaluation.seed", "env.info", "versions", "wandb")
_UNSET = object()

Settings = dict[str, Any]  # by dotted key


@dataclass(frozen=True, eq=False)
class Group:
    env: str
    settings: Mapping[str, Any]  # those in which the groups of its env differ
    label: str
    runs: Sequence[Run]
    unequal: Mapping[str, Sequence[str]]  # measured defaults that differ among its runs

    @cached_property
    def by_seed(self) -> dict[int, list[Run]]:
        """Runs with one seed begin with the same networks, so they are one sample."""
        runs = defaultdict(list)
        for run in self.runs:
            runs[run.settings["seed"]].append(run)
        return dict(sorted(runs.items()))


def groups_of(runs: Sequence[Run], ignored: Collection[str] = ()) -> dict[str, list[Group]]:
    """By env id. Only a run with a record has all its settings, and so a group."""
    settings = {run: _settings(run, run.record) for run in runs if run.record}
    _check(ignored, {key for each in settings.values() for key in each})
    by_env: dict[str, dict[Run, Settings]] = defaultdict(dict)
    for run, own in settings.items():
        by_env[run.env][run] = own
    return {env: _groups(env, own, ignored) for env, own in by_env.items()}


def _groups(env: str, settings: Mapping[Run, Settings], ignored: Collection[str]) -> list[Group]:
    keys = [key for key in _differing(settings.values()) if not _under(key, _NO_CONDITION)]
    keys = [key for key in keys if not _under(key, ignored)]
    measured = _measured(keys, settings)
    keys = [key for key in keys if key not in measured]
    members = defaultdict(list)
    for run, own in settings.items():
        members[tuple(_order(own.get(key, _UNSET)) for key in keys)].append(run)
    shown = _telling(keys, [settings[runs[0]] for runs in members.values()])
    groups = []
    for _, runs in sorted(members.items(), key=lambda pair: pair[0]):
        own, among = settings[runs[0]], [settings[run] for run in runs]
        label = ", ".join(f"{name}={_words(own, key)}" for key, name in shown.items())
        unequal = {
            key: sorted({_words(each, key) for each in among})
            for key in _differing(among, measured)
        }
        values = {key: own.get(key) for key in keys}
        groups.append(Group(env, values, printable(label or runs[0].algorithm), runs, unequal))
    return groups


def _settings(run: Run, record: RunRecord) -> Settings:
    settings = dict(_leaves(run.settings))
    hashes = "".join(sorted(record.task.sources.values()))
    # Where a body file lay is no setting. What it held is in the hashes.
    for key, value in settings.items():
        if key.startswith("env.") and f"the file {value}" in record.task.sources:
            settings[key] = str(value).rpartition("/")[2]
    return settings | {FILES: hashlib.sha256(hashes.encode()).hexdigest()[:6]}


def _leaves(section: Mapping[str, Any], prefix: str = "") -> Iterable[tuple[str, Any]]:
    for key, value in section.items():
        if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
            value = {str(index): each for index, each in enumerate(value)}
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _differing(settings: Collection[Settings], keys: Iterable[str] | None = None) -> list[str]:
    if keys is None:
        keys = dict.fromkeys(key for each in settings for key in each)
    first = next(iter(settings))
    return [k for k in keys if any(e.get(k, _UNSET) != first.get(k, _UNSET) for e in settings)]


def _measured(keys: Sequence[str], settings: Mapping[Run, Settings]) -> list[str]:
    """Keys that differ only because a simulator's speed was measured differently.

    A run does not record which values were given. So if any run has another value than its
    default, someone is varying that key, and it counts in all runs.
    """
    records = {run: run.record for run in settings if run.record}
    if len({defaults.level_of(record.task) for record in records.values()}) == 1:
        return []
    own = {run: _defaults(record) for run, record in records.items()}
    return [
        key
        for key in keys
        if all(key in own[run] and settings[run][key] in (None, own[run][key]) for run in own)
    ]


def _defaults(record: RunRecord) -> Settings:
    config, level = record.config, defaults.level_of(record.task)
    unset = replace(config, algorithm=replace(config.algorithm, critics=None))
    return {
        "learner.updates_per_step": level.updates_per_step,
        "learner.warmup_steps": min(level.warmup_steps, config.learner.replay_capacity),
        "learner.checkpoint_seconds": level.checkpoint_seconds,
        "actors.envs": level.envs,
        "evaluation.final_seconds": level.final_seconds,
        "algorithm.critics": defaults.fit(unset, record.task).algorithm.critics,
    }


def _telling(keys: Sequence[str], groups: Sequence[Settings]) -> dict[str, str]:
    """The keys for labels, each with its shortest name. Those that follow from others stay out."""
    unset = {key for key, value in _leaves(to_plain(Config())) if value is None}

    def follows(key: str, causes: Sequence[str]) -> bool:
        seen: dict[object, object] = {}
        return all(
            seen.setdefault(tuple(_words(each, cause) for cause in causes), _words(each, key))
            == _words(each, key)
            for each in groups
        )

    kept = [key for key in keys if not (key in unset and follows(key, ["algorithm.name"]))]
    if FILES in kept and follows(FILES, [key for key in kept if key != FILES]):
        kept.remove(FILES)
    return {key: _short(key, kept) for key in kept}


def _short(key: str, others: Sequence[str]) -> str:
    if key == "algorithm.name":
        return "algo"
    name = key.removeprefix("env.kwargs.").removeprefix("algorithm.").removeprefix("learner.")
    return key if sum(f".{other}".endswith(f".{name}") for other in others) > 1 else name


def _words(settings: Settings, key: str) -> str:
    return in_words(settings[key]) if key in settings else "unset"


def _order(value: Any) -> tuple[int, float, str]:
    """Equal for equal settings, with numbers in their own order."""
    if value is _UNSET:
        return 0, 0, ""
    if isinstance(value, int | float) and value == value:
        return 1, value, ""
    return 2, len(value) if isinstance(value, list) else 0, json.dumps(value, sort_keys=True)


def _under(key: str, sections: Iterable[str]) -> bool:
    return any(f"{key}.".startswith(f"{section}.") for section in sections)


def _check(ignored: Collection[str], keys: Collection[str]) -> None:
    for name in ignored:
        if not any(_under(key, [name]) for key in keys):
            raise InputError(f"--ignore: these runs have no setting {name}{nearest(name, keys)}")
        if _under("env.id", [name]):
            raise InputError(f"--ignore {name}: runs of different envs are never pooled")
