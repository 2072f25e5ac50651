"""Which records a checkpoint takes, and how few episodes it takes to know.

Fixed seeds screen it against each record's holder, whose episodes on them are known. A hopeless
checkpoint is dropped early. A challenger meets the holder in a duel, on seeds that neither has
played. If it is ahead beyond doubt it holds the record meanwhile, and a seed or so confirms it. The
episodes that screening saves pay for long duels. benchmarks/zoo_selection.py measures the result.

An env of several tasks is played in whole rounds of them. That is dear, so only the record that
makes the best model gets a duel, only where it is close and savings pay for it, and without the
held-out tasks.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import ceil, inf, sqrt

from footfall.core.config import Goal
from footfall.core.curriculum import meets
from footfall.core.evaluation_config import EvaluationConfig, ZooConfig
from footfall.core.scores import RECORDS, Episode, Record, Scores
from footfall.evaluator.intervals import rate_interval
from footfall.evaluator.leads import Lead, lead, passes
from footfall.evaluator.ranking import ranks
from footfall.evaluator.reasons import Result, Way
from footfall.evaluator.roster import ONE_TASK, Roster
from footfall.evaluator.scoring import score, trained_on

FEW = 3  # seeds before a first look

# One-sided confidences. Dropping a good checkpoint costs little, for its successors resemble it.
HOPELESS = 0.85  # with up to 10 fixed seeds; whoever asks for more wants more certainty
BEYOND_DOUBT = 0.995
OVERTURNED = 0.95  # a lead beyond doubt, by fresh seeds alone
DUEL_LOST = 0.7
DUEL_WON = 0.95  # before the last seed
MARGIN = 0.6  # at the last seed
UNTESTED = 0.95  # where time has left no fresh seed


@dataclass(eq=False)
class Player:
    id: str
    play: Callable[[Sequence[int]], list[Episode]]  # gives fewer episodes once time is up
    fixed: list[Episode] = field(default_factory=list)
    fresh: list[Episode] = field(default_factory=list)  # in the latest duel


@dataclass(frozen=True)
class Screening:
    dropped: bool = False
    results: Mapping[Record, Result] = field(default_factory=dict)  # the records that it takes now
    contested: tuple[Record, ...] = ()  # those that a duel may yet give it, or take back


class Selection:
    def __init__(
        self,
        settings: EvaluationConfig,
        config: ZooConfig,
        width: int = 1,
        roster: Roster = ONE_TASK,
    ) -> None:
        """`width` episodes take no longer than one, so no batch has fewer."""
        self.roster = roster
        self.seeds = roster.fixed_seeds(settings)
        self.savings: float = 0  # episodes, against scoring each checkpoint on every fixed seed
        self._screens = settings.screen
        self._counted = len(roster.counted(self.seeds))  # the fixed seeds that are not held out
        self._longest = self._in_rounds(settings.most_duel_episodes(self._counted))
        self._hopeless = 1 - (1 - HOPELESS) * min(1, sqrt(10 / max(1, self._counted)))
        self._config = config
        self._width = width

    def screen(
        self,
        challenger: Player,
        holders: Mapping[Record, Player],
        goals: Sequence[Goal] = (),
        must_finish: Callable[[], bool] = lambda: False,
    ) -> Screening:
        """Play the challenger's fixed seeds, or as many as it takes to drop it."""
        fixed, total = challenger.fixed, len(self.seeds)
        step, rivals = FEW, _with_implied(holders)
        while len(fixed) < total:
            wanted = len(trained_on(fixed)) + max(step, self._width)
            end = self.roster.rounds(wanted) * self.roster.size
            if total - end < 2 or not (self._screens and holders) or must_finish():
                end = total
            fixed += challenger.play(self.seeds[len(fixed) : end])
            if len(fixed) < end:
                return Screening()
            if len(fixed) == total:
                break
            prospects = self._prospects(challenger, rivals)
            hopeless = all(each.behind(self._hopeless) for each in prospects)
            if hopeless and not _may_meet(fixed, goals) and not must_finish():
                self.savings += total - len(fixed)
                return Screening(dropped=True)
            # Episodes are cheaper side by side, so one that is ahead gets fewer looks.
            ahead = any(each.ahead(HOPELESS) for each in prospects)
            step = ceil(len(trained_on(fixed)) * (2 if ahead else 0.5))
        return self._judge(challenger, holders, goals)

    def duel(
        self, challenger: Player, holders: Mapping[Record, Player], contested: Sequence[Record]
    ) -> dict[Record, Result]:
        """Play fresh seeds until each record is decided. One without a holder is a trial alone."""
        span = self.roster.rounds(self._longest) * self.roster.size
        first = self.seeds.stop + int(challenger.id) * span  # the same after a restart
        seeds = self.roster.counted(range(first, first + span))
        holders = _with_implied(holders)
        for player in (challenger, *holders.values()):
            player.fresh = []
        clear = {r for r in contested if self._is_clear(r, challenger, holders.get(r))}
        results: dict[Record, Result] = {}
        played, is_cut = 0, False
        while undecided := [record for record in contested if record not in results]:
            players = dict.fromkeys([challenger, *(holders[r] for r in undecided if r in holders)])
            confirming = clear.issuperset(undecided)
            step = 0 if is_cut else self._batch(played, len(players), confirming=confirming)
            batch = asked = seeds[played : played + step]
            for player in players:
                episodes = player.play(batch) if batch else []
                self.savings -= len(episodes)
                player.fresh += episodes
                batch = batch[: len(episodes) - len(episodes) % self.roster.trained]
            played, is_cut = played + len(batch), is_cut or len(batch) < len(asked)
            for record in undecided:
                holder, is_last = holders.get(record), not batch
                if holder and record in clear:
                    won = self._confirms(record, challenger, holder, played, is_last and confirming)
                else:
                    won = self._verdict(record, challenger, holder, played, is_last)
                if won is not None:
                    way: Way = "beyond doubt" if won and record in clear else "duel"
                    results[record] = Result(won, way, holder.id if holder else None, played)
        self.savings = max(0, self.savings)
        return results

    def reaches(self, episodes: Sequence[Episode], goal: Goal) -> bool:
        return len(episodes) == len(self.seeds) and meets(score(episodes), goal)

    def tries(self, player: Player, goal: Goal) -> bool:
        """As `reaches`, where a miss costs little: so it gives up after a few bad episodes."""
        player.fixed += player.play(self.seeds[:FEW])
        if len(player.fixed) == FEW and meets(score(player.fixed), goal):
            player.fixed += player.play(self.seeds[FEW:])
        return self.reaches(player.fixed, goal)

    def _batch(self, played: int, players: int, *, confirming: bool) -> int:
        """How many fresh seeds come next. Only a duel's start may be more than savings pay for."""
        affordable = int(max(0, min(self.savings / players, self._longest)))
        if confirming:
            wanted = FEW if played else max(1, min(FEW, affordable))
            return self._in_rounds(max(0, min(wanted, self._counted - played)))
        wanted = max(FEW, played // 2, self._width)
        if not played:
            return self._in_rounds(min(wanted, self._counted))
        return min(self._in_rounds(wanted), affordable - affordable % self.roster.trained)

    def _in_rounds(self, episodes: int) -> int:
        return self.roster.rounds(episodes) * self.roster.trained

    def _prospects(self, challenger: Player, holders: Mapping[Record, Player]) -> list[Lead]:
        """Its lead so far, for each record that it could still take."""
        ours, found = challenger.fixed, []
        if all(each.fault for each in trained_on(ours)):
            return [Lead()]  # whether the simulator always fails needs every seed
        for record in RECORDS:
            if record == "env_reward" and self._fails_gate_early(ours):
                continue
            if (holder := holders.get(record)) is None:
                found.append(Lead())
                continue
            theirs, rest = holder.fixed[: len(ours)], holder.fixed[len(ours) :]
            is_level = 0 < sum(passes(record, ours)) == sum(passes(record, theirs))
            if record.endswith("_rate") and is_level and not all(passes(record, rest)):
                found.append(Lead())  # it may yet pass where the holder has not
            else:
                found.append(lead(record, ours, theirs, self._config))
        return found

    def _judge(
        self, challenger: Player, holders: Mapping[Record, Player], goals: Sequence[Goal]
    ) -> Screening:
        scores = score(challenger.fixed)
        results: dict[Record, Result] = {}
        contested: list[Record] = []
        deciding = "shaping_reward" if scores.success_rate is None else "success_rate"
        is_single, is_paid_for = self.roster.size == 1, self.savings >= 2 * self._in_rounds(FEW)
        for record in ranks(scores, self._config):
            if record not in holders and getattr(scores, record) is None:
                continue
            holder = _with_implied(holders).get(record)
            rival = holder.id if holder else None
            may_duel = self._longest and (is_single or (record == deciding and is_paid_for))
            ahead = self._lead(record, challenger, holder, 0)
            we_meet = any(meets(scores, goal) for goal in goals)
            they_meet = holder is not None and any(meets(score(holder.fixed), g) for g in goals)
            if ahead.errors > 0 and we_meet and not they_meet:
                results[record] = Result(True, "goal", rival)  # that ends the stage or the run
            elif self._is_clear(record, challenger, holder):
                results[record] = Result(True, "beyond doubt", rival)
                if holder and may_duel and is_single:
                    contested.append(record)
            elif not may_duel:
                if ahead.errors > 0:
                    results[record] = Result(True, "fixed seeds", rival)
            elif ahead.errors > 0 or (
                ahead.errors == 0 and self.savings >= 4 * self._in_rounds(FEW)
            ):
                contested.append(record)  # never from behind, so that a record never falls
        return Screening(results=results, contested=tuple(contested))

    def _verdict(
        self, record: Record, challenger: Player, holder: Player | None, played: int, is_last: bool
    ) -> bool | None:
        """Whether the challenger has won. None while the duel goes on."""
        ours = challenger.fixed + challenger.fresh[:played]
        overall = self._lead(record, challenger, holder, played)
        on_fresh = Lead(inf)
        if holder and played:
            on_fresh = lead(record, ours[-played:], holder.fresh[:played], self._config)
        if record == "env_reward":
            if self._is_over_limit(ours):
                return False if is_last or self._is_surely_over_limit(ours) else None
            if holder and self._is_surely_over_limit(holder.fixed + holder.fresh[:played]):
                overall = on_fresh = Lead(inf)
        if is_last:
            return on_fresh.errors > 0 and overall.ahead(MARGIN if played else UNTESTED)
        if on_fresh.errors > 0 and overall.ahead(DUEL_WON) and self._is_safe(record, ours):
            return True
        return False if overall.behind(DUEL_LOST) else None

    def _confirms(
        self, record: Record, challenger: Player, holder: Player, played: int, is_last: bool
    ) -> bool | None:
        """Whether a lead beyond doubt stands. None while the duel goes on."""
        if not played:
            return True if is_last else None
        ours = challenger.fresh[:played]
        on_fresh = lead(record, ours, holder.fresh[:played], self._config)
        if record == "env_reward" and self._is_over_limit(ours):
            if self._is_over_limit(challenger.fixed + ours):
                return False
        elif on_fresh.errors >= 0:
            return True
        if played > FEW and on_fresh.behind(OVERTURNED):
            return False
        if not is_last:
            return None
        return on_fresh.errors >= 0 or played < min(self._counted, self._longest)

    def _is_clear(self, record: Record, challenger: Player, holder: Player | None) -> bool:
        ahead = self._lead(record, challenger, holder, 0).ahead(BEYOND_DOUBT)
        return ahead and self._is_safe(record, challenger.fixed)

    def _lead(self, record: Record, challenger: Player, holder: Player | None, fresh: int) -> Lead:
        if holder is None:
            return Lead(inf)
        ours, theirs = (each.fixed + each.fresh[:fresh] for each in (challenger, holder))
        return lead(record, ours, theirs, self._config)

    # The env reward record's limit on falls

    def _is_over_limit(self, episodes: Sequence[Episode]) -> bool:
        return _failures(episodes) / len(trained_on(episodes)) >= self._config.max_fall_rate

    def _is_surely_over_limit(self, episodes: Sequence[Episode]) -> bool:
        interval = rate_interval(_failures(episodes), len(trained_on(episodes)))
        return interval is not None and interval[0] >= self._config.max_fall_rate

    def _fails_gate_early(self, episodes: Sequence[Episode]) -> bool:
        spent = _failures(episodes) / self._counted >= self._config.max_fall_rate
        return spent or self._is_surely_over_limit(episodes)

    def _is_safe(self, record: Record, episodes: Sequence[Episode]) -> bool:
        """Whether it is under the limit by more than luck, where the record has one."""
        if record != "env_reward" or not (failures := _failures(episodes)):
            return True
        interval = rate_interval(failures, len(trained_on(episodes)))
        return interval is not None and interval[1] < self._config.max_fall_rate


def _with_implied(holders: Mapping[Record, Player]) -> dict[Record, Player]:
    """Until an env mentions a fall or a success, all rates tie, and shaping reward breaks ties."""
    if (best := holders.get("shaping_reward")) is None:
        return dict(holders)
    return {"fall_rate": best, "success_rate": best, **holders}


def _failures(episodes: Sequence[Episode]) -> int:
    """Falls and faults. Without a notion of falling, nothing is gated."""
    if all(each.fell is None for each in trained_on(episodes)):
        return 0
    return passes("fall_rate", episodes).count(False)


def _may_meet(episodes: Sequence[Episode], goals: Sequence[Goal]) -> bool:
    """Whether the good end of each score's interval would meet a goal."""
    if not goals:
        return False
    scores = score(episodes)
    hopes = {
        record: interval[record != "fall_rate"]
        for record in RECORDS
        if (interval := getattr(scores, f"{record}_interval"))
    }
    hoped: Scores = replace(scores, **hopes)
    return any(meets(hoped, goal) for goal in goals)
