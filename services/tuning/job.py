"""One stretch of one trial, in a process of its own: `python -m ...job` reads a `Job` on stdin.

So a trial has its own signals and its own Ray, and a simulator's crash ends no other. When stdin
closes, because the sweep is stopping or has been killed, the trial saves and ends.
"""

import faulthandler
import os
import pickle
import sys
import threading
import time
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import Any

from footfall.core.errors import explain
from footfall.core.scores import RECORDS
from footfall.core.wire import to_plain
from footfall.evaluator.zoo import Zoo
from footfall.learner.checkpoints import Checkpoints
from footfall.learner.requests import Requests
from footfall.services.job import Job as Command
from footfall.services.lifetime import on_signals
from footfall.services.progress_files import mark_unfinished
from footfall.services.run_directory import RunDirectory
from footfall.services.settings.sources import Sources
from footfall.services.tuning.plan import Trial
from footfall.services.tuning.trial_record import Mark

SAVING_SECONDS = 15
SCORING_SECONDS = 600
LEAST_MINUTES = 1e-6  # a trial whose time is up still has its last model scored


@dataclass(frozen=True)
class Job:
    trial: Trial
    rung: int | None  # the steps at which it pauses
    directory: Path  # in which the sweep was started
    setup: bytes  # a pickled `WorkerSetup`, with what only the user's own program has registered

    def begin(self) -> None:
        record, path = self.trial.record(), self.trial.path
        with RunDirectory(path).locked():
            replace(record, state="unfinished", limit=self._steps(), error=None).write(path)

    def fail(self, error: str) -> None:
        replace(self.trial.record(), state="failed", error=error).write(self.trial.path)

    def train(self, requests: Requests) -> None:
        from footfall.services.launch import launch

        pickle.loads(self.setup).adopt()
        trial, directory = self.trial, RunDirectory(self.trial.path)
        try:
            sources = Sources(None, (trial.plain, self._changes()))
            result = launch(sources, job=Command(requests=requests))
        finally:  # a report, and `footfall train`, must see the trial's own end
            if run := directory.record():
                directory.write(replace(run, config=replace(run.config, stop=trial.config.stop)))
        if result.stopped_by == "stop" or requests.signals:
            return
        last = Zoo(trial.path).find(id="last")
        mark = Mark(last.steps, last.stage, {name: getattr(last, name) for name in RECORDS})
        record = replace(trial.record(), last=mark)
        if self.rung and result.steps >= self.rung:
            record = replace(record, rungs=record.rungs | {self.rung: mark})
        is_short = result.steps < (trial.config.stop.steps or inf)
        if is_paused := is_short and result.stopped_by == "steps" and self.rung in record.rungs:
            mark_unfinished(trial.path, "paused by its sweep")
        replace(record, state="unfinished" if is_paused else "finished").write(trial.path)
        self._score_for_reports()

    def _score_for_reports(self) -> None:
        """A paused trial may be stopped for good. A report plays what is not stored here."""
        from footfall.services.report.final_scores import store_final_scores

        path = self.trial.path
        try:
            allowed = RunDirectory(path).read_record().config.evaluation.final_seconds or 0
            # No watchdog is left, and a hung simulator may hold the GIL.
            faulthandler.dump_traceback_later(max(SCORING_SECONDS, 4 * allowed), exit=True)
            store_final_scores(path)
        except Exception as error:  # a user's simulator may raise anything
            print(f"no final scores: {explain(error)}", file=sys.stderr)
        finally:
            faulthandler.cancel_dump_traceback_later()

    def _steps(self) -> int | None:
        return min(filter(None, (self.rung, self.trial.config.stop.steps)), default=None)

    def _changes(self) -> dict[str, Any]:
        path, config = self.trial.path, self.trial.config
        stop = replace(config.stop, steps=self._steps())
        if stop.minutes and (newest := Checkpoints(path).newest_whole()):
            left = stop.minutes - newest.counters.seconds / 60
            stop = replace(stop, minutes=max(LEAST_MINUTES, left))
        changes = {"run_dir": path, "stop": to_plain(stop)}
        if config.wandb:
            changes["wandb.group"] = config.wandb.group or path.parent.name
            changes["wandb.job_type"] = config.wandb.job_type or self.trial.setting[:64] or None
        return changes


def _end_with_stdin(requests: Requests, lifeline: int) -> None:
    os.read(lifeline, 1)
    while requests.signals < 2:  # the second skips the last evaluation
        requests.signal()
    time.sleep(SAVING_SECONDS)
    os._exit(1)


def main() -> int:
    job: Job = pickle.load(sys.stdin.buffer)
    lifeline, requests = os.dup(0), Requests()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # a `breakpoint()` fails, and does not hang
    threading.Thread(target=_end_with_stdin, args=(requests, lifeline), daemon=True).start()
    try:
        with on_signals(requests.signal):  # before and after the run's own handlers
            job.train(requests)
    except Exception as error:
        print(explain(error), file=sys.stderr)
        if not requests.signals:
            job.fail(explain(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
