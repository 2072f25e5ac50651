"""Holds the replay ratio from both sides."""

from dataclasses import dataclass
from math import ceil

SLACK_UPDATES = 512  # how far actors may run ahead, so that neither side waits on the hub
SLACK_STEPS_PER_SIMULATOR = 32
LEAST_HORIZON = 16  # steps of each simulator in a round of PPO, for advantages to look ahead


@dataclass
class Limiter:
    """Each step after the warm-up earns `ratio` updates.

    It cannot deadlock: whenever `updates` is 0, `room` is positive.
    """

    ratio: float
    warmup: int
    owed: float = 0.0  # updates earned and not yet made

    def earn(self, steps: int, replay_size: int) -> None:
        """Count `steps` that are about to enter a replay of `replay_size`."""
        self.owed += self.ratio * max(0, steps - max(0, self.warmup - replay_size))

    def updates(self, replay_size: int) -> int:
        """Updates that the learner may make now."""
        return int(self.owed) if replay_size >= self.warmup else 0

    def room(self, replay_size: int, simulators: int) -> int:
        """Steps that all actors together may take now."""
        slack = max(SLACK_UPDATES / self.ratio, SLACK_STEPS_PER_SIMULATOR * simulators)
        if replay_size < self.warmup:
            return self.warmup - replay_size
        return max(0, ceil(slack - self.owed / self.ratio))
