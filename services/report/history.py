"""How a run went, from its progress file."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from footfall.core.scores import ZooEntry
from footfall.services.progress_files import Moment


@dataclass(frozen=True, slots=True)
class Stretch:
    """Training between two lines of the file. Its counts are those at its end."""

    steps: int
    seconds: float
    stage: int
    steps_per_second: float
    updates_per_second: float
    training_return: float | None


@dataclass
class History:
    stretches: list[Stretch] = field(default_factory=list)
    scored: dict[str, ZooEntry] = field(default_factory=dict)  # by id; the zoo forgets most
    sampled: set[str] = field(default_factory=set)  # those known whatever their scores were
    resumes: int = 0

    @classmethod
    def of(cls, moments: Iterable[Moment]) -> "History":
        history, before = cls(), None
        for now in moments:
            if best := now.best:
                known = history.scored.get(best.id, best)
                history.scored[best.id] = replace(best, tasks=known.tasks) if known.tasks else best
            for entry in filter(None, (*now.evaluations, now.latest)):
                history.scored[entry.id] = entry
                history.sampled.add(entry.id)
            if before and _resumed(before, now):
                history._go_back_to(now)
            elif before and now.seconds > before.seconds:  # the clock stops for the last scoring
                history.stretches.append(_stretch(before, now))
            before = now
        return history

    def _go_back_to(self, moment: Moment) -> None:
        """After a kill, the clock and the updates go on from the last checkpoint."""
        self.resumes += 1
        while self.stretches and self.stretches[-1].seconds > moment.seconds:
            self.stretches.pop()


def _resumed(before: Moment, now: Moment) -> bool:
    # A restarted container has the same host name and process id.
    went_back = now.seconds < before.seconds or now.updates < before.updates
    return now.learner != before.learner or not before.running or went_back


def _stretch(before: Moment, now: Moment) -> Stretch:
    seconds = now.seconds - before.seconds
    return Stretch(
        now.steps,
        now.seconds,
        now.stage,
        steps_per_second=(now.steps - before.steps) / seconds,
        updates_per_second=(now.updates - before.updates) / seconds,
        training_return=now.training_return,
    )
