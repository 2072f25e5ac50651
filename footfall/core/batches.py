"""What goes into a batched rollout, and what comes of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from footfall.core.errors import InputError

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Batch:
    """B open-loop rollouts of T steps."""

    parameters: Values  # [B, parameters], in their own units
    states: Values  # [B, size], as `sims.states.save` gives them
    actions: NDArray[Any]  # [B, T, actuators], in the env's own units
    past_termination: bool = False

    @classmethod
    def of(
        cls, parameters: ArrayLike, states: ArrayLike, actions: ArrayLike, past_termination: bool
    ) -> tuple["Batch", tuple[int, ...]]:
        """The batch, and the shape to which the arrays' leading axes broadcast."""
        arrays = np.asarray(parameters, float), np.asarray(states, float), np.asarray(actions)
        parts = [(array, array.ndim - axes) for array, axes in zip(arrays, (1, 1, 2), strict=True)]
        try:
            shape = np.broadcast_shapes(*(array.shape[:leading] for array, leading in parts))
        except ValueError:
            shape = (0,)
        count = int(np.prod(shape))
        if not count or min(leading for _, leading in parts) < 0 or not arrays[2].size:
            raise InputError(
                "a batch takes parameters [..., P], states [..., S] and actions [..., T, A] whose "
                f"leading axes broadcast, not {', '.join(str(list(a.shape)) for a in arrays)}"
            )
        rows = [
            np.broadcast_to(array, shape + array.shape[at:]).reshape(count, *array.shape[at:])
            for array, at in parts
        ]
        return cls(rows[0], rows[1], rows[2], past_termination), shape

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, rows: slice) -> "Batch":
        arrays = self.parameters[rows], self.states[rows], self.actions[rows]
        return Batch(*arrays, self.past_termination)


@dataclass(frozen=True)
class Prediction:
    """What follows each step. Where `valid` is false, every other array is 0.

    The last three are given where the env's rules can be read from positions and velocities.
    """

    valid: NDArray[np.bool_]  # [..., T]: false from an instability on, and after a termination
    unstable: NDArray[np.bool_]  # [...]: a step that counts is lost to an instability or a fault
    positions: Values  # [..., T, nq]
    velocities: Values  # [..., T, nv]
    observations: Values | None = None  # [..., T, size], without noise or the parameters
    rewards: Values | None = None  # [..., T]
    terminated: NDArray[np.bool_] | None = None  # [..., T]
    faults: tuple[str, ...] = ()  # why workers gave no result for some rows

    @classmethod
    def joined(cls, parts: Sequence["Prediction"]) -> "Prediction":
        whole = parts[0]._with(lambda name: np.concatenate([vars(part)[name] for part in parts]))
        return replace(whole, faults=tuple(fault for part in parts for fault in part.faults))

    def shaped(self, shape: tuple[int, ...]) -> "Prediction":
        """With these leading axes in place of the first."""
        return self._with(lambda name: (own := vars(self)[name]).reshape(shape + own.shape[1:]))

    def lost(self, rows: int, fault: str) -> "Prediction":
        """As many rows of this form, of which no step is known."""
        blank = self._with(lambda name: np.zeros_like(vars(self)[name][:1]).repeat(rows, axis=0))
        return replace(blank, unstable=~blank.unstable, faults=(fault,))

    def _with(self, array: Callable[[str], Any]) -> "Prediction":
        names = [f.name for f in fields(self) if isinstance(vars(self)[f.name], np.ndarray)]
        return replace(self, **{name: array(name) for name in names})
