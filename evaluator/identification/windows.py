"""Short stretches of measured motion, and how far a simulation of them is off."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.evaluator.identification.cem import Array

LOST = 1e3  # the error in each value of a simulation that has gone unstable
MOST_BATCH_STEPS = 2**18  # in one call of the simulator, which bounds memory

# Scaled parameters [N, P], MuJoCo's start states [N, S] and actions [N, T, A] give positions and
# velocities after each step, [N, T, D]; NaN once unstable.
Predict = Callable[[Array, Array, Array], Array]


@dataclass(frozen=True)
class Track:
    """What a robot's log would hold of T steps. It does not know the true state."""

    states: Array  # [T + 1, S]: MuJoCo's, with the best guess of positions and velocities
    measured: Array  # [T + 1, D]: positions, then velocities; NaN where not measured
    actions: Array  # [T, A], in the env's own units

    def __len__(self) -> int:
        return len(self.actions)

    def cut(self, start: int, steps: int) -> "Track":
        rows = slice(start, start + steps + 1)
        return Track(self.states[rows], self.measured[rows], self.actions[start : start + steps])

    @classmethod
    def sensed(cls, states: Array, actions: NDArray[Any], noise: Array) -> "Track":
        """From the true states, with `noise` [T + 1, D] in the starts of windows too."""
        states = states.copy()
        measured = states[:, motion(noise.shape[1])]
        measured += noise
        return cls(states, measured, np.asarray(actions, np.float64).reshape(len(actions), -1))


def motion(size: int) -> slice:
    """Where MuJoCo's state has positions and velocities: after the time."""
    return slice(1, 1 + size)


class Windows:
    """W tracks side by side. The short ones are padded with steps that are masked."""

    def __init__(self, tracks: Sequence[Track], predict: Predict) -> None:
        steps = max(map(len, tracks))

        def padded(rows: Array, track: Track, value: float) -> Array:
            return np.pad(rows, ((0, steps - len(track)), (0, 0)), constant_values=value)

        self._predict = predict
        self._actions = np.stack([padded(each.actions, each, 0) for each in tracks])
        self._states = np.stack([each.states[0] for each in tracks])
        self.measured = np.stack([padded(each.measured, each, np.nan) for each in tracks])
        self.mask = ~np.isnan(self.measured)  # [W, T + 1, D]
        self._motion = motion(self.measured.shape[2])
        self.starts: Array = self._states[:, self._motion]  # [W, D]

    def smoothed_starts(self) -> Array:
        """Starts whose positions are means over the window, carried back by the velocities.

        A foot that noise has put into the floor would jump out, far from what was measured.
        """
        starts: Array = self.starts.copy()
        if starts.shape[1] % 2:  # a quaternion's velocity is of another size
            return starts
        positions, velocities = np.split(self.measured, 2, axis=2)
        paths = np.cumsum(velocities[:, 1:] + velocities[:, :-1], axis=1)
        moves = positions[:, 1:] - positions[:, :1]
        known = ~np.isnan(paths + moves)
        paths, moves = np.where(known, paths, 0), np.where(known, moves, 0)
        half_step = float((paths * moves).sum()) / (float((paths**2).sum()) + 1e-12)
        starts[:, : paths.shape[2]] += (moves - half_step * paths).sum(1) / (known.sum(1) + 1)
        return starts

    def errors(self, parameters: Array, starts: Array | None = None) -> Array:
        """Simulated less measured, [N, W, T + 1, D], for [N, P] and [N, W, D]. 0 where masked."""
        count, (width, steps, _) = len(parameters), self._actions.shape
        states = np.tile(self._states, (count, 1, 1))
        if starts is not None:
            states[..., self._motion] = starts
        after = self._predict(
            parameters.repeat(width, 0),
            states.reshape(count * width, -1),
            np.tile(self._actions, (count, 1, 1)),
        ).reshape(count, width, steps, -1)
        simulated = np.concatenate([states[:, :, None, self._motion], after], 2)
        errors = np.nan_to_num(simulated - self.measured, nan=LOST).clip(-LOST, LOST)
        masked: Array = np.where(self.mask, errors, 0)
        return masked

    def error(self, parameters: Array) -> Array:
        """For each of [N, P]: the root mean square over all that was measured after the starts."""
        squares = self.errors(parameters)[:, :, 1:] ** 2
        errors: Array = np.sqrt(squares.sum((1, 2, 3)) / max(1, int(self.mask[:, 1:].sum())))
        return errors

    def cost(self, parameters: Array) -> Array:
        """CEM's, for each of [N, P]: the mean logarithm of the windows' squared errors.

        A window in which a contact comes a step early then does not drown the others.
        """
        most = max(1, MOST_BATCH_STEPS // self._actions[..., 0].size)
        parts = np.split(parameters, range(most, len(parameters), most))
        squares = np.concatenate([(self.errors(part) ** 2).sum((2, 3)) for part in parts])
        costs: Array = np.log(squares + 1e-12).mean(1)
        return costs
