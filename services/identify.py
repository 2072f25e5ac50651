"""Estimates physical parameters: for a model, on drawn physics, or from a recording."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from footfall.core.batches import Batch, Prediction
from footfall.core.config import Config
from footfall.core.errors import InputError
from footfall.core.files import OutputFile, PathLike, ending_in
from footfall.core.rollout_file import is_rollout
from footfall.services.display import display
from footfall.services.model_jobs import Job, Plan, Planner, run_models
from footfall.services.model_search import Found, find_models, is_run
from footfall.services.settings.sources import Layer, Sources
from footfall.services.tables import printable

if TYPE_CHECKING:
    from footfall.evaluator.identification.plant import Plant

log = logging.getLogger(__name__)

PLOTS = (".png", ".svg", ".pdf")
TABLES = (".npz", ".csv", ".tsv", ".txt")
SHARED_STEPS = 5000  # a smaller batch is done before the workers would have it
REFIT_SECONDS = 600  # a refit is part of one step, and a large one is no hang


def identify(
    model: PathLike | None = None,
    *,
    recording: PathLike | None = None,
    draws: int | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    change: Mapping[str, float] | None = None,
    change_step: int | None = None,
    plot: PathLike | None = None,
    force: bool = False,
    env: str | Mapping[str, Any] | None = None,
    set: Layer | Sequence[Layer] = (),
    progress: bool = True,
) -> dict[str, Any]:
    """Estimate physical parameters as `footfall identify` does, and give what `--json` prints."""
    given = {
        "draws": draws,
        "episodes": episodes,
        "change": None if change is None else dict(change),
        "change_step": change_step,
    }
    given = {key: value for key, value in given.items() if value is not None}
    options: dict[str, Any] = {f"identification.{key}": value for key, value in given.items()}
    options |= {k: v for k, v in (("env", env), ("evaluation.seed", seed)) if v is not None}
    layers = [set] if isinstance(set, Mapping) else set or ()
    sources = Sources(None, ({"workers.hang_seconds": REFIT_SECONDS}, options, *layers))
    figure = OutputFile(ending_in(plot, PLOTS), force=force) if plot else None
    path = None if model is None else Path(model).expanduser()
    if path and not recording and (path.suffix.lower() in TABLES or is_rollout(path)):
        path, recording = None, path
    if recording and given:
        option = next(iter(given)).replace("_", "-")
        raise InputError(f"--{option} is for a model's episodes, and a recording plays none")
    with display(enabled=progress):
        if recording:
            result = _fit_recording(Path(recording).expanduser(), path, sources, seed)
        elif path:
            result = _compare(_one_model(path), sources)
        else:
            raise InputError("name a model, or a recording")
    if figure:
        from footfall.services.identify_plot import draw

        with figure.staged() as file:
            draw(result, file)
    return result


def _one_model(path: Path) -> Found:
    if path.is_dir() and not is_run(path):
        raise InputError(f"{path} is a folder, and no run: name one model")
    return find_models([path], most=1)[0]


@contextmanager
def _plant(config: Config) -> Iterator[Plant]:
    from footfall.evaluator.identification.plant import Plant
    from footfall.sims import factory, mujoco_warnings

    mujoco_warnings.listen()
    with closing(factory.make(settings := config.evaluation_envs[0])) as env:
        yield Plant(env, settings)


def _fit_recording(
    path: Path, model: Path | None, sources: Sources, seed: int | None
) -> dict[str, Any]:
    from footfall.evaluator.identification.recorded import fit_recording

    if model or path.suffix.lower() == ".safetensors":
        found = _one_model(model or path)
        config = Planner(sources).config(found.path, found.env(found.read().header))
    elif not (config := sources.config()).env.id:
        raise InputError(f"{path} does not say which body it is of: give --env, or a model")
    with _plant(config) as plant:
        fitted = fit_recording(path, plant, config.identification, seed)
    return {"env": config.env.id} | fitted


def _compare(found: Found, sources: Sources) -> dict[str, Any]:
    from footfall.evaluator.identification.comparison import compare
    from footfall.evaluator.identification.study import Study

    def work(job: Job) -> dict[str, Any]:
        plan, config = job.plan, job.plan.config
        workers = partial(job.pool.roll_out, cancel=job.cancel)
        with _plant(config) as plant:
            plant.run = partial(_shared, job, plant.run)
            about = job.model, plan.env, plan.task.sources, plant
            study = Study(config.identification, *about, workers, config.evaluation.seed)
            return {"model": str(plan.path), "env": plan.env.id} | compare(study)

    _check(Planner(sources).plan(found))  # before Ray starts
    (outcome,) = run_models([found], sources, work)
    assert outcome.value is not None
    return outcome.value


def _shared(job: Job, here: Callable[[Batch], Prediction], batch: Batch) -> Prediction:
    if len(batch) * batch.actions.shape[1] < SHARED_STEPS:
        return here(batch)
    rows = batch.parameters, batch.states, batch.actions
    return job.pool.predict(job.plan.env, *rows, past_termination=batch.past_termination)


def _check(plan: Plan) -> None:
    config = plan.config.identification
    with _plant(plan.config) as plant:
        parameters = plant.parameters
        parameters.updated(parameters.unscale(plant.guess(config.guess)), config.change)
        limit = plan.env.time_limit or (plant.env.spec and plant.env.spec.max_episode_steps)
        if config.change and limit and config.change_step >= limit:
            raise InputError(
                f"the change comes after {config.change_step} steps, and an episode has {limit}: "
                "give a lower --change-step"
            )
        if not plant.observed:
            log.warning(
                "%s does not observe the parameters, so no estimate changes its return",
                printable(str(plan.path)),
            )
