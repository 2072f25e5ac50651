"""The settings that describe a simulator."""

from dataclasses import dataclass, field, replace
from typing import Any

from footfall.core.setting import Section, setting

DEFAULT_TIME_LIMIT = 1000
EXPERT = "expert"  # the teacher that a family of simulators has of its own


@dataclass(frozen=True)
class WrapperConfig(Section):
    name: str = field(
        metadata={"description": "A class of `gymnasium.wrappers`, or `module:Name`."}
    )
    kwargs: dict[str, Any] = setting({}, "Its arguments.")


@dataclass(frozen=True)
class EnvConfig(Section):
    id: str = setting("", "A Gymnasium id, or `module:Id` to import a module that registers it.")
    kwargs: dict[str, Any] = setting({}, "Arguments for the env.")
    observation_keys: tuple[str, ...] = setting(
        (), "The keys of a dict observation to keep, before any wrappers. Empty: all."
    )
    wrappers: tuple[WrapperConfig, ...] = setting((), "Wrappers, innermost first.")
    teacher: str | None = setting(
        None,
        f"A teacher whose next action joins the observation as `advice`: `{EXPERT}` "
        "(Meta-World, BabyAI), a model file, or `module:function` called with the observation.",
    )
    time_limit: int | None = setting(
        None, f"Steps in an episode. Unset: the env's own limit, else {DEFAULT_TIME_LIMIT}.", ge=1
    )
    shaping: str | None = setting(
        None,
        "`module:function` that gives the reward to train on, called with "
        "`(observation, action, reward, terminated, info)` after each step.",
    )
    termination_is_fall: bool = setting(False, "Count every termination as a fall.")


@dataclass(frozen=True)
class EnvChanges(Section):
    kwargs: dict[str, Any] = setting({}, "Arguments that are added to the env's, or replace them.")
    wrappers: tuple[WrapperConfig, ...] | None = setting(None, "Replaces the env's wrappers.")
    time_limit: int | None = setting(None, "Replaces the env's time limit.", ge=1)

    def apply(self, env: EnvConfig) -> EnvConfig:
        return replace(
            env,
            kwargs=env.kwargs | self.kwargs,
            wrappers=env.wrappers if self.wrappers is None else self.wrappers,
            time_limit=self.time_limit or env.time_limit,
        )
