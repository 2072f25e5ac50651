"""A reference: a motion of T steps, with all that is needed to start at any of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.core.env_config import TrackingConfig
from footfall.core.rollout_file import read_rollout
from footfall.sims.factory import Env
from footfall.sims.tracking.body import Body, Pose, Values


@dataclass(frozen=True)
class Reference:
    poses: Sequence[Pose]  # [T + 1], which the tracking error is measured from
    states: Sequence[Any]  # [T + 1], the simulator's own
    observations: Sequence[Any]  # [T + 1], likewise
    actions: NDArray[Any] | None  # [T, *action]; a measured motion has none
    rewards: Values  # [T], which its actions earn; without any, the perfect reward

    def __len__(self) -> int:
        return len(self.rewards)


def load(config: TrackingConfig, env: Env, body: Body) -> Reference:
    episode = next(iter(read_rollout(Path(config.reference)).values()))
    first = config.start_step
    actions = episode.actions[first : config.steps and first + config.steps]
    observation, _ = env.reset(seed=episode.reset_seed)
    rows = [(body.pose(), body.save(), observation)]
    for action in episode.actions[: first + len(actions)]:
        observation = env.step(action)[0]
        rows.append((body.pose(), body.save(), observation))
    poses, states, observations = zip(*rows[first:], strict=True)
    return Reference(poses, states, observations, actions, np.ones(len(actions)))
