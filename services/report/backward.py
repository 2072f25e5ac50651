"""The way of a backward run through its stages, from the evaluations that are still known."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from footfall.core.reports import Status
from footfall.core.scores import Start, ZooEntry


@dataclass(frozen=True)
class Visit:
    """A stage that was trained in. It lasts from the checkpoint that passed the one before it."""

    start: Start
    model: ZooEntry | None  # that passed it, or else its best
    passed: bool
    steps: tuple[int, int]  # the run's, at its beginning and its end
    seconds: tuple[float, float]  # likewise
    skipped: int  # stages between the one before and this

    @property
    def steps_spent(self) -> int:
        return self.steps[1] - self.steps[0]


def visits_of(scored: Sequence[ZooEntry], status: Status | None) -> list[Visit]:
    """`scored` is in the order of training. Any other kind of run has no visits."""
    by_start: dict[Start, list[ZooEntry]] = {}
    for entry in scored:
        if entry.start:
            by_start.setdefault(entry.start, []).append(entry)
    if status and status.start:
        by_start.setdefault(status.start, [])
    starts = sorted(by_start, key=lambda start: start.stage)
    visits: list[Visit] = []
    stage, steps, seconds = -1, 0, 0.0
    for start in starts:
        own, is_latest = by_start[start], start is starts[-1]
        winner = next((each for each in own if each.solved), None)
        known = [status] if status and (is_latest or not own) else own
        end = winner or known[-1]
        # After a kill the counts go on from a checkpoint, which may be an earlier one.
        spans = (steps, max(steps, end.steps)), (seconds, max(seconds, end.seconds))
        model = winner or max(own, key=_merit, default=None)
        skipped = max(0, start.stage - stage - 1)
        visits.append(Visit(start, model, bool(winner) or not is_latest, *spans, skipped))
        stage, steps, seconds = start.stage, spans[0][1], spans[1][1]
    return visits


def _merit(entry: ZooEntry) -> tuple[bool, float]:
    return entry.complete, -inf if entry.env_reward is None else entry.env_reward
