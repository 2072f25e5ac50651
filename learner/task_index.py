"""Where each task's steps lie in the replay, so that a batch can hold as many of each."""

import numpy as np
from numpy.typing import NDArray

Positions = NDArray[np.int64]  # counted over all steps that were ever added


class _Queue:
    """Rising positions in one array, which is copied only when it is full."""

    def __init__(self) -> None:
        self._array = np.empty(0, np.int64)
        self._start = self._stop = 0

    @property
    def positions(self) -> Positions:
        return self._array[self._start : self._stop]

    def before(self, end: int) -> Positions:
        return self.positions[: np.searchsorted(self.positions, end)]

    def extend(self, new: Positions, oldest: int) -> None:
        if self._stop + len(new) > len(self._array):
            kept = self.positions
            self._array = np.resize(kept, 2 * (len(kept) + len(new)))
            self._start, self._stop = 0, len(kept)
        self._array[self._stop : self._stop + len(new)] = new
        self._stop += len(new)
        self._start += int(np.searchsorted(self.positions, oldest))


class TaskIndex:
    def __init__(self, tasks: int) -> None:
        self._queues = [_Queue() for _ in range(tasks)]
        self._turn = 0

    def add(self, positions: Positions, tasks: NDArray[np.intp], oldest: int) -> None:
        """Also forgets the positions before `oldest`."""
        for task, queue in enumerate(self._queues):
            queue.extend(positions[tasks == task], oldest)

    def draw(self, ages: NDArray[np.float64], end: int) -> Positions:
        """The tasks with steps before `end` take turns. An age in [0, 1) is a share of those."""
        held = [positions for queue in self._queues if len(positions := queue.before(end))]
        drawn = np.empty(len(ages), np.int64)
        for index, positions in enumerate(held):
            turns = slice((index - self._turn) % len(held), None, len(held))
            drawn[turns] = positions[-1 - (ages[turns] * len(positions)).astype(np.intp)]
        self._turn += len(ages)
        return drawn
