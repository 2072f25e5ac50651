"""From a sweep's file to its trials, each with a run directory."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import Any

from footfall.core.config import Config, Goal, StopConfig
from footfall.core.deployment import DEPLOYMENT_KEYS, RayConfig
from footfall.core.errors import InputError
from footfall.core.setting import Section
from footfall.core.wire import to_plain
from footfall.services.redaction import Redactor
from footfall.services.run_directory import RunDirectory, differences
from footfall.services.settings.robot_paths import anchored
from footfall.services.settings.schema import validate, validate_as
from footfall.services.settings.sources import Layer, Sources
from footfall.services.tuning.search import Choice, Search, spelled_out
from footfall.services.tuning.trial_record import TrialRecord

NAME_CHARACTERS = 120
# These may change between two commands without making a trial another one.
_INCIDENTAL = (*DEPLOYMENT_KEYS, "stop", "workers")


@dataclass(frozen=True)
class _File(Section):
    sweep: Search


@dataclass(frozen=True)
class Trial:
    setting: str  # its name, which the seeds of one setting share
    values: dict[str, Any]  # what that setting changes, without secrets
    plain: dict[str, Any]  # all of its settings, as they were given
    config: Config
    path: Path

    def record(self) -> TrialRecord:
        """What is stored, or would be. New reasons to stop reopen a trial that has finished."""
        record = TrialRecord.read(self.path) or TrialRecord(self.config)
        if record.state == "finished" and record.config.stop != self.config.stop:
            record = replace(record, state="unfinished")
        return replace(record, config=self.config)


@dataclass(frozen=True)
class Plan:
    folder: Path
    search: Search
    ray: RayConfig
    trials: Sequence[Trial]  # seed by seed, so that half a sweep has every setting
    others: Sequence[Path]  # runs in the folder that are not among them


def plan_of(sources: Sources) -> Plan:
    base = sources.plain()
    if "sweep" not in base:
        raise InputError(f"{sources.name or 'the config'} has no `sweep:` section")
    search = validate_as(_File, {"sweep": spelled_out(base.pop("sweep"))}).sweep
    own = validate({key: base.pop(key) for key in ("run_dir", "ray", "seed") if key in base})
    if not (own.run_dir or sources.file):
        raise InputError("a sweep without a file needs a run_dir")
    named = own.run_dir or Path("runs", sources.file.stem if sources.file else "")
    folder = Path(named).expanduser().absolute()
    if folder.exists() and (not folder.is_dir() or RunDirectory(folder).is_run()):
        raise InputError(f"{folder} is a file or a run, and a sweep needs a folder for its runs")
    choices, home = list(search.choices()), sources.file.parent if sources.file else Path()
    trials = [
        _trial(search, base, choice, name, seed, folder, home)
        for seed in search.seeds or (own.seed,)
        for choice, name in zip(choices, _names(choices), strict=True)
    ]
    rung = max(search.early_stopping.at, default=0) if search.early_stopping else 0
    if all((trial.config.stop.steps or inf) <= rung for trial in trials):
        raise InputError(f"sweep.early_stopping.at has {rung}, by when every trial has ended")
    return Plan(folder, search, own.ray, *_placed(trials, folder))


@contextmanager
def naming(setting: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"with {setting}: {error}" if setting else str(error)) from error


def _trial(
    search: Search, base: Layer, choice: Choice, setting: str, seed: int, folder: Path, home: Path
) -> Trial:
    name = f"{setting},seed={seed}".lstrip(",")
    with naming(setting):
        changes = (search.variants.get(choice.variant) or {}, choice.values, {"seed": seed})
        plain = Sources(None, (base, *changes)).plain()
        plain = anchored(plain, plain, home)  # a robot's files lie beside the sweep's
        config = validate(plain)
        _refuse_what_trials_cannot_do(plain, config)
    settled: dict[str, Any] = {}
    if "one_process" not in plain:
        settled["one_process"] = config.actors.count is None
    if config.learner.device == "auto":  # or every trial would take the one GPU
        settled["learner.device"] = "cpu"
    if not settled.get("one_process", config.one_process):  # or each would size itself to its host
        settled["actors.count"] = config.actors.count or 1
        settled["evaluation.workers"] = config.evaluation.workers or 1
    plain = Sources(None, (plain, settled)).plain()
    with naming(setting):
        values = Redactor().settings(to_plain(choice.values))
        return Trial(setting, values, plain, validate(plain), folder / name)


def _refuse_what_trials_cannot_do(plain: Layer, config: Config) -> None:
    if key := next((key for key in ("run_dir", "ray") if key in plain), None):
        raise InputError(f"{key} is the whole sweep's, and cannot differ between trials")
    if not config.env.id:
        raise InputError("say what to train: env, or a preset")
    last = config.stages[-1]
    has_an_end = config.backward or last.steps or last.until != Goal()
    if config.stop == StopConfig() and not has_an_end:
        raise InputError("a trial would never end: set steps, minutes or until_return")
    if config.service.port or config.service.metrics_port:
        raise InputError("trials cannot share a port: leave out service.port and metrics_port")
    if config.learner.device.startswith("cuda:"):
        raise InputError("a sweep gives each trial its GPU: set learner.device to cuda")


def _names(choices: Sequence[Choice]) -> list[str]:
    """Names that any file system takes. Those that would be alike end in a hash of their values."""
    names, ends = [], Counter(key.rpartition(".")[2] for key in choices[0].values)
    for choice in choices:
        parts = [choice.variant] if choice.variant else []
        for key, value in Redactor().settings(to_plain(choice.values)).items():
            end = key.rpartition(".")[2]
            text = value if isinstance(value, str) else json.dumps(value).replace(",", "")
            parts.append(f"{key if ends[end] > 1 else end}={text.strip('[]{}')}")
        name = re.sub(r"[^\w.,=+-]+", "_", ",".join(parts)).lstrip(".-")
        names.append(name.encode()[:NAME_CHARACTERS].decode(errors="ignore"))
    uses = Counter(name.casefold() for name, _ in set(zip(names, map(repr, choices), strict=True)))
    return [
        name if uses[name.casefold()] == 1 else f"{name}-{_digest(to_plain(choice))[:8]}"
        for name, choice in zip(names, choices, strict=True)
    ]


def _placed(trials: Sequence[Trial], folder: Path) -> tuple[list[Trial], list[Path]]:
    """A trial's directory is the one that holds its settings, whatever it was named then."""
    stops_differ = len({trial.config.stop for trial in trials}) > 1

    def essence(config: Config) -> dict[str, Any]:
        plain = {key: value for key, value in to_plain(config).items() if key not in _INCIDENTAL}
        return plain | {"stop": to_plain(config.stop) if stops_differ else None}

    runs = [path for path in sorted(folder.glob("*/")) if RunDirectory(path).is_run()]
    begun = dict.fromkeys(path for path in runs if RunDirectory(path).record())
    stored = {path: essence(record.config) for path in begun if (record := TrialRecord.read(path))}
    homes = {_digest(plain): path for path, plain in stored.items()}
    placed: dict[str, Trial] = {}  # settings that come to the same are one trial
    for trial in trials:
        key = _digest(wanted := essence(trial.config))
        if key in homes and stored.get(trial.path) != wanted:
            trial = replace(trial, path=homes[key])
        elif trial.path in begun:
            _refuse_another_run(trial.path, stored.get(trial.path), wanted)
        placed.setdefault(key, trial)
    used = {trial.path for trial in placed.values()}
    return list(placed.values()), [path for path in runs if path not in used]


def _refuse_another_run(path: Path, stored: Layer | None, wanted: Layer) -> None:
    if stored is None:
        raise InputError(f"{path} holds a run that no sweep has made: choose another run_dir")
    for key, old, new in differences(stored, wanted):
        raise InputError(
            f"{path} was trained with {key} {json.dumps(old)}, not {json.dumps(new)}: put that "
            "back, add it to sweep.grid, or choose another run_dir"
        )


def _digest(plain: Any) -> str:
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()
