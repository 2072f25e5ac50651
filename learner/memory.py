"""Whether the learner's transitions will fit in memory, once it holds all that it may."""

from contextlib import suppress
from dataclasses import dataclass

import psutil

from footfall.core import machine
from footfall.core.config import Config
from footfall.core.errors import InputError
from footfall.core.recipe import known
from footfall.core.spaces import Spaces
from footfall.learner.defaults import ACTOR_BYTES


@dataclass(frozen=True)
class Footprint:
    what: str
    size: int  # in bytes
    remedy: str

    @classmethod
    def of_replay(cls, capacity: int, spaces: Spaces) -> "Footprint":
        remedy = "use --algo ppo, which keeps none, or " if spaces.images else ""
        return cls(
            f"a replay of {capacity:,} transitions",
            4 * capacity * sum(spaces.transition_columns),
            f"{remedy}lower learner.replay_capacity",
        )

    def check(self, available: int, where: str) -> None:
        if self.size > available:
            raise InputError(
                f"{self.what} needs {self.size / 2**30:,.1f} GiB, and {where} has "
                f"{available / 2**30:,.1f} GiB: {self.remedy}"
            )


def footprint(config: Config, spaces: Spaces) -> Footprint:
    if not config.algorithm.on_policy:
        return Footprint.of_replay(config.learner.replay_capacity, spaces)
    steps = known(config.algorithm.fitted(spaces).round_steps)
    # Two observations a step, in chunks and again once joined; and copies of a minibatch's floats.
    batch_bytes = 4 * min(steps, config.algorithm.batch_size) * spaces.observation_size
    # A task embedding's windows, raw and standardised.
    windows = 2 * config.algorithm.embedding.window if config.algorithm.embeds_tasks else 0
    return Footprint(
        f"a round of {steps:,} steps",
        (4 + windows) * steps * spaces.packed_bytes + 3 * batch_bytes,
        "lower algorithm.round_steps or batch_size",
    )


def check_room(needed: Footprint, workers: int = 0) -> None:
    """A replay takes its memory only as it fills. `workers` are yet to start on this machine."""
    own, held = psutil.Process(), 0
    for process in own, *own.children(recursive=True):
        with suppress(psutil.Error):
            held += machine.held_bytes(process)
    limit = machine.memory_bytes()  # in a container, the kernel's own figures are the host's
    free = min(psutil.virtual_memory().available, max(limit - held, limit // 4))
    kept = min(free // 2, free // 10 + (1 + workers) * ACTOR_BYTES)
    needed.check(free - kept, "this machine's spare memory")
