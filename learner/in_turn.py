"""The learner of a one-process run, whose pace is counted in steps and never by the clock."""

import time
from collections.abc import Callable
from dataclasses import replace
from math import ceil, inf
from typing import Protocol

import torch

from footfall.core.hub import Hub
from footfall.core.recipe import known
from footfall.core.records import Broadcast, Phase
from footfall.core.reports import ActorsReport, EvaluatorReport
from footfall.core.wire import WEIGHTS, Topic
from footfall.learner.loop import Learner
from footfall.learner.requests import Requests
from footfall.learner.training import Training

TURN_UPDATES = 64  # that one turn of the actor earns; handing it new weights costs about one


class OtherRoles(Protocol):
    @property
    def actors_report(self) -> ActorsReport: ...

    @property
    def evaluator_report(self) -> EvaluatorReport | None: ...

    def act(self, orders: Broadcast, is_recalled: Callable[[], bool]) -> None:
        """Push the allowance's steps to the hub."""

    def evaluate(self, orders: Broadcast, is_recalled: Callable[[], bool]) -> None:
        """Score the checkpoints that are due."""


class LearnerInTurn(Learner):
    """Whenever it owes no update it gives the evaluator a turn, or else the actor.

    The clock can only end the run: `is_recalled` cuts a turn short when there is a reason to stop.
    """

    def __init__(
        self,
        others: OtherRoles,
        training: Training,
        hub: Hub,
        requests: Requests,
        address: str,
        task: str = "",
    ) -> None:
        super().__init__(training, hub, requests, address, task)
        self._others = others
        self._hub = hub
        self._episodes_seen = 0
        self._is_evaluating = False
        self._offered: Broadcast | None = None  # the orders of the evaluator's last turn

    def _exchange(self, *, wait: bool) -> None:
        training, started = self.training, time.monotonic()
        if training.updates_owed:
            return
        orders = self._broadcast()
        if self._has_news_for_evaluator(orders):
            self._offered = orders
            self._evaluate(orders, self._is_recalled)
        else:
            if training.updates != self._policy_version:
                self._hub.post(WEIGHTS, training.model().without_critics().encode())
                self._policy_version = training.updates
            orders = replace(orders, policy_version=training.updates, allowance=self._turn(orders))
            self._others.act(orders, self._is_recalled)
            training.take_in(self._hub.take(0))
            if self._sync_timer.due():
                training.intake.start_sync()
            self._read_reports()
        self._waiting_seconds += time.monotonic() - started

    def _has_news_for_evaluator(self, orders: Broadcast) -> bool:
        if (before := self._offered) is None:
            return True
        return orders.checkpoints != before.checkpoints or orders.backward != before.backward

    def _turn(self, orders: Broadcast) -> int:
        """The steps of the actor's next turn."""
        feed = self.training.feed
        if self.training.config.algorithm.on_policy or feed.warming_up:
            return orders.allowance
        return min(orders.allowance, ceil(TURN_UPDATES / feed.ratio))

    def _evaluate(self, orders: Broadcast, is_recalled: Callable[[], bool]) -> None:
        Topic(self._hub, Broadcast).post(orders)
        self._is_evaluating = True
        self._others.evaluate(orders, is_recalled)
        self._is_evaluating = False
        self._read_reports()

    def _reports(self) -> tuple[ActorsReport | None, EvaluatorReport | None]:
        return self._others.actors_report, self._others.evaluator_report

    def _update(self) -> None:
        torch.set_flush_denormal(True)  # which the other roles' turns undo
        self.training.update(inf, 2 * TURN_UPDATES, self._is_recalled)

    def _save_if_due(self) -> None:
        training = self.training
        every = known(training.config.learner.checkpoint_steps)
        saved = training.newest.steps if training.newest else 0
        is_due = training.steps // every > saved // every and not training.updates_owed
        if is_due and training.may_start_saving:
            training.save()

    def _drain(self) -> None:
        """The actor holds nothing between its turns."""
        self._phase = "draining"

    def _wait_in(self, phase: Phase, seconds: float, done: Callable[[], bool]) -> None:
        self._phase = phase
        is_timed = self._is_recalled()  # else the run can be repeated, and so must its scores
        deadline = time.monotonic() + seconds if is_timed else inf
        if not (self._must_end_now or done()):
            self._evaluate(
                self._broadcast(),
                lambda: self._must_end_now or done() or time.monotonic() >= deadline,
            )

    def _activity(self) -> str:
        if self._phase != "training":
            return super()._activity()
        if self._is_evaluating:
            return "evaluating"
        return "warming up" if self.training.feed.warming_up else "training"

    def _is_recalled(self) -> bool:
        requests = self._requests
        return bool(requests.stop or requests.signals or requests.error) or self._is_late
