"""The rules of Gymnasium's API, which are tried on the env itself and not on a flat copy."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from gymnasium.utils.env_checker import check_env

from footfall.core.spaces import Spaces
from footfall.services.check.results import Finding
from footfall.sims.factory import Env
from footfall.sims.named_code import in_one_line

# footfall scales actions and observations itself, and trains on the env with its wrappers.
_NO_MATTER = "infinity|symmetric and normalized|different from the unwrapped"


def gymnasium_findings(env: Env) -> Iterator[Finding]:
    """Warnings only: what would stop a run shows as a fault when the env is stepped."""
    failures = []
    env.action_space.seed(0)
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            check_env(env, skip_render_check=True, skip_close_check=True)
        except Exception as error:
            failures.append(in_one_line(error).removeprefix("AssertionError: "))
    # Its logger marks its own warnings; the rest are the simulator's.
    marked = (re.search(r"WARN: (.*?)(\x1b|$)", str(each.message), re.DOTALL) for each in caught)
    remarks = [" ".join(match[1].split()) for match in marked if match]
    for text in dict.fromkeys([*failures, *remarks]):
        if text in failures or not re.search(_NO_MATTER, text):
            yield Finding(
                "warning",
                "gymnasium",
                f"Gymnasium's checker says: {text}",
                "Follow gymnasium.Env's documentation, for wrappers and other libraries expect it.",
            )


def reused_buffers(env: Env, spaces: Spaces, seed: int) -> list[Finding]:
    reused: dict[str, None] = {}
    with suppress(Exception):  # a fault, which the survey reports
        env.action_space.seed(seed)
        observation, _ = env.reset(seed=seed)
        for _ in range(2):  # `reset` and `step` may each have a buffer of their own
            before = [(field, field.read(observation).copy()) for field in spaces.fields]
            following, _, terminated, truncated, _ = env.step(env.action_space.sample())
            for field, values in before:
                if not np.array_equal(field.read(observation), values, equal_nan=True):
                    reused[field.name] = None
            if terminated or truncated:
                break
            observation = following
    return [
        Finding(
            "warning",
            "reused-buffer",
            f"The next step overwrites {name}.",
            "Return a copy. footfall makes its own, but a wrapper that keeps observations, as "
            "FrameStackObservation does, would hold the same one many times.",
        )
        for name in reused
    ]
