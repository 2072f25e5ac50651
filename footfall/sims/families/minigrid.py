"""MiniGrid and BabyAI, with an observation of zeros and ones."""

import re
from functools import lru_cache
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX, STATE_TO_IDX
from numpy.typing import NDArray

from footfall.sims.families.babyai_bot import Expert as Expert

# Saved models depend on the order of all of these.
KINDS = ("unseen", "wall", "floor", "door", "key", "ball", "box", "goal", "lava")
COLOURS = ("red", "green", "blue", "purple", "yellow", "grey")
CHANNELS = (*KINDS, *COLOURS, "closed", "locked")
WORDS = (
    *("go", "pick", "open", "put", "and", "then", "after", "next", "a"),
    *("door", "key", "ball", "box", "goal", "left", "right", "front", "behind"),
    *COLOURS,
)
PHRASES = 8  # BabyAI's longest mission has four clauses, each about two objects

_NEXT_PHRASE = re.compile(r" (?=(?:and|then|after|next|near) )")


def make(spec: EnvSpec, **arguments: Any) -> gym.Env[Any, Any]:
    return Symbolic(gym.make(spec, **arguments))


class Symbolic(gym.ObservationWrapper[Any, Any, Any]):
    """The view as [x, y, CHANNELS], the direction, and the mission as [PHRASES, WORDS]."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        size = env.get_wrapper_attr("agent_view_size")
        self.observation_space = gym.spaces.Dict(
            image=gym.spaces.MultiBinary((size, size, len(CHANNELS))),
            direction=gym.spaces.Discrete(4),
            mission=gym.spaces.MultiBinary((PHRASES, len(WORDS))),
        )
        self.last_action: int | None = None  # for the bot

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        self.last_action = int(action)
        observation, reward, terminated, truncated, info = super().step(self.last_action)
        # Lava and a wrong choice terminate too, with no reward.
        success = bool(terminated) and float(reward) > 0
        return observation, reward, terminated, truncated, info | {"success": success}

    def observation(self, observation: Any) -> dict[str, Any]:
        view = observation["image"]
        return {
            "image": _CELLS[view[..., 0], view[..., 1], view[..., 2]],
            "direction": observation["direction"],
            "mission": encode_mission(observation["mission"]).copy(),
        }


@lru_cache(maxsize=1024)
def encode_mission(mission: str) -> NDArray[np.int8]:
    """Which words each phrase has. One set for all would lose which object has which colour."""
    code = np.zeros((PHRASES, len(WORDS)), np.int8)
    for row, phrase in zip(code, _NEXT_PHRASE.split(mission), strict=False):
        words = re.findall(r"\w+", phrase)
        row[:] = [word in words for word in WORDS]
    return code


def _cells() -> NDArray[np.int8]:
    """The channels of each of MiniGrid's codes: [object, colour, state, CHANNELS]."""
    shape = (len(OBJECT_TO_IDX), len(COLOR_TO_IDX), len(STATE_TO_IDX), len(CHANNELS))
    cells = np.zeros(shape, np.int8)
    for kind in KINDS:
        of_kind = cells[OBJECT_TO_IDX[kind]]
        of_kind[..., CHANNELS.index(kind)] = 1
        if kind in ("floor", "door", "key", "ball", "box"):  # other colours mean nothing
            for colour in COLOURS:
                of_kind[COLOR_TO_IDX[colour], :, CHANNELS.index(colour)] = 1
    for state in "closed", "locked":
        cells[OBJECT_TO_IDX["door"], :, STATE_TO_IDX[state], CHANNELS.index(state)] = 1
    return cells


_CELLS = _cells()
