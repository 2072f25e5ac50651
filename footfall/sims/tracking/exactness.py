"""Finds out whether a simulator goes on from a restored state as if it had never stopped."""

from typing import Any

import gymnasium as gym
import numpy as np

from footfall.core.errors import InputError
from footfall.sims.tracking.body import Body
from footfall.sims.tracking.reference import Instant, Reference

PROBED_STEPS = 4


def require_exact(reference: Reference, body: Body, name: str) -> None:
    """Takes the first steps in order, and then each again, from the last, out of its own state."""
    count, space = min(PROBED_STEPS, len(reference)), body.env.action_space
    actions = reference.actions
    if actions is None:
        actions = np.zeros((count, *(space.shape or ())), space.dtype)
    body.restore(reference.states[0], reference.carried[0])
    instants, outcomes = [Instant.of(body, None)], []
    for action in actions[:count]:
        outcomes.append(_outcome(body, action))
        instants.append(Instant.of(body, None))
    run = Reference.of(instants)
    for step in reversed(range(count)):
        body.restore(run.states[step], run.carried[step])
        for part, again in _outcome(body, actions[step]).items():
            if again != outcomes[step][part]:
                raise InputError(
                    f"{name} cannot be restored exactly: step {step} gives another {part} when it "
                    "is taken again. Turn off its own noise, or give it save_state and "
                    "restore_state for what it keeps outside MuJoCo"
                )


def _outcome(body: Body, action: Any) -> dict[str, bytes]:
    observation, reward, *_ = body.step(action.copy())
    flat = gym.spaces.flatten(body.env.observation_space, observation)
    parts = {"state": body.save(), "observation": flat, "reward": reward}
    return {part: np.asarray(value).tobytes() for part, value in parts.items()}
