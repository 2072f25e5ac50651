"""Scores model files on the same workers as a run's evaluator."""

import json
import logging
import shlex
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from footfall.core import machine
from footfall.core.config import Config
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.model_file import Model
from footfall.core.scores import Episode, Scores
from footfall.core.wire import to_plain
from footfall.evaluator.scoring import score
from footfall.services.ray_start import head_start, ray_session
from footfall.services.settings.sources import Sources

log = logging.getLogger(__name__)

FRESH_SEED = 0  # far from those by which a zoo chooses its models
MAX_WORKERS = 16


def evaluate(paths: Sequence[Path], sources: Sources) -> list[tuple[Scores, list[Episode]]]:
    plans = [_plan(path, sources) for path in paths]
    config = plans[0][1]
    settings = config.evaluation
    seeds = range(settings.seed, settings.seed + settings.episodes)
    size = min(settings.workers or min(machine.cores(), MAX_WORKERS), settings.episodes)
    results = []
    with ExitStack() as stack:
        node = stack.enter_context(head_start(config.ray))
        for path, (model, each) in zip(paths, plans, strict=True):
            _check_env(path, model, each)
        cpus = stack.enter_context(ray_session(config.ray, starting=node))
        from footfall.actors.pool import Pool
        from footfall.services.roles import worker_setup

        pool = stack.enter_context(closing(Pool(worker_setup(config, cpus), size)))
        for model, _ in plans:  # torch loads here while it does in the workers
            model.policy()  # refuses one whose tensors do not fit
        for path, (model, each) in zip(paths, plans, strict=True):
            episodes = pool.run(model.encode(), each.evaluation_envs[0], seeds, lambda: False)
            if fault := next((episode.fault for episode in episodes if episode.fault), None):
                log.warning("an episode of %s was cut short: %s", path, fault)
            results.append((score(episodes), episodes))
    return results


def _plan(path: Path, sources: Sources) -> tuple[Model, Config]:
    model = Model.read(path)
    _require_consent(path, model.header.env, sources.plain().get("env", {}))
    config = sources.config({"env": to_plain(model.header.env), "evaluation": {"seed": FRESH_SEED}})
    return model, replace(config, curriculum=())


def _check_env(path: Path, model: Model, config: Config) -> None:
    from footfall.sims.task import describe

    if difference := model.header.spaces.difference(describe(config.evaluation_envs).spaces):
        raise InputError(f"{path} does not fit {config.env.id}: {difference}")


def _require_consent(path: Path, env: EnvConfig, given: dict[str, object]) -> None:
    """Code that a model file names is imported only if the user names it too."""
    options = {}
    if ":" in env.id:
        options["id"] = f"--env {shlex.quote(env.id)}"
    if any(":" in wrapper.name for wrapper in env.wrappers):
        wrappers = json.dumps(to_plain(env)["wrappers"])
        options["wrappers"] = f"--set {shlex.quote(f'env.wrappers={wrappers}')}"
    if env.shaping:
        options["shaping"] = f"--set {shlex.quote(f'env.shaping={env.shaping}')}"
    # Only a whole list counts: a key such as `env.wrappers.0.kwargs` names no code.
    missing = [text for key, text in options.items() if isinstance(given.get(key, {}), dict)]
    if missing:
        raise InputError(f"{path} names Python code; if you trust it, add {' '.join(missing)}")
