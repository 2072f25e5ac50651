"""Adds the actors' shifts up to their report."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean

from footfall.actors.shift import Shift
from footfall.core.reports import ActorsReport
from footfall.core.scores import Episode
from footfall.core.timer import Timer

log = logging.getLogger(__name__)

WARNING_SECONDS = 60.0  # at least, between two warnings of faults


class Census:
    def __init__(self, report: ActorsReport) -> None:
        self.report = report
        self.on_episodes: Callable[[Sequence[Episode]], None] = lambda episodes: None
        self._lock = threading.Lock()
        self._recent: deque[Episode] = deque(maxlen=20)
        self._cut_short: deque[bool] = deque(maxlen=100)  # for each recent episode
        self._warning_timer = Timer(WARNING_SECONDS)
        self._faults_in_a_row = 0

    def count(self, shift: Shift, simulators: int) -> None:
        """`simulators` is how many the run has."""
        self.on_episodes(shift.episodes)
        with self._lock:
            report, failure = self.report, self.report.failure
            faults = [episode.fault for episode in shift.episodes if episode.fault]
            self._cut_short.extend(bool(episode.fault) for episode in shift.episodes)
            if faults and self._warning_timer.due():
                log.warning(
                    "an episode was cut short (%.0f%% of the last %d): %s",
                    100 * fmean(self._cut_short),
                    len(self._cut_short),
                    faults[0].partition("\n")[0],
                )
            for episode in shift.episodes:
                if episode.fault is None:
                    self._recent.append(episode)
                    self._faults_in_a_row = 0
                    continue
                self._faults_in_a_row += 1
                # Faults end episodes early, so many can come before the first good one ends.
                if self._faults_in_a_row > 20 + 4 * simulators:
                    failure = f"every episode is cut short. {episode.fault}"
            recent = self._recent
            self.report = replace(
                report,
                steps=report.steps + shift.steps,
                episodes=report.episodes + len(shift.episodes),
                faults=report.faults + len(faults),
                restarts=report.restarts + shift.spent,
                stepping_seconds=report.stepping_seconds + shift.stepping_seconds,
                waiting_seconds=report.waiting_seconds + shift.waiting_seconds,
                shaping_reward=fmean(each.shaping_reward for each in recent) if recent else None,
                env_reward=fmean(each.env_reward for each in recent) if recent else None,
                info={
                    name: fmean(each.info[name] for each in recent if name in each.info)
                    for name in dict.fromkeys(name for each in recent for name in each.info)
                },
                failure=failure,
            )
