"""Atari, preprocessed as in Machado et al. (2018): four grey frames of 84 × 84, channels first."""

from typing import Any

import ale_py
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

FRAME_SKIP = 4
FRAMES_SEEN = 4
CONSOLE_FPS = 60

ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)  # else each env prints a banner


def make(
    spec: EnvSpec,
    *,
    frameskip: int = FRAME_SKIP,
    noop_max: int = 30,
    screen_size: int = 84,
    terminal_on_life_loss: bool = False,
    **arguments: Any,
) -> gym.Env[Any, Any]:
    if arguments.get("obs_type") == "ram":
        env = gym.make(spec, frameskip=frameskip, **arguments)
    else:
        env = gym.make(spec, frameskip=1, **{"obs_type": "grayscale", **arguments})
        # Some games have no action that does nothing.
        can_wait = env.get_wrapper_attr("get_action_meanings")()[0] == "NOOP"
        noop_max = noop_max if can_wait and not arguments.get("continuous") else 0
        env = gym.wrappers.AtariPreprocessing(
            env, noop_max, frameskip, screen_size, terminal_on_life_loss
        )
        env = gym.wrappers.FrameStackObservation(env, FRAMES_SEEN)
    env.metadata = env.metadata | {"render_fps": CONSOLE_FPS / frameskip}
    return env
