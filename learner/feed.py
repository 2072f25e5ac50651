"""What stands between chunks and an algorithm's updates: a replay, or a round."""

from collections.abc import Iterator
from typing import Protocol

from footfall.core.records import Chunk


class Feed(Protocol):
    """Holds transitions and paces both sides.

    It cannot deadlock: whenever `updates_owed` is 0, `room` is positive.
    """

    owed: float  # updates that stored transitions have earned, which a checkpoint keeps
    closed: bool  # the run or the stage has all its steps

    def __len__(self) -> int:
        """The transitions that it holds."""

    @property
    def capacity(self) -> int: ...

    @property
    def ratio(self) -> float:
        """Updates for each step."""

    @property
    def warming_up(self) -> bool: ...

    @property
    def updates_owed(self) -> int:
        """Updates that can be made now."""

    def room(self, simulators: int) -> int:
        """Steps that all actors together may take now."""

    def begin(self, updates: int) -> None:
        """Called once the run is restored, with the updates that it has made."""

    def add(self, chunk: Chunk, *, earns: bool) -> None:
        """A chunk `earns` no update if it is another run's, or was counted before a resume."""

    def clear(self) -> None: ...

    def updates(self, done: int, most: int) -> Iterator[None]:
        """Make up to `most` of the updates owed, after the run's `done`; yields after each."""
