"""The families of simulators that footfall knows by their ids. Each is an extra and a module here.

Importing a family's module registers its envs. The module gives `make(spec, **arguments)`, an env
with no time limit of Gymnasium's, and `Expert` if it has a teacher of its own.
"""

import importlib
import re
import sys
import warnings
from dataclasses import dataclass
from importlib.util import find_spec
from types import ModuleType

from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.sims.named_code import in_one_line
from footfall.sims.registry import UNREACHED_STEP_LIMIT


@dataclass(frozen=True)
class Family:
    name: str
    extra: str
    packages: tuple[str, ...]  # that the extra installs
    ids: str  # a pattern for their start
    example: str
    time_limit: int | None = None  # for ids that are registered without one
    seeded_tasks: str | None = None  # a pattern for the ids in which a seed picks the goal
    installer: str = "pip install"
    has_suites: bool = False  # its module gives `SUITES`: the sets of tasks that have an id

    @property
    def is_installed(self) -> bool:
        return all(map(find_spec, self.packages))

    @property
    def how_to_install(self) -> str:
        return f"{self.installer} 'footfall[{self.extra}]'"

    def load(self) -> ModuleType:
        if not self.is_installed:
            raise InputError(f"{self.name} is not installed: {self.how_to_install}")
        if (name := f"{__name__}.{self.extra.replace('-', '_')}") in sys.modules:
            return importlib.import_module(name)
        try:
            with warnings.catch_warnings(action="ignore"):  # a worker has one id registered already
                return importlib.import_module(name)
        except Exception as error:  # a bad OpenGL setting raises other kinds
            cure = f": {self.how_to_install}" if isinstance(error, ImportError) else ""
            raise InputError(f"cannot import {self.name} ({in_one_line(error)}){cure}") from error


FAMILIES = (
    Family(
        "dm_control",
        "dm-control",
        ("dm_control", "shimmy"),
        "dm_control/",
        "dm_control/walker-walk-v0",
        1000,
        seeded_tasks="reacher|finger-turn|fish-swim|swimmer|manipulator|stacker|fetch|_features",
        installer="echo labmaze | uv pip install --excludes -",  # see pyproject.toml
    ),
    Family(
        "Meta-World",
        "metaworld",
        ("metaworld",),
        "Meta-World/",
        "Meta-World/reach-v3",
        500,
        has_suites=True,
        seeded_tasks="",
    ),
    Family(
        "MyoSuite",
        "myosuite",
        ("myosuite",),
        "myo[A-Z]|motorFinger",
        "myoLegWalk-v0",
        seeded_tasks="Random",
    ),
    Family(
        "MiniGrid",
        "minigrid",
        ("minigrid",),
        "MiniGrid-|BabyAI-",
        "BabyAI-GoToRedBall-v0",
        UNREACHED_STEP_LIMIT,  # each level has its own
        seeded_tasks="",
    ),
    Family(
        "Atari",
        "atari",
        ("ale_py", "cv2"),
        r"ALE/|\w+NoFrameskip-v",
        "ALE/Pong-v5",
        UNREACHED_STEP_LIMIT,  # the emulator stops at 108,000 frames
    ),
)


def family_of(env_id: str) -> Family | None:
    name = env_id.rpartition(":")[2]
    return next((each for each in FAMILIES if re.match(each.ids, name)), None)


def seed_is_task(config: EnvConfig) -> bool:
    """Whether the seed of a reset picks the goal or the level."""
    family = family_of(config.id)
    pattern = family.seeded_tasks if family else None
    return pattern is not None and bool(re.search(pattern, config.id))
