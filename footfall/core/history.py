"""The last few steps of an episode, as `env.history` shows them to a policy."""

from typing import Any

import numpy as np

from footfall.core.spaces import Floats

HISTORY, OBSERVATION = "history", "observation"  # the keys of an observation that has a history


class Past:
    """Rows of an earlier observation's first `values`, then any action that followed it.

    The oldest comes first. Before an episode's start, its first observation repeats, and actions
    are 0.
    """

    def __init__(self, shape: tuple[int, ...], values: int, first: Floats) -> None:
        self._values = values
        self.rows = np.zeros(shape, np.float32)
        self.rows[:, :values] = first[:values]

    def add(self, observation: Floats, action: Any) -> None:
        """`rows` becomes a new array, so those that were handed out stay as they are."""
        rows, values = np.empty_like(self.rows), self._values
        rows[:-1], rows[-1, :values] = self.rows[1:], observation[:values]
        if values < rows.shape[1]:
            rows[-1, values:] = np.ravel(action)
        self.rows = rows
