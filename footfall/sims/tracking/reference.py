"""A reference: a motion of T steps, with all that is needed to start at any of them."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from footfall.core.env_config import TrackingConfig
from footfall.core.errors import InputError
from footfall.sims.states import State
from footfall.sims.tracking.body import Body, Carried, Pose, Values

MOST_STEPS = 10_000


@dataclass(frozen=True)
class Instant:
    pose: Pose
    state: State
    carried: Carried
    observation: Any

    @classmethod
    def of(cls, body: Body, observation: Any) -> Self:
        return cls(body.pose(), body.save(), body.carried(), deepcopy(observation))


@dataclass(frozen=True)
class Reference:
    """All of a process's simulators share it, so nothing may write in it."""

    poses: Sequence[Pose]  # [T + 1], which the tracking error is measured from
    states: Sequence[State]  # [T + 1], the simulator's own
    carried: Sequence[Carried]  # [T + 1]
    observations: Sequence[Any]  # [T + 1], the simulator's own
    actions: NDArray[Any] | None  # [T, *action]; a measured motion has none
    rewards: Values  # [T], which its actions earn; without any, the perfect reward
    seed: int  # of the simulator's reset

    @classmethod
    def of(
        cls,
        instants: Sequence[Instant],
        actions: NDArray[Any] | None = None,
        rewards: Sequence[float] | None = None,
        seed: int = 0,
    ) -> Self:
        return cls(
            tuple(each.pose for each in instants),
            tuple(_frozen(each.state) for each in instants),
            _changing([each.carried for each in instants]),
            tuple(each.observation for each in instants),
            None if actions is None else _frozen(actions),
            _frozen(np.ones(len(instants) - 1) if rewards is None else rewards),
            seed,
        )

    def __len__(self) -> int:
        return len(self.rewards)


def span(config: TrackingConfig, steps: int, what: str) -> range:
    """The steps that the settings choose, of a motion that has so many."""
    first = config.start_step
    if steps < 1:
        raise InputError(f"{what} is shorter than one step")
    if first >= steps:
        raise InputError(f"env.tracking.start_step is {first}, and {what} has only {steps} steps")
    chosen = range(first, first + config.steps if config.steps else steps)
    if chosen.stop > steps:
        raise InputError(
            f"env.tracking.steps is {config.steps}, and {what} has only {steps - first} from "
            f"step {first} on"
        )
    if chosen.stop - first > MOST_STEPS:
        raise InputError(
            f"{what} has {chosen.stop - first:,} steps, and a reference {MOST_STEPS:,} at most: "
            "choose a part with env.tracking.start_step and env.tracking.steps"
        )
    return chosen


def ends_early(cause: str, step: int, first: int) -> InputError:
    """For a motion that cannot go on from `step`, where the reference begins at `first`."""
    cure = f": env.tracking.steps={step - first} ends it before" if step > first else ""
    return InputError(f"at step {step}, {cause}{cure}")


def _changing(rows: Sequence[Carried]) -> tuple[Carried, ...]:
    """What never changes is a setting, which may differ by simulator: a picture's size."""
    keys = {
        key
        for row in rows
        for key, value in row.items()
        if key not in rows[0] or np.asarray(value).tobytes() != np.asarray(rows[0][key]).tobytes()
    }
    return tuple({key: value for key, value in row.items() if key in keys} for row in rows)


def _frozen(values: Any) -> NDArray[Any]:
    array = np.array(values)
    array.flags.writeable = False
    return array
