"""Each step's latest observations, which may lie in an earlier chunk or round."""

from dataclasses import dataclass

import numpy as np

from footfall.core.records import Chunk
from footfall.core.spaces import Floats

SILENT_ROUNDS = 10  # after which an actor is taken for gone


@dataclass(frozen=True)
class _Tail:
    sequence: int  # of the chunk that goes on from it
    round: int
    windows: dict[int, Floats]  # the last of each episode in the chunk before that


class Windows:
    def __init__(self, length: int) -> None:
        self._length = length
        self._round = 0
        self._tails: dict[str, _Tail] = {}  # by life

    def of_round(self, chunks: list[Chunk]) -> Floats:
        """For each step the observations that end with its next one, [steps, length, observation].

        Before an episode's start, or a missing chunk, the earliest observation repeats.
        """
        self._round += 1
        oldest = self._round - SILENT_ROUNDS
        self._tails = {life: tail for life, tail in self._tails.items() if tail.round >= oldest}
        return np.concatenate([self._of_chunk(chunk) for chunk in chunks])

    def _of_chunk(self, chunk: Chunk) -> Floats:
        label, steps, length = chunk.label, chunk.transitions, self._length
        tail = self._tails.get(label.life)
        earlier = tail.windows if tail and tail.sequence == label.sequence else {}
        windows = np.empty((len(steps), length, steps.observation.shape[1]), np.float32)
        latest = {}
        for episode in set(steps.episode.tolist()):
            rows = np.flatnonzero(steps.episode == episode)
            before = earlier.get(episode, steps.observation[[rows[0]] * length])
            track = np.concatenate([before[1:], steps.next_observation[rows]])
            windows[rows] = track[np.arange(len(rows))[:, None] + np.arange(length)]
            latest[episode] = track[-length:].copy()
        self._tails[label.life] = _Tail(label.sequence + 1, self._round, latest)
        return windows
