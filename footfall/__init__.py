"""footfall: distributed actor-learner training for simulated bodies."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from footfall.core.errors import InputError, RunError, StopTraining
from footfall.core.imports import when_imported

if TYPE_CHECKING:
    from footfall.core.policy import Policy
    from footfall.core.scores import ZooEntry
    from footfall.services.callbacks import TrainingEpisode
    from footfall.services.check.run import check
    from footfall.services.evaluate import evaluate
    from footfall.services.export.write import export
    from footfall.services.identify import identify
    from footfall.services.learner_role import Result
    from footfall.services.report.write import report
    from footfall.services.rollout import rollout
    from footfall.services.tuning.sweep import sweep
    from footfall.sims.factory import Env
    from footfall.sims.given_tasks import multitask
    from footfall.sims.tracking.env import Tracking

__all__ = [
    "InputError",
    "RunError",
    "StopTraining",
    "check",
    "evaluate",
    "export",
    "identify",
    "load",
    "make",
    "multitask",
    "report",
    "rollout",
    "sweep",
    "track",
    "train",
]

_HOMES = {
    "check": "services.check.run",
    "evaluate": "services.evaluate",
    "export": "services.export.write",
    "identify": "services.identify",
    "multitask": "sims.given_tasks",
    "report": "services.report.write",
    "rollout": "services.rollout",
    "sweep": "services.tuning.sweep",
}


def __getattr__(name: str) -> Any:
    """These functions load when they are first named."""
    if name not in _HOMES:
        raise AttributeError(f"module 'footfall' has no attribute {name!r}")
    return getattr(importlib.import_module(f"footfall.{_HOMES[name]}"), name)


def _register_envs() -> None:
    from footfall.sims.registry import register

    register()


# Most commands, the hub and a host that only learns have no use for Gymnasium.
when_imported("gymnasium", _register_envs)


def train(
    config: str | os.PathLike[str] | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    progress: bool = True,
    on_episode: Callable[[TrainingEpisode], object] | None = None,
    on_evaluation: Callable[[ZooEntry], object] | None = None,
    **settings: Any,
) -> Result:
    """Train as `footfall train` does, from a preset or a YAML file and any other settings.

    A keyword is one of the command's options (`env`, `algo`, `actors`, `seed`, `run_dir`,
    `minutes`, `steps`, `until_return`, `one_process`) or a section of the config, as a dict. `set`
    takes dotted keys, like `--set`.

    `on_episode` gets each training episode, and `on_evaluation` each checkpoint's scores, on the
    caller's thread. Either may raise `StopTraining`. On any other exception the run saves, and
    `train` raises that exception.
    """
    from footfall.services.callbacks import Callbacks
    from footfall.services.launch import launch
    from footfall.services.settings.sources import Sources

    given = {key: value for key, value in settings.items() if value is not None}
    name = None if config is None else os.fspath(config)
    callbacks = Callbacks(on_episode, on_evaluation)
    return launch(Sources(name, (given, set or {})), progress=progress, callbacks=callbacks)


def load(path: str | os.PathLike[str]) -> Policy:
    """The policy in a model file. `act(observation)` gives an action in the env's own units."""
    from footfall.core.model_file import Model

    return Model.read(Path(path)).exact_policy()


def make(env_id: str, **kwargs: Any) -> Env:
    """A Gymnasium env, as footfall's actors would build it."""
    from footfall.core.env_config import EnvConfig
    from footfall.sims import factory

    return factory.make(EnvConfig(env_id), **kwargs)


def track(
    env_id: str,
    reference: str | os.PathLike[str] = "",
    *,
    kwargs: Mapping[str, Any] | None = None,
    render_mode: str | None = None,
    **settings: Any,
) -> Tracking:
    """A Gymnasium env that pays a simulator for following a motion, which is its `reference`.

    `kwargs` go to the simulator, and any other keyword is a setting of `env.tracking`.
    """
    from footfall.services.settings.sources import Sources
    from footfall.sims import factory

    tracking = {
        key: os.fspath(value) if isinstance(value, os.PathLike) else value
        for key, value in {"reference": reference, **settings}.items()
    }
    env = {"id": env_id, "kwargs": dict(kwargs or {}), "tracking": tracking}
    options = {"render_mode": render_mode} if render_mode else {}
    return cast("Tracking", factory.make(Sources(None, ({"env": env},)).config().env, **options))
