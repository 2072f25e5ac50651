"""Teachers say what they would do in an env that someone else acts in."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, SupportsFloat

import gymnasium as gym
import numpy as np

from footfall.core.env_config import EXPERT
from footfall.core.errors import InputError
from footfall.sims.families import family_of
from footfall.sims.history import History, history_in
from footfall.sims.named_code import find_code

ADVICE = "advice"
OBSERVATION = "observation"  # the key beside it, for an env whose own is no dict


class Teacher(Protocol):
    def begin(self) -> None:
        """Call this after each reset of the env."""

    def advise(self, observation: Any) -> Any:
        """An action in the env's own units, for the observation that the env has just given."""


def teacher_for(name: str, env: gym.Env[Any, Any]) -> Teacher:
    """`name` is `expert`, `module:function` or the path of a model.

    Where the env's observation holds advice, only a model that was trained with advice sees it.
    """
    if name == EXPERT:
        return _expert(env)
    if history := history_in(env):
        return _in_history(name, env, history)
    return _teacher(name, env)


def _in_history(name: str, env: gym.Env[Any, Any], history: History) -> Teacher:
    """Only a model that was trained with the same history sees it."""
    try:
        return _InThePresent(_teacher(name, history.env))
    except InputError:
        if not teacher_file(name):
            raise
    return _teacher(name, env)


def _teacher(name: str, env: gym.Env[Any, Any]) -> Teacher:
    advised = _advised(env)
    if file := teacher_file(name):
        from footfall.core.model_file import Model, locate  # these two load torch, and this module
        from footfall.sims.task import spaces_of

        if not locate(file).is_file():
            raise InputError(
                f"the teacher {name} is no file: give `{EXPERT}`, a model or a module:function"
            )
        model = Model.read(file)
        if advised and not model.header.spaces.difference(spaces_of(env)):
            advised = None
        if difference := model.header.spaces.difference(spaces_of(advised.env if advised else env)):
            raise InputError(f"the teacher {name} does not fit the env: {difference}")
        function = model.exact_policy().act
    elif not callable(function := find_code(name)):
        raise InputError(f"the teacher {name} is no function")
    return _Function(name, function, env.action_space, advised)


def teacher_file(name: str) -> Path | None:
    """The model that a teacher's name means, unless it means the expert or a function."""
    module, _, function = name.partition(":")
    if name == EXPERT or all(map(str.isidentifier, [*module.split("."), function])):
        return None
    return Path(name).expanduser()


class Advised(gym.Wrapper[Any, Any, Any, Any]):
    """Adds the action that a teacher would take next to the observation, which becomes a dict."""

    def __init__(self, env: gym.Env[Any, Any], teacher: str) -> None:
        super().__init__(env)
        self._teacher = teacher_for(teacher, env)
        space = env.observation_space
        self._is_dict = isinstance(space, gym.spaces.Dict)
        parts = dict(space) if isinstance(space, gym.spaces.Dict) else {OBSERVATION: space}
        if ADVICE in parts:
            raise InputError(f"env.teacher needs the key {ADVICE!r}, which the observation has")
        self.observation_space = gym.spaces.Dict([*parts.items(), (ADVICE, env.action_space)])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._teacher.begin()
        return self._with_advice(observation), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self._with_advice(observation), reward, terminated, truncated, info

    def without_advice(self, observation: dict[str, Any]) -> Any:
        if not self._is_dict:
            return observation[OBSERVATION]
        return {key: part for key, part in observation.items() if key != ADVICE}

    def _with_advice(self, observation: Any) -> dict[str, Any]:
        parts = observation if self._is_dict else {OBSERVATION: observation}
        return {**parts, ADVICE: self._teacher.advise(observation)}


def _advised(env: gym.Env[Any, Any]) -> Advised | None:
    while isinstance(env, gym.Wrapper) and not isinstance(env, Advised):
        env = env.env
    return env if isinstance(env, Advised) else None


def _expert(env: gym.Env[Any, Any]) -> Teacher:
    env_id = env.unwrapped.spec.id if env.unwrapped.spec else str(env.unwrapped)
    return expert_of(env_id, "name a model file or a module:function as the teacher")(env)


def expert_of(env_id: str, remedy: str) -> Callable[[gym.Env[Any, Any]], Teacher]:
    family = family_of(env_id)
    if not (family and (expert := getattr(family.load(), "Expert", None))):
        raise InputError(f"{env_id} has no expert, as Meta-World and BabyAI do: {remedy}")
    kind: Callable[[gym.Env[Any, Any]], Teacher] = expert
    return kind


class _InThePresent:
    def __init__(self, teacher: Teacher) -> None:
        self._teacher = teacher

    def begin(self) -> None:
        self._teacher.begin()

    def advise(self, observation: Any) -> Any:
        return self._teacher.advise(observation[OBSERVATION])


class _Function:
    def __init__(
        self,
        name: str,
        function: Callable[[Any], Any],
        actions: gym.Space[Any],
        advised: Advised | None,
    ) -> None:
        self._name = name
        self._function = function
        self._actions = actions
        self._advised = advised

    def begin(self) -> None:
        pass

    def advise(self, observation: Any) -> Any:
        seen = self._advised.without_advice(observation) if self._advised else observation
        answer, space = self._function(seen), self._actions
        try:
            given = np.asarray(answer, float).reshape(space.shape or ())
        except (TypeError, ValueError):
            raise self._refusal(answer) from None
        if isinstance(space, gym.spaces.Box):
            action = np.asarray(given.clip(space.low, space.high), space.dtype)
            fits = bool(np.isfinite(action).all())
        else:
            action = np.nan_to_num(given).astype(space.dtype)
            fits = np.array_equal(action, given) and space.contains(action)
        if not fits:
            raise self._refusal(answer)
        return action[()] if isinstance(space, gym.spaces.Discrete) else action

    def _refusal(self, answer: Any) -> InputError:
        text = f"the teacher {self._name} gave {answer!r:.200}, and actions are {self._actions}"
        return InputError(" ".join(text.split()))
