"""What a backward run's zoo entries say about its stages."""

from collections.abc import Iterable

from footfall.core.scores import ZooEntry


def target_share(entry: ZooEntry) -> float | None:
    """Its return over its stage's target: unlike the return, this compares across starts."""
    if entry.start is None or entry.env_reward is None or entry.start.target <= 0:
        return None
    return entry.env_reward / entry.start.target


def first_to_pass(entries: Iterable[ZooEntry], stage: int) -> ZooEntry | None:
    """A stage that was skipped is passed by the first model to get through from an earlier step."""
    return next((each for each in entries if each.solved and each.solved.stage >= stage), None)
