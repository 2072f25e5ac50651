"""The evaluator's role: scores the checkpoints that the learner names, and keeps the zoo."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

from footfall.core.config import Config, Goal
from footfall.core.curriculum import goal_of
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError, RunError, explain
from footfall.core.evaluation_config import EvaluationConfig, ZooConfig
from footfall.core.hub import Hub
from footfall.core.machine import cores, this_process
from footfall.core.model_file import Model
from footfall.core.records import Broadcast
from footfall.core.reports import ActorsReport, EvaluatorReport
from footfall.core.scores import Episode, Start, ZooEntry
from footfall.core.timer import Timer
from footfall.core.wire import Topic, fingerprint, scoring_fingerprint
from footfall.evaluator.contest import Contest, Workers
from footfall.evaluator.episode_log import EpisodeLog
from footfall.evaluator.roster import Roster
from footfall.evaluator.selection import Selection
from footfall.evaluator.zoo import Zoo, latest_records
from footfall.evaluator.zoo_videos import ZooVideos

log = logging.getLogger(__name__)

HOPELESS_EVALUATIONS = 5  # in a row, with a fault in every episode
EARLIER_SCORES = 3  # stay in the report, for a learner that has missed them


@dataclass
class _Turn:
    """One checkpoint's time on the workers, during which the learner's orders may change."""

    id: str
    orders: Broadcast
    stop: threading.Event
    check_in: Callable[[], Broadcast | None]
    busy_before: float

    def cancel(self) -> bool:
        self.orders = orders = self.check_in() or self.orders
        superseded = orders.phase == "scoring" and self.id not in orders.checkpoints
        return self.stop.is_set() or superseded or orders.phase == "finished"


class Evaluator:
    def __init__(
        self,
        config: EvaluationConfig,
        zoo_config: ZooConfig,
        envs: Sequence[EnvConfig],
        zoo: Zoo,
        hub: Hub,
        workers: Workers,
        fetch: Callable[[Broadcast, str], Model],
        goals: Callable[[int], Sequence[Goal]] = lambda stage: (),
    ) -> None:
        self.report = EvaluatorReport(this_process())
        self._config = config
        self._zoo_config = zoo_config
        self._envs = envs
        self._zoo = zoo
        self._workers = workers
        self._fetch = fetch
        self._goals = goals
        self._selection = cache(partial(Selection, config, zoo_config, workers.size))  # by roster
        self._videos = ZooVideos(zoo, config, workers)
        self._replayed: dict[str, list[Episode]] = {}
        self._orders = Topic(hub, Broadcast)
        self._actors = Topic(hub, ActorsReport)
        self._reports = Topic(hub, EvaluatorReport)
        self._posted, self._repeat_timer = self.report, Timer(1)
        self._rest_until = 0.0
        self._hopeless = 0
        self._last: ZooEntry | None = None
        self._is_filming = False
        self._lost: set[str] = set()  # checkpoints with no score to come, so that they hold up none

    def run(self, stop: threading.Event) -> None:
        try:
            self.open_zoo()
            while not stop.is_set():
                if not self.take_turn(stop):
                    stop.wait(0.2)
        except Exception as error:  # the learner must hear of it, or it would wait for scores
            self.report = replace(self.report, failure=f"the evaluator gave up: {explain(error)}")
            self._reports.post(self.report)

    def open_zoo(self) -> None:
        self._zoo.mend(self._zoo_config, self._config.episode_count())
        self._read_zoo()

    def take_turn(self, stop: threading.Event) -> bool:
        """Does the next piece of work, and says whether there was one."""
        orders = self._check_in()
        if orders and self._last and self._last.contested:  # a kill has cut its duel short
            self._follow_up(self._last, self._turn(orders, self._last.id, stop))
        elif orders and (id := self._next_checkpoint(orders)):
            self._evaluate(self._turn(orders, id, stop))
        else:
            return False
        return True

    def _check_in(self) -> Broadcast | None:
        orders = self._orders.read()
        if orders and self._run not in ("", orders.run):
            raise RunError(f"{self._zoo.folder} holds another run's models: move it away")
        if orders:
            self._announce(orders)
        if orders or self.report.best is None:  # old scores must not reach another run's learner
            if self._repeat_timer.due() or self.report is not self._posted:
                self._reports.post(self.report)
            self._posted = self.report
        return orders

    def _announce(self, orders: Broadcast) -> None:
        """The learner waits for its last checkpoint only until it hears of that one's score.

        So a dropped one is announced once it cannot be the last, and a duel or a video at the end
        of the run comes first. During training a goal waits for neither.
        """
        if (last := self._last) is None or last is self.report.latest:
            return
        is_ending = orders.phase != "training"
        is_open = last.dropped or (is_ending and (last.contested or self._is_filming))
        if not (is_open and last.id in orders.checkpoints):
            earlier, before = self.report.earlier, self.report.latest
            if before and before.id != last.id:
                earlier = (*earlier, before)[-EARLIER_SCORES:]
            self.report = replace(self.report, latest=last, earlier=earlier)

    def _next_checkpoint(self, orders: Broadcast) -> str | None:
        last = self._last
        done = int(last.id) if last else -1
        if last and last.dropped and _must_finish(orders, last.stage):
            done -= 1  # it has turned out to be the last of its stage or run
        waiting = [id for id in orders.checkpoints if int(id) > done and id not in self._lost]
        resting = orders.phase == "training" and time.monotonic() < self._rest_until
        return waiting[0] if waiting and not resting else None

    def _turn(self, orders: Broadcast, id: str, stop: threading.Event) -> _Turn:
        return _Turn(id, orders, stop, self._check_in, self._workers.busy_seconds)

    def _evaluate(self, turn: _Turn) -> None:
        if (model := self._checkpoint(turn)) is None:
            return
        stage, backward = model.header.origin.stage, turn.orders.backward
        played: Sequence[Episode] = ()
        contest = self._contest(turn, stage, backward.start if backward else None)
        if self._last and self._last.id == turn.id:
            with suppress(InputError):
                _, played = self._zoo.read(turn.id)
        challenger = contest.player(turn.id, model, played)
        goals = self._goals_at(stage, contest.start)
        screening = contest.screen(challenger, goals, lambda: _must_finish(turn.orders, stage))
        is_cut = len(challenger.fixed) < len(contest.selection.seeds)
        is_cut &= not (screening and screening.dropped)
        if turn.stop.is_set() and (is_cut or not screening):
            return
        if is_cut and turn.id not in turn.orders.checkpoints:
            self._rest(turn)
            return
        solved = contest.solved(model, challenger, backward.shortcuts) if backward else None
        entry = contest.enter(model, challenger, screening, solved=solved)
        self.report = replace(
            self.report,
            evaluations=self.report.evaluations + 1,
            faults=self.report.faults + sum(bool(each.fault) for each in challenger.fixed),
        )
        self._follow_up(entry, turn, contest)
        all_faults = entry.complete and entry.faults and entry.env_reward is None
        self._hopeless = self._hopeless + 1 if all_faults else 0
        if self._hopeless >= HOPELESS_EVALUATIONS:
            fault = next(each.fault for each in reversed(challenger.fixed) if each.fault)
            raise RunError(f"every episode of evaluation is cut short. {fault}")

    def _follow_up(self, entry: ZooEntry, turn: _Turn, contest: Contest | None = None) -> None:
        self._read_zoo()
        if entry.contested:
            contest = contest or self._contest(turn, entry.stage, entry.start)
            entry = contest.duel(entry, turn.stop.is_set)
            self._read_zoo()
        self._is_filming = True
        for subject in self._videos.due(entry, is_last=turn.orders.phase != "training"):
            if not turn.cancel():
                self._videos.film(subject, turn.cancel)
        self._is_filming = False
        self._rest(turn)

    def _checkpoint(self, turn: _Turn) -> Model | None:
        try:
            model = self._fetch(turn.orders, turn.id)
        except (InputError, RunError) as error:  # the learner has moved on, or is away
            log.warning("cannot get checkpoint %s: %s", turn.id, error)
            if isinstance(error, InputError) and turn.id != turn.orders.checkpoints[-1]:
                self._lost.add(turn.id)
            turn.stop.wait(1)
            return None
        stage = model.header.origin.stage
        start = turn.orders.backward.start if turn.orders.backward else None
        if start and start.stage != stage:  # the model that passed has closed that one
            self._lost.add(turn.id)
            return None
        if (not start and stage >= len(self._envs)) or model.header.env != self._env(stage, start):
            raise InputError("the evaluator's env settings are not the learner's")
        return model

    def _env(self, stage: int, start: Start | None) -> EnvConfig:
        return self._envs[0].starting_at(start.reset_step) if start else self._envs[stage]

    def _goals_at(self, stage: int, start: Start | None) -> Sequence[Goal]:
        if start is None:
            return self._goals(stage)
        is_last = self._env(stage, start) == self._envs[0]  # the one stage that the settings name
        return [goal_of(start), *(self._goals(0) if is_last else ())]

    def _contest(self, turn: _Turn, stage: int, start: Start | None) -> Contest:
        orders = turn.orders
        env = self._config.env.apply(self._env(stage, start))
        selection = self._selection(Roster.of(env))
        # The learner's stored settings may spell out what is a default here.
        spelled_out = replace(self._config, episodes=len(selection.seeds))
        if orders.scoring not in ("", *map(scoring_fingerprint, (self._config, spelled_out))):
            raise InputError("its evaluation.seed, episodes or env is not the learner's")
        known = self._zoo.sources_behind(stage, env, selection.seeds)
        actors = self._actors.read()
        if actors and actors.task and fingerprint(actors.task) == orders.task:
            known = actors.task.sources | known
        return Contest(
            zoo=self._zoo,
            config=self._zoo_config,
            selection=selection,
            workers=self._workers,
            run=orders.run,
            stage=stage,
            env=env,
            sources=known,
            episode_log=EpisodeLog(self._zoo.folder, self._config.log_mb),
            cancel=turn.cancel,
            replayed=self._replayed,
            start=start,
        )

    def _rest(self, turn: _Turn) -> None:
        """Pause for long enough that the work just done comes to `cpu_share` of the machine."""
        cpu_seconds = self._workers.busy_seconds - turn.busy_before
        earned_in = cpu_seconds / (self._config.cpu_share * cores())
        self._rest_until = time.monotonic() + earned_in - cpu_seconds / self._workers.size
        self.report = replace(
            self.report,
            restarts=self._workers.restarts,
            busy_seconds=self._workers.busy_seconds / self._workers.size,
        )

    def _read_zoo(self) -> None:
        self._run = self._zoo.run
        if entries := self._zoo.entries():
            self._last, records = entries[-1], latest_records(entries).items()
            self.report = replace(
                self.report,
                best=self._zoo.find(),
                records=tuple((name, getattr(entry, name) or 0.0) for name, entry in records),
            )


def goals_of(config: Config, stage: int) -> list[Goal]:
    """Each of them ends that stage, or the run."""
    goals = [config.stages[stage].until]
    if stage == len(config.stages) - 1:
        goals.append(Goal(env_reward=config.stop.env_reward))
    return [goal for goal in goals if goal != Goal()]


def _must_finish(orders: Broadcast, stage: int) -> bool:
    """Whether a checkpoint that the learner names may be the last of its stage, or of the run."""
    is_spent = orders.backward is not None and orders.backward.spent
    return orders.phase != "training" or stage < orders.stage or is_spent
