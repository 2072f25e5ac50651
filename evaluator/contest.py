"""Puts a model through selection on real workers, and keeps the zoo up to date at each step."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Protocol

from footfall.core.config import Goal
from footfall.core.curriculum import goal_of
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError, RunError
from footfall.core.evaluation_config import ZooConfig
from footfall.core.model_file import Model
from footfall.core.reports import first_changed
from footfall.core.rollouts import Frame, Played, Rollout
from footfall.core.scores import RECORDS, Episode, Record, Scores, Start, ZooEntry
from footfall.evaluator.episode_log import EpisodeLog
from footfall.evaluator.ranking import ranks
from footfall.evaluator.reasons import LAST, in_words
from footfall.evaluator.scoring import score
from footfall.evaluator.selection import Player, Screening, Selection
from footfall.evaluator.zoo import Zoo, entry_of, pack

log = logging.getLogger(__name__)


class Workers(Protocol):
    size: int
    restarts: int
    busy_seconds: float

    def run(
        self, model: bytes, env: EnvConfig, seeds: Sequence[int], cancel: Callable[[], bool]
    ) -> list[Episode]: ...

    def roll_out(
        self,
        model: bytes,
        env: EnvConfig,
        seeds: Sequence[int],
        rollout: Rollout,
        cancel: Callable[[], bool],
        screen: Callable[[Iterator[Frame]], object],
    ) -> list[Played]: ...

    def sources(self, env: EnvConfig) -> dict[str, str]: ...


@dataclass
class Contest:
    """For one challenger: `screen`, `enter`, and then `duel` if its entry has contested records.

    The zoo holds all that a duel needs, so one that a kill has cut short is played again.
    """

    zoo: Zoo
    config: ZooConfig
    selection: Selection
    workers: Workers
    run: str
    stage: int
    env: EnvConfig
    sources: Mapping[str, str]  # the hashes of the files behind the scores so far
    episode_log: EpisodeLog
    cancel: Callable[[], bool] = lambda: False
    # By id, the fixed episodes of holders whose files have none. It may outlast the contest.
    replayed: dict[str, list[Episode]] = field(default_factory=dict)
    start: Start | None = None  # the stage, in a backward curriculum

    def screen(
        self,
        challenger: Player,
        goals: Sequence[Goal] = (),
        must_finish: Callable[[], bool] = lambda: False,
    ) -> Screening | None:
        """None if time ran out before the holders' episodes were known."""
        holders = self._holders(challenger.id)
        if not all(map(self._is_known, holders.values())):
            self.selection.screen(challenger, {})  # first, in case there is no time for both
            if not all(map(self._replay, holders.values())):
                return None
        return self.selection.screen(challenger, holders, goals, must_finish)

    def solved(self, model: Model, challenger: Player, shortcuts: Sequence[Start]) -> Start | None:
        """The first of the shortcuts at which a model that passes this stage would pass too."""
        if not (self.start and self.selection.reaches(challenger.fixed, goal_of(self.start))):
            return None
        for start in shortcuts:
            player = self.player(challenger.id, model, start=start)
            if self.selection.tries(player, goal_of(start)):
                return start
        return self.start

    def enter(
        self,
        model: Model,
        challenger: Player,
        screening: Screening | None,
        source: str = "",
        solved: Start | None = None,
    ) -> ZooEntry:
        """Without a screening, its scores alone decide."""
        entry = entry_of(model.header.origin, self._scores(challenger), len(self.selection.seeds))
        origin = f"{source} ({entry.origin})" if source else entry.origin
        entry = replace(entry, id=challenger.id, stage=self.stage, origin=origin)
        entry = replace(entry, start=self.start, solved=solved)
        if screening is None:
            entry = self.zoo.ranked(entry, self.config)
        else:
            firm = {
                r: each for r, each in screening.results.items() if r not in screening.contested
            }
            entry = replace(
                entry,
                dropped=screening.dropped,
                records=tuple(screening.results),
                contested=screening.contested,
                why=in_words(firm or screening.results) or _without_record(entry, screening),
            )
        return self._store(model, entry, challenger, "fixed")

    def duel(self, entry: ZooEntry, is_abandoned: Callable[[], bool] = lambda: False) -> ZooEntry:
        """If time runs out, the episodes so far decide, unless the duel is to be played again."""
        holders = self._holders(entry.id)
        firm = tuple(record for record in entry.records if record not in entry.contested)
        if (stored := self._read(entry)) is None:
            self.zoo.amend(self.run, replace(entry, records=firm, contested=()), self.config)
            return self.zoo.find(id=entry.id)
        model, episodes = stored
        challenger = self.player(entry.id, model, episodes)
        contested = [r for r in entry.contested if r not in holders or self._replay(holders[r])]
        results = self.selection.duel(challenger, holders, contested)
        if is_abandoned():
            return entry
        held = tuple(r for r in RECORDS if (results[r].won if r in results else r in entry.records))
        earlier = entry.why if firm or not results else "" if held else LAST
        entry = replace(
            entry,
            records=held,
            contested=(),
            why="; ".join(filter(None, [earlier, in_words(results)])),
        )
        entry = self._store(model, entry, challenger, "duel")
        for rival in dict.fromkeys(holders.values()):
            self.episode_log.write(entry, rival.id, "duel", rival.fresh)
        return entry

    def player(
        self, id: str, model: Model, fixed: Sequence[Episode] = (), start: Start | None = None
    ) -> Player:
        data, env = cache(model.encode), self.env.starting_at(start.reset_step if start else None)
        return Player(id, lambda seeds: self.workers.run(data(), env, seeds, self.cancel), [*fixed])

    def _scores(self, player: Player) -> Scores:
        return self.selection.roster.with_missed(score(player.fixed))

    def _store(self, model: Model, entry: ZooEntry, challenger: Player, part: str) -> ZooEntry:
        sources = self.workers.sources(self.env)
        if name := first_changed(self.sources, sources):
            raise InputError(f"{name} has changed, so scores would not compare: undo the change")
        scored = model.with_header(
            env=self.env, scores=self._scores(challenger), sources=sources or dict(self.sources)
        )
        self.zoo.add(self.run, entry, pack(scored, self.run, entry, challenger.fixed), self.config)
        episodes = challenger.fixed if part == "fixed" else challenger.fresh
        self.episode_log.write(entry, entry.id, part, episodes)
        return self.zoo.find(id=entry.id)

    def _holders(self, challenger: str) -> dict[Record, Player]:
        """Those from before the challenger came."""
        holders: dict[Record, Player] = {}
        for entry in self.zoo.entries():
            records = (*entry.records, *entry.contested)
            is_rival = entry.stage == self.stage and entry.id != challenger and records
            if is_rival and (stored := self._read(entry)):
                player = self.player(
                    entry.id, stored[0], stored[1] or self.replayed.get(entry.id, ())
                )
                eligible = ranks(entry, self.config)  # the limit on falls may have been lowered
                holders |= {record: player for record in records if record in eligible}
        return holders

    def _read(self, entry: ZooEntry) -> tuple[Model, Sequence[Episode]] | None:
        try:
            return self.zoo.read(entry.id)
        except InputError as error:
            log.warning("model %s cannot play for a record: %s", entry.id, error)
            return None
        except OSError as error:  # which may pass, and so must cost it no record
            raise RunError(f"cannot read {error.filename}: {error.strerror}") from error

    def _is_known(self, holder: Player) -> bool:
        return len(holder.fixed) == len(self.selection.seeds)

    def _replay(self, holder: Player) -> bool:
        if not self._is_known(holder):
            holder.fixed += holder.play(self.selection.seeds[len(holder.fixed) :])
            self.replayed[holder.id] = holder.fixed
        return self._is_known(holder)


def _without_record(entry: ZooEntry, screening: Screening) -> str:
    if screening.dropped:
        return f"{LAST}; dropped as hopeless after {entry.episodes} seeds"
    after = entry.coverage and f" after {entry.coverage}"
    return LAST if entry.complete else f"{LAST}; time ran out{after}"
