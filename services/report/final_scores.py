"""A run's last model, scored on seeds that played no part in its training, and kept beside it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.evaluation_config import EvaluationConfig
from footfall.core.files import write_atomically
from footfall.core.imports import without_collections
from footfall.core.model_file import Model, Origin
from footfall.core.reports import Status, first_changed
from footfall.core.scores import Episode, Scores
from footfall.core.wire import from_json, to_json
from footfall.evaluator.roster import Roster
from footfall.evaluator.scoring import score
from footfall.evaluator.zoo import Zoo
from footfall.learner.checkpoints import Checkpoints
from footfall.services.progress_files import read_status
from footfall.services.run_directory import RunDirectory, RunRecord

if TYPE_CHECKING:
    from footfall.actors.player import Player

FINAL_FILE = "final_scores.json"
FIRST_SEED = 2_000_000_000  # far above a run's evaluations and duels, and it fits 32 bits


@dataclass(frozen=True)
class Seeds:
    """Which episodes are played."""

    first: int = FIRST_SEED
    count: int | None = None  # unset: as many as `evaluation.episodes` would be

    def of(self, roster: Roster) -> range:
        return roster.fixed_seeds(EvaluationConfig(episodes=self.count, seed=self.first))


@dataclass(frozen=True)
class FinalScores:
    asked: Seeds
    end: tuple[str, int, int]  # the run's id, steps and updates; a resumed run has others
    model: Origin
    scores: Scores


def store_final_scores(run_dir: Path) -> FinalScores:
    """For whoever has just trained the run: this imports the code that its settings name."""
    record, status = RunDirectory(run_dir).read_record(), read_status(run_dir)
    if (final := stored(run_dir, record, status, Seeds())) is None:
        with closing(Scorer(Seeds())) as scorer:
            store(run_dir, final := scorer.score(run_dir, record, status))
    return final


def stored(run_dir: Path, record: RunRecord, status: Status, seeds: Seeds) -> FinalScores | None:
    wanted = seeds, _end(record, status)
    return next((each for each in _read(run_dir) if (each.asked, each.end) == wanted), None)


def store(run_dir: Path, final: FinalScores) -> None:
    others = [e for e in _read(run_dir) if e.end == final.end and e.asked != final.asked]
    write_atomically(run_dir / FINAL_FILE, to_json([*others, final]), durable=False)


def final_env(record: RunRecord) -> EnvConfig:
    """The last stage's, also for a run that did not get there: seeds must share one task."""
    return record.config.evaluation_envs[-1]


class Scorer:
    """Plays in this process, and keeps its simulators from one run to the next."""

    def __init__(self, seeds: Seeds) -> None:
        self._seeds = seeds
        self._player: Player | None = None
        self._sources: Mapping[str, str] = {}

    def score(self, run_dir: Path, record: RunRecord, status: Status) -> FinalScores:
        if status.running:
            raise InputError("it is still training")
        model, env = _last_model(run_dir), final_env(record)
        roster = Roster.of(env)
        seeds = self._seeds.of(roster)
        _require_fresh(seeds, record.config.evaluation, roster, model.header.origin)
        episodes = self._play(model, env, seeds, record.task.sources)
        if all(episode.fault for episode in episodes):
            cause = str(episodes[0].fault).partition("\n")[0]
            raise InputError(f"every episode was cut short: {cause}")
        return FinalScores(self._seeds, _end(record, status), model.header.origin, score(episodes))

    def close(self) -> None:
        if player := self._player:
            self._player = None
            player.stepper.close()

    def _play(
        self, model: Model, env: EnvConfig, seeds: range, sources: Mapping[str, str]
    ) -> list[Episode]:
        with without_collections():
            from footfall.actors.player import JOB_WIDTH, Jobs, Player
            from footfall.actors.shift import Shift
            from footfall.sims.task import describe

        wanted = env.build, model.header.spaces, None
        if not self._player or self._player.unfinished or self._player.made_for != wanted:
            self.close()
            task = describe([env])
            if difference := model.header.spaces.difference(task.spaces):
                raise InputError(f"its model does not fit {env.id}: {difference}")
            width = min(len(seeds), JOB_WIDTH)  # the policy would also compute idle rows
            self._player, self._sources = Player(*wanted, task.sources, width), task.sources
        if name := first_changed(sources, self._sources):
            raise InputError(f"{name} has changed since it was trained")
        self._player.accept(Jobs(b"", env, tuple(seeds)), model.exact_policy())
        shift = Shift()
        while self._player.unfinished:
            self._player.step(shift)
        return sorted(shift.episodes, key=lambda episode: episode.seed)


def _last_model(run_dir: Path) -> Model:
    """The zoo has it too if it was scored, which serves a copy without `checkpoints/`."""
    checkpoints = Checkpoints(run_dir)
    if ids := checkpoints.ids():
        model = checkpoints.model(ids[-1])
    else:
        zoo = Zoo(run_dir)
        model = Model.read(zoo.file(zoo.find(id="last").id))
    if not model.header.origin.steps:
        raise InputError("it saved no model after its first step")
    return model


def _require_fresh(seeds: range, settings: EvaluationConfig, roster: Roster, last: Origin) -> None:
    """Each checkpoint has a span of seeds for its duels, after the fixed ones."""
    fixed = roster.fixed_seeds(settings)
    span = roster.rounds(max(len(fixed), settings.most_duel_episodes(len(fixed)))) * roster.size
    if seeds.start < fixed.stop + (int(last.checkpoint) + 1) * span and fixed.start < seeds.stop:
        raise InputError(
            f"its evaluations used seeds from {fixed.start} on: choose others with --seed"
        )


def _end(record: RunRecord, status: Status) -> tuple[str, int, int]:
    return record.id, status.steps, status.updates


def _read(run_dir: Path) -> list[FinalScores]:
    with suppress(OSError, ValidationError):  # they can be scored again
        return from_json(list[FinalScores], (run_dir / FINAL_FILE).read_bytes())
    return []
