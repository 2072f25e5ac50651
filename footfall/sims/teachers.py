"""Teachers say what they would do in an env that someone else acts in."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import gymnasium as gym

from footfall.core.errors import InputError
from footfall.sims.families import family_of
from footfall.sims.named_code import find_code

EXPERT = "expert"


class Teacher(Protocol):
    def begin(self) -> None:
        """Call this after each reset of the env."""

    def advise(self, observation: Any) -> Any:
        """An action in the env's own units, for the observation that the env has just given."""


def teacher_for(name: str, env: gym.Env[Any, Any]) -> Teacher:
    """`name` is `expert`, `module:function` or the path of a model."""
    if name == EXPERT:
        env_id = env.unwrapped.spec.id if env.unwrapped.spec else str(env.unwrapped)
        family = family_of(env_id)
        if not (family and (expert := getattr(family.load(), "Expert", None))):
            raise InputError(
                f"{env_id} has no expert, as Meta-World and BabyAI do: "
                "name a model file or a module:function as the teacher"
            )
        teacher: Teacher = expert(env)
        return teacher
    if ":" in name and not Path(name).exists():
        return _Stateless(find_code(name))
    from footfall.core.model_file import Model

    return _Stateless(Model.read(Path(name)).exact_policy().act)


class _Stateless:
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def begin(self) -> None:
        pass

    def advise(self, observation: Any) -> Any:
        return self._function(observation)
