"""A run's directory: who may write in it, and whether new settings fit what it holds."""

import fcntl
import json
import platform
import secrets
import shlex
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from footfall.core.config import Config, StopConfig
from footfall.core.errors import InputError
from footfall.core.files import remove_partial_files, write_atomically
from footfall.core.recipe import STRUCTURE
from footfall.core.reports import Task, first_changed
from footfall.core.robot_config import is_robot
from footfall.core.spaces import Spaces
from footfall.core.wire import from_plain, to_plain
from footfall.services.claim import claimed
from footfall.services.progress_files import read_status
from footfall.services.provenance import Launch
from footfall.services.settings import yaml_text
from footfall.services.settings.robot_paths import has_moved
from footfall.services.settings.schema import validate
from footfall.services.settings.sources import Sources

RUN_FORMAT = 1
ZOO_LOCK = "zoo.lock"  # apart from the run's, for a served evaluator may share the directory
LIBRARIES = ("footfall", "gymnasium", "mujoco", "numpy", "opensim", "ray", "safetensors", "torch")


@dataclass(frozen=True)
class RunRecord:
    """The content of `run.json`."""

    id: str
    task: Task
    config: Config  # a copy, so that editing `config.yaml` does not get round the checks
    versions: dict[str, str]
    format: int = RUN_FORMAT
    starts: tuple[Launch, ...] = ()  # oldest first


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_file = path / "config.yaml"
        self._record_file = path / "run.json"
        self._lock_file = path / "footfall.lock"

    @classmethod
    def of(cls, sources: Sources) -> tuple["RunDirectory", Config]:
        """The directory that the settings name, and their config, over any that is stored there."""
        given = sources.plain()
        # The others may be valid only over the stored ones, as `backward.stage_steps` is.
        own = validate({key: given[key] for key in ("run_dir", "stop", "learner") if key in given})
        if own.run_dir is None:
            directory = cls(_dated_path(sources.config().env.id))
        else:
            directory = cls(Path(own.run_dir).expanduser().absolute())
        directory._refuse_if_foreign()
        env, stored = given.get("env"), {}
        names_env = isinstance(env, dict) and (env.get("id") or env.get("tasks"))
        if (record := directory.record()) or (directory.config_file.exists() and not names_env):
            stored = Sources(str(directory.config_file)).plain()
            if own.stop != StopConfig():  # new reasons to stop replace the old ones
                stored.pop("stop", None)
            if record and "replay_capacity" in given.get("learner", {}):
                warmup = min(record.config.learner.warmup_steps or 1, own.learner.replay_capacity)
                stored.setdefault("learner", {})["warmup_steps"] = warmup  # it must fit the replay
        config = sources.config(stored)
        if not config.env.id:
            raise InputError("say what to train: --env ID, a preset, or a config with env.id")
        if record:
            directory._check_settings(config, record)
        return directory, config

    def record(self) -> RunRecord | None:
        """None while there is nothing to resume, in which case any settings fit."""
        if not self._record_file.exists() or self._is_blank():
            return None
        return self.read_record()

    def is_run(self) -> bool:
        """Whether a learner or an evaluator has begun to keep a run here."""
        marks = (self._lock_file, self._record_file, self.path / ZOO_LOCK, self.path / "zoo")
        return any(mark.exists() for mark in marks)

    @property
    def resume_command(self) -> str:
        return f"footfall train --run-dir {shlex.quote(str(self.path))}"

    def read_record(self) -> RunRecord:
        try:
            plain = json.loads(self._record_file.read_bytes())
            if plain["format"] > RUN_FORMAT:
                raise InputError(f"{self.path} has run format {plain['format']}: upgrade footfall")
            return from_plain(RunRecord, plain)
        except (json.JSONDecodeError, UnicodeError, KeyError, TypeError, ValidationError) as error:
            raise InputError(f"{self._record_file} is damaged") from error

    def locked(self) -> AbstractContextManager[None]:
        if not self._lock_file.exists() and self._is_running():  # its holder's lock was deleted
            raise InputError(f"{self.path} is in use: another process trains in it")
        return self._held()

    @contextmanager
    def _held(self) -> Iterator[None]:
        with holding(self._lock_file, "trains"), claimed(self.path):
            yield

    def zoo_locked(self) -> AbstractContextManager[None]:
        return holding(self.path / ZOO_LOCK, "keeps a zoo")

    def _is_running(self) -> bool:
        with suppress(InputError):
            return read_status(self.path).running
        return False

    def check_task(self, task: Task) -> None:
        """Refuse an env that has changed behind the same settings."""
        if record := self.record():
            if name := first_changed(record.task.sources, task.sources):
                self._refuse(f"{name} has changed, and the replay or the zoo would mix two envs")
            if difference := record.task.spaces.difference(task.spaces):
                self._refuse(f"the env's spaces have changed: {difference}")

    def store(self, config: Config, task: Task) -> RunRecord:
        if before := self.record():
            sources = before.task.sources | task.sources
            id, task = before.id, replace(task, spaces=before.task.spaces, sources=sources)
        else:
            id = secrets.token_hex(8)
            shutil.rmtree(self.path / "checkpoints", ignore_errors=True)
        versions = {name: metadata.version(name) for name in LIBRARIES if _is_installed(name)}
        versions |= {"python": platform.python_version(), "platform": sys.platform}
        starts = (*(before.starts if before else ()), Launch.now())
        self.write(record := RunRecord(id, task, config, versions, starts=starts))
        remove_partial_files(self.path / "checkpoints")
        return record

    def write(self, record: RunRecord) -> None:
        plain = to_plain(record.config)
        del plain["run_dir"]  # a run can be moved
        write_atomically(self.config_file, yaml_text.dump(plain).encode())
        write_atomically(self._record_file, json.dumps(to_plain(record), indent=1).encode())

    def _check_settings(self, config: Config, record: RunRecord) -> None:
        """Refuse what would mix two tasks in one replay or zoo, or could not take its weights."""
        if len(config.stages) < len(record.task.envs):
            self._refuse(f"its curriculum has {len(record.task.envs)} stages, and this has fewer")
        stored, given = record.config.env.tracking, config.env.tracking
        if config.backward and stored and given and given.reset_step < stored.reset_step:
            config = replace(config, env=config.env.starting_at(stored.reset_step))  # adds stages
        was, now = (_fixed(each, record.task.spaces) for each in (record.config, config))
        now["curriculum"] = {index: now["curriculum"][index] for index in was["curriculum"]}
        for key, old, new in differences(was, now):
            reason = f"its {key} is {json.dumps(old)}, not {json.dumps(new)}"
            if is_robot(config.env.id) and has_moved(old, new):
                reason += f". If the project has moved, leave out the config: {self.resume_command}"
            self._refuse(reason)
        for key in "model", "replay", "teacher":
            if (new := getattr(config.start, key)) not in (None, getattr(record.config.start, key)):
                raise InputError(
                    f"cannot resume {self.path} with start.{key}={new}: that is for a new run, so "
                    "choose a new directory"
                )

    def _is_blank(self) -> bool:
        """Whether it holds no more than the untrained first checkpoint."""
        patterns = ("replay/*", "zoo/*", "checkpoints/*.safetensors")
        first = self.path / "checkpoints" / "000000.safetensors"
        return all(file == first for pattern in patterns for file in self.path.glob(pattern))

    def _refuse_if_foreign(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, not a run directory")
        names = {file.name for file in self.path.glob("*")} - {"lost+found", ".DS_Store", ZOO_LOCK}
        if names and self._lock_file.name not in names and not self._has_record():
            raise InputError(f"{self.path} is not empty, and is no footfall run: choose another")
        if not self._record_file.exists() and not self._is_blank():
            raise InputError(f"{self.path} has lost its run.json, and cannot be resumed")

    def _has_record(self) -> bool:
        with suppress(InputError, OSError):
            return bool(self.read_record())
        return False

    def _refuse(self, reason: str) -> None:
        raise InputError(
            f"cannot resume {self.path}: {reason}. To go on from its weights alone, fetch them "
            "with `footfall zoo fetch`, and train in a new directory with --set start.model=FILE"
        )


@contextmanager
def holding(file: Path, activity: str) -> Iterator[None]:
    """Keeps any other process from this activity in the file's folder, which it makes."""
    folder = file.parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = file.open("a")
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}") from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{folder} is in use: another process {activity} in it") from None
        except OSError as error:
            raise InputError(
                f"the file system of {folder} has no file locks ({error.strerror}), which "
                "keep a second writer out: choose another, or mount it with `flock`"
            ) from error
        yield


def _fixed(config: Config, spaces: Spaces) -> dict[str, Any]:
    algorithm, evaluation = to_plain(config.algorithm.fitted(spaces)), to_plain(config.evaluation)
    learner = to_plain(config.learner)
    return {
        "env": to_plain(replace(config.env, info={})),
        "algorithm": {key: algorithm[key] for key in STRUCTURE},
        "backward": config.backward is not None,
        "start": {"experts": config.start.experts},
        # These two say which of the stored steps are the experts'.
        "learner": {key: learner[key] for key in ("warmup_steps", "replay_capacity")}
        if config.start.experts
        else {},
        "evaluation": {k: evaluation[k] for k in ("episodes", "episodes_per_task", "seed", "env")},
        "curriculum": {str(i): {"env": to_plain(s.env)} for i, s in enumerate(config.stages)},
    }


def differences(old: Any, new: Any, key: str = "") -> Iterator[tuple[str, Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from differences(old.get(name), new.get(name), f"{key}.{name}" if key else name)
    elif old != new:
        yield key, old, new


def _dated_path(env_id: str) -> Path:
    env = env_id.rpartition(":")[2].rpartition("/")[2]
    tag = secrets.token_hex(3)  # a loop over seeds starts many runs in one second
    return Path.cwd() / "runs" / f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{env}_{tag}"


def _is_installed(name: str) -> bool:
    return any(metadata.distributions(name=name))
