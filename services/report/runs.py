"""All that can be known of a run, from its directory or from its service."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from footfall.core.config import StageConfig
from footfall.core.errors import InputError, RunError
from footfall.core.latents import Latent, latents_of
from footfall.core.model_file import Model
from footfall.core.reports import Status
from footfall.core.scores import ZooEntry
from footfall.core.wire import to_plain
from footfall.evaluator.zoo import Zoo
from footfall.services.progress_files import read_progress, read_status
from footfall.services.redaction import Redactor
from footfall.services.report.backward import Visit, visits_of
from footfall.services.report.final_scores import FinalScores
from footfall.services.report.history import History, Stretch
from footfall.services.rpc.client import Client
from footfall.services.rpc.interfaces import ZooShelf
from footfall.services.run_directory import RunDirectory, RunRecord
from footfall.services.tuning.trial_record import TrialRecord

# Where a run's parts were says nothing of its results, and is not for a page that is passed on.
_DEPLOYMENT = ("run_dir", "service", "redis", "ray")


@dataclass(eq=False)
class Run:
    name: str
    zoo: ZooShelf
    directory: Path | None = None
    record: RunRecord | None = None
    trial: TrialRecord | None = None  # if a sweep made it
    status: Status | None = None
    final: FinalScores | None = None
    history: History = field(default_factory=History)
    settings: dict[str, Any] = field(default_factory=dict)  # the sections that are known
    stages: Sequence[StageConfig] = ()
    entries: Sequence[ZooEntry] = ()  # those in the zoo
    best: ZooEntry | None = None
    note: str = ""  # of the best model's origin
    latents: Mapping[str, Latent] = field(default_factory=dict)  # the best model's, by task
    gaps: list[str] = field(default_factory=list)  # what the page lacks, and why
    redactor: Redactor = field(default_factory=Redactor)

    @property
    def env(self) -> str:
        return str(self.settings.get("env", {}).get("id", ""))

    @property
    def algorithm(self) -> str:
        return str(self.settings.get("algorithm", {}).get("name", "")).upper()

    @cached_property
    def scored(self) -> list[ZooEntry]:
        """Every evaluation that is still known, in the order of training."""
        by_id = self.history.scored | {entry.id: entry for entry in self.entries}
        return sorted(by_id.values(), key=lambda entry: (entry.steps, entry.updates))

    @cached_property
    def sample(self) -> list[ZooEntry]:
        """`scored`, without those that are known only for a record: they would lift a curve."""
        if self.visits or not self.history.sampled:
            return self.scored
        ids = self.history.sampled | {self.scored[-1].id}
        return [entry for entry in self.scored if entry.id in ids]

    @cached_property
    def timeline(self) -> list[ZooEntry | Stretch]:
        known: list[ZooEntry | Stretch] = [*self.scored, *self.history.stretches]
        return sorted(known, key=lambda each: (each.stage, each.steps))

    @cached_property
    def stage_ends(self) -> dict[int, ZooEntry | Stretch]:
        """The last that is known of each stage that is over: as a rule, its closing evaluation."""
        return {one.stage: one for one, after in pairwise(self.timeline) if after.stage > one.stage}

    @cached_property
    def visits(self) -> list[Visit]:
        """Empty unless it is a backward run."""
        return visits_of(self.scored, self.status)

    def attempt[T](self, what: str, read: Callable[[], T]) -> T | None:
        """A part that cannot be read leaves a line on the page, and the rest is still shown."""
        try:
            return read()
        except (InputError, RunError, OSError) as error:
            self.gaps.append(f"{what}: {self.explain(error)}")
            return None

    def explain(self, error: Exception) -> str:
        """The error in a line, with the run's name in place of its path."""
        words = " ".join(self.redactor.message(str(error) or repr(error)).splitlines())
        return words.replace(str(self.directory), self.name) if self.directory else words


def from_directory(path: Path, name: str, *, brief: bool = False) -> Run:
    """`brief` leaves out what only the best model's file tells."""
    run = Run(name, Zoo(path), path)
    trial = run.trial = run.attempt("No trial", lambda: TrialRecord.read(path))
    if trial:
        run.redactor.settings(to_plain(trial.config.env))  # its error may quote them
        if trial.error:
            run.gaps.append(f"Its trial failed: {run.explain(RunError(trial.error))}")
            if not (path / "run.json").exists():
                return run
    run.status = run.attempt("No status", lambda: read_status(path))
    run.history = run.attempt("No history", lambda: History.of(read_progress(path))) or History()
    if record := run.attempt("No settings", RunDirectory(path).read_record):
        if trial and trial.state != "finished":  # it may have been started for only a stretch
            record = replace(record, config=replace(record.config, stop=trial.config.stop))
        shown = {k: v for k, v in to_plain(record.config).items() if k not in _DEPLOYMENT}
        run.settings = run.redactor.settings(shown)
        run.settings["versions"] = record.versions
        run.record, run.stages = record, record.config.curriculum
    _read_zoo(run, brief=brief)
    return run


def from_service(client: Client) -> Run:
    run = Run(client.address, client)
    with suppress(InputError):  # an evaluator's address has no status
        run.status = client.status()
    if run.status is None:
        client.entries()  # raises if it was the token that was refused
    run.gaps.append(
        "A service gives only its status and its zoo, so the curves show just the models that it "
        "has kept. For the whole history and every setting, report on the learner's run directory."
    )
    _read_zoo(run)
    return run


def _read_zoo(run: Run, *, brief: bool = False) -> None:
    run.entries = run.attempt("No zoo", run.zoo.entries) or ()
    if run.status:
        known = filter(None, (run.status.latest, run.status.best))
        run.history.scored |= {entry.id: entry for entry in known}
        run.best = run.status.best  # a served learner's directory has no zoo
        run.note = run.best.origin.partition(", ")[2] if run.best else ""  # after the run's id
    if run.entries and (best := run.attempt("No best model", run.zoo.find)):
        run.best = best
        if brief:
            return
        if model := run.attempt("No best model", lambda: Model.decode(run.zoo.model(best.id))):
            header = model.header
            run.note = header.origin.note
            run.latents = run.attempt("No latents", lambda: latents_of(model)) or {}
            run.settings = run.settings or run.redactor.settings(
                to_plain({"env": header.env, "algorithm": header.algorithm})
            )


def names_of(paths: Sequence[Path]) -> dict[Path, str]:
    """The shortest end of each path that no other has."""
    ends = Counter(path.parts[start:] for path in paths for start in range(len(path.parts)))
    return {
        path: next(
            str(Path(*path.parts[start:]))
            for start in reversed(range(len(path.parts)))
            if ends[path.parts[start:]] == 1
        )
        for path in paths
    }
