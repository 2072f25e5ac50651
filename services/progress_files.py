"""A run's figures on disk: `status.json` now; `progress.jsonl` and TensorBoard over time."""

import json
import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil
from pydantic import ValidationError

from footfall.core.errors import InputError
from footfall.core.files import write_atomically
from footfall.core.machine import this_process
from footfall.core.reports import EvaluatorReport, Process, Status
from footfall.core.scores import ZooEntry
from footfall.core.timer import Timer
from footfall.core.wire import from_json, from_plain, to_json, to_plain

log = logging.getLogger(__name__)

STATUS_FILE = "status.json"
PROGRESS_FILE = "progress.jsonl"
STALE_SECONDS = 60.0  # for a run on another host, whose process cannot be looked at
THINNING = 250  # every evaluation of twice as many checkpoints is kept; 1,700 of 60,000
_INFO = "actors/info_mean/"


@dataclass(frozen=True, slots=True)
class Moment:
    """What is read back from a line of `progress.jsonl`."""

    running: bool
    steps: int
    updates: int
    seconds: float
    stage: int
    learner: Process
    latest: ZooEntry | None  # these two without their seeds
    best: ZooEntry | None  # and this without its tasks
    training_return: float | None = None  # the mean env reward of the actors' recent episodes
    evaluations: tuple[ZooEntry, ...] = ()  # others since the line before, also without seeds


class ProgressFiles:
    def __init__(self, run_dir: Path) -> None:
        self._run_dir = run_dir
        self._timer = Timer(2)
        self._board: Any = None
        self._failed = self._ended = False
        self._evaluations: deque[ZooEntry] = deque()
        self._next_id = 0

    def note(self, report: EvaluatorReport | None) -> None:
        """Keeps new evaluations for the next line. Which ones never depends on their scores."""
        for entry in (*report.earlier, report.latest) if report and report.latest else ():
            if (id := int(entry.id)) >= self._next_id:
                self._next_id = id + max(1, id // THINNING)
                self._evaluations.append(entry)

    def write(self, status: Status, scalars: dict[str, float] | None = None) -> None:
        """Without `scalars` only `status.json` is written."""
        try:
            write_atomically(self._run_dir / STATUS_FILE, to_json(status), durable=False)
            if scalars is None or not status.steps or self._ended:
                return
            if self._timer.due() or not status.running:
                self._ended = not status.running
                self._append(status, scalars)
        except OSError as error:  # the learner decides whether the run can go on
            if not self._failed:
                log.warning("cannot write the run's progress: %s", error)
            self._failed = True

    def close(self) -> None:
        if self._board:
            with suppress(OSError):
                self._board.close()

    def _append(self, status: Status, scalars: dict[str, float]) -> None:
        line = to_plain(status) | {"actors": len(status.actors)}
        line["training_return"] = scalars.get("actors/env_reward")
        line["training_info"] = {
            tag.removeprefix(_INFO): value
            for tag, value in scalars.items()
            if tag.startswith(_INFO)
        }
        noted = [self._evaluations.popleft() for _ in range(len(self._evaluations))]
        latest = status.latest and status.latest.id
        line["evaluations"] = [to_plain(entry) for entry in noted if entry.id != latest]
        for entry in _entries(line):
            del entry["seeds"]
            # With 50 tasks, these would be three quarters of the file.
            for task in entry["tasks"]:
                del task["success_rate_interval"]
        if line["best"]:
            del line["best"]["tasks"]
        text = json.dumps(line).encode() + b"\n"
        with (self._run_dir / PROGRESS_FILE).open("ab", buffering=0) as file:
            if (written := file.write(text)) < len(text):  # a full disk must leave no half line
                file.truncate(file.tell() - written)
        self._chart(status, scalars)
        self._timer.seconds = max(2, status.seconds / 200)  # a week's files stay at a few MB

    def _chart(self, status: Status, scalars: dict[str, float]) -> None:
        """Not by `SummaryWriter`: its thread dies on a full disk, and its callers then block."""
        from tensorboardX.event_file_writer import EventsWriter
        from tensorboardX.proto.event_pb2 import Event

        if self._board is None:
            (folder := self._run_dir / "tensorboard").mkdir(exist_ok=True)
            self._board = EventsWriter(str(folder / "events"))
        values = [{"tag": name, "simple_value": value} for name, value in scalars.items()]
        event = Event(wall_time=status.time, step=status.steps, summary={"value": values})
        self._board.write_event(event)
        self._board.flush()


def read_progress(run_dir: Path) -> Iterator[Moment]:
    """Oldest first, without the lines that a crash has torn or that are still being written."""
    with suppress(FileNotFoundError), (run_dir / PROGRESS_FILE).open("rb") as file:
        for text in file:
            try:
                line = json.loads(text)
                for entry in _entries(line):
                    entry["seeds"] = ()
                yield from_plain(Moment, line)
            except (ValueError, KeyError, TypeError):
                continue


def _entries(line: dict[str, Any]) -> Iterator[dict[str, Any]]:
    return filter(None, (line["latest"], line["best"], *line.get("evaluations", ())))


def read_status(run_dir: Path) -> Status:
    try:
        status = from_json(Status, (run_dir / STATUS_FILE).read_bytes())
    except (OSError, ValidationError) as error:
        raise InputError(f"{run_dir} has no status: it is no run, or has not yet begun") from error
    if status.running and not _alive(status):
        return stopped(status, "killed")
    return status


def mark_unfinished(run_dir: Path, activity: str) -> None:
    """For a run that has ended in order at a limit that was not its own."""
    status = replace(read_status(run_dir), activity=activity, finished=False)
    write_atomically(run_dir / STATUS_FILE, to_json(status))


def stopped(status: Status, activity: str) -> Status:
    return replace(
        status,
        running=False,
        activity=activity,
        steps_per_second=0.0,
        updates_per_second=0.0,
        seconds_left=None,
        actors=(),
        evaluator=None,
        address=None,
        metrics_url=None,
    )


def resuming(before: Status, now: Status) -> Status:
    """`now`, of a learner that has not loaded yet, with the figures that its run had `before`."""
    kept = ("steps", "updates", "seconds", "stage", "start", "replay_size", "latest", "best")
    return replace(now, **{name: getattr(before, name) for name in kept})


def _alive(status: Status) -> bool:
    if status.learner.host != this_process().host:
        return time.time() - status.time < STALE_SECONDS
    try:
        process = psutil.Process(status.learner.pid)
        is_the_same = process.create_time() < status.time + 2  # and no later one with its number
        return is_the_same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
