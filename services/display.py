"""Progress on stderr: a live table on a terminal, plain lines elsewhere."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from footfall.core.reports import Status
from footfall.core.scores import Scores, Start, ZooEntry
from footfall.core.timer import Timer

LINE_SECONDS = 5.0


class _Handler(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        try:
            self._console.out(prefix + self.format(record), highlight=False)
        except (OSError, SystemExit):  # rich exits on a broken pipe; the run must still save
            self._console.quiet = True


@contextmanager
def display(*, enabled: bool = True, lines: bool = False) -> Iterator[Callable[[Status], None]]:
    """Shows footfall's log, and each status that is passed to the function it yields.

    `lines` leaves a terminal fit for a debugger's prompt.
    """
    if not enabled:
        yield lambda status: None
        return
    console, log, timer = Console(stderr=True), logging.getLogger("footfall"), Timer(LINE_SECONDS)
    live = Live(console=console, auto_refresh=False, redirect_stdout=False)

    def show(status: Status) -> None:
        if console.is_terminal and not lines:
            live.start()
            live.update(table(status), refresh=True)
        elif status.running and timer.due():
            log.info(" | ".join(f"{name} {value}".strip() for name, value in _rows(status)))

    with ExitStack() as stack:
        log.addHandler(handler := _Handler(console))
        stack.callback(log.removeHandler, handler)
        stack.callback(log.setLevel, log.level)
        stack.callback(setattr, log, "propagate", log.propagate)
        stack.callback(live.stop)
        log.setLevel(logging.INFO)
        log.propagate = False
        yield show


def table(status: Status) -> Table:
    grid = Table.grid(padding=(0, 2))
    for name, value in _rows(status):
        grid.add_row(Text(name or "state", style="bold"), Text(value))
    return grid


def scores_in_words(scores: Scores) -> str:
    if scores.env_reward is None and scores.held_out_env_reward is not None:
        return f"no score ({scores.episodes} episodes ended, and only held-out ones are whole)"
    if scores.env_reward is None:
        return f"no score ({scores.episodes} episodes ended, {scores.faults} of them by a fault)"
    digits = _digits(scores.env_reward)
    words = [f"return {scores.env_reward:,.{digits}f}"]
    if scores.shaping_reward != scores.env_reward:
        words.append(f"shaping {scores.shaping_reward:,.{digits}f}")
    rates = {"falls": scores.fall_rate, "success": scores.success_rate}
    rates["held-out success"] = scores.held_out_success_rate
    words += [f"{name} {rate:.0%}" for name, rate in rates.items() if rate is not None]
    if scores.coverage:
        words.append(scores.coverage)
    if scores.faults:
        words.append(f"{scores.faults} faults")
    return ", ".join(words)


def entry_in_words(entry: ZooEntry) -> str:
    start = f", from {start_in_words(entry.start)}" if entry.start else ""
    return f"{scores_in_words(entry)} (model {entry.id}{start})"


def start_in_words(start: Start) -> str:
    target = f"{start.target:,.{_digits(start.target)}f}"
    return f"reset step {start.reset_step:,} of {start.reference_steps:,}, target {target}"


def _digits(value: float) -> int:
    return 2 if abs(value) < 10 else 1  # MiniGrid's returns are all below 1


def _rows(status: Status) -> Iterator[tuple[str, str]]:
    yield "", status.activity
    left = "" if status.seconds_left is None else f", {_clock(status.seconds_left)} left"
    yield "time", _clock(status.seconds) + left
    if status.start:
        yield "stage", f"{status.stage}, {start_in_words(status.start)}"
    elif status.stage:
        yield "stage", str(status.stage)
    yield "steps", f"{status.steps:,} ({status.steps_per_second:,.0f}/s)"
    yield "updates", f"{status.updates:,} ({status.updates_per_second:,.0f}/s)"
    troubles = {
        "cannot be placed": status.unplaced_actors,
        "faults": status.faults,
        "restarts": status.restarts,
    }
    words = [f"{count} {name}" for name, count in troubles.items() if count]
    yield "actors", ", ".join([str(len(status.actors)), *words])
    for name, entry in (("latest", status.latest), ("best", status.best)):
        if entry:
            yield name, entry_in_words(entry)


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
