"""Runs work on models: their settings, consent to the code that they name, and Ray's workers."""

from __future__ import annotations

import json
import logging
import shlex
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from footfall.core import machine
from footfall.core.config import Config
from footfall.core.env_config import EXPERT, EnvConfig
from footfall.core.errors import InputError, RunError
from footfall.core.imports import without_collections
from footfall.core.model_file import Model, Origin
from footfall.core.reports import Task, first_changed
from footfall.core.robot_config import code_in
from footfall.core.wire import to_plain
from footfall.evaluator.roster import Roster
from footfall.services.model_search import Found
from footfall.services.ray_start import StartingNode, head_start, ray_session
from footfall.services.settings.sources import Sources
from footfall.services.tables import printable

if TYPE_CHECKING:
    from footfall.actors.pool import Pool

log = logging.getLogger(__name__)

FRESH_SEED = 0  # far from those by which a zoo chooses its models
MAX_WORKERS = 16
MODELS_FOR_A_POOL = 4  # with fewer, pools would stand idle for too much of the end


@dataclass(frozen=True)
class Plan:
    """How a model is to be run. It holds no weights, so a sweep can keep one for each model."""

    found: Found
    origin: Origin
    algorithm: str
    config: Config  # the model's env under the user's settings; it has no curriculum
    task: Task
    roster: Roster
    every_task: bool  # whether too few episodes for that are made more

    @property
    def path(self) -> Path:
        return self.found.path

    @cached_property
    def env(self) -> EnvConfig:
        return self.config.evaluation_envs[0]

    @property
    def ids(self) -> frozenset[str]:
        return frozenset([self.env.id, *(task.id for task in self.env.tasks)])

    @property
    def seeds(self) -> range:
        return self.roster.fixed_seeds(self.config.evaluation, every_task=self.every_task)

    def read(self) -> Model:
        model = self.found.read()
        if model.header.origin != self.origin or model.header.spaces.difference(self.task.spaces):
            raise InputError(f"{self.path} has been replaced meanwhile")
        return model


@dataclass(frozen=True)
class Job:
    """One model, with workers that are its own until the work returns."""

    plan: Plan
    model: Model
    pool: Pool
    cancel: Callable[[], bool]  # for `Pool.run`. It raises if the model cannot run at all


@dataclass(frozen=True)
class Outcome[T]:
    """A value or an error. There is no plan where the model could not be read, or is refused."""

    path: Path
    plan: Plan | None = None
    value: T | None = None
    error: InputError | RunError | None = None

    @property
    def reason(self) -> str:
        """The error, in one line that names the model."""
        reason = str(self.error)
        return printable(reason if str(self.path) in reason else f"{self.path}: {reason}")


class Planner:
    """Checks models against the user's settings. Each env is built once."""

    def __init__(self, sources: Sources, *, every_task: bool = False) -> None:
        self._sources = sources
        self._every_task = every_task
        self._given = sources.plain().get("env", {})
        self._configs: dict[str, Config] = {}
        self._absent: dict[str, list[str]] = {}
        self._tasks: dict[str, Task | InputError] = {}

    def config(self, path: Path, env: EnvConfig) -> Config:
        """The user's settings over a model's env. This imports nothing."""
        require_consent(path, env, self._given)
        if (key := _with_info(env)) not in self._configs:
            base = {"env": to_plain(env), "evaluation": {"seed": FRESH_SEED}}
            config = self._sources.config(base)
            self._configs[key] = replace(config, env=config.env.edited_from(env), curriculum=())
        return self._configs[key]

    def plan(self, found: Found, before_building: Callable[[Config], None] | None = None) -> Plan:
        header = found.read().header
        config = self.config(found.path, found.env(header))
        if before_building:
            before_building(config)
        task = self._task(config.evaluation_envs[0])
        if difference := header.spaces.difference(task.spaces):
            raise InputError(f"{found.path} does not fit {config.env.id}: {difference}")
        config = self._without_absent_info(config)
        scoring = Roster.of(config.evaluation_envs[0]), self._every_task
        return Plan(found, header.origin, header.algorithm.name, config, task, *scoring)

    def _without_absent_info(self, config: Config) -> Config:
        """The env may now lack a number that the model names, as it does without its reward."""
        from footfall.sims.info_numbers import require_given

        env = config.evaluation_envs[0].build
        if (key := _with_info(env)) not in self._absent:
            self._absent[key] = require_given(
                [env], env.info.keys() - (self._given.get("info") or ())
            )
        info = {name: how for name, how in env.info.items() if name not in self._absent[key]}
        return replace(config, env=replace(config.env, info=info))

    def _task(self, env: EnvConfig) -> Task:
        with without_collections():
            from footfall.sims.task import describe

        if (key := env_key(env.build)) not in self._tasks:
            try:
                self._tasks[key] = describe([env.build])
            except InputError as error:
                self._tasks[key] = error
        if isinstance(task := self._tasks[key], InputError):
            raise InputError(str(task))
        if (
            env.tracking
            and task.course
            and env.tracking.reset_step >= len(task.course.returns_to_go)
        ):
            return describe([env])  # which refuses it
        return task


def env_key(env: EnvConfig) -> str:
    """Equal for envs whose scores compare."""
    return json.dumps(to_plain(replace(env, info={})), sort_keys=True)


def _with_info(env: EnvConfig) -> str:
    return f"{env_key(env)} {env.info}"


def require_consent(path: Path, env: EnvConfig, given: dict[str, Any]) -> None:
    """Code or a teacher's file that a model file names is used only if the user names it too."""
    options = {}
    if ":" in env.id:
        options["id"] = f"--env {shlex.quote(env.id)}"
    if any(":" in task.id or code_in(task.kwargs) for task in env.tasks):
        options["tasks"] = _set("tasks", json.dumps(to_plain(env)["tasks"]))
    if any(":" in wrapper.name for wrapper in env.wrappers):
        options["wrappers"] = _set("wrappers", json.dumps(to_plain(env)["wrappers"]))
    if env.shaping:
        options["shaping"] = _set("shaping", env.shaping)
    if env.teacher and env.teacher != EXPERT:
        options["teacher"] = _set("teacher", env.teacher)
    # Only a whole list counts: a key such as `env.wrappers.0.kwargs` names no code.
    missing = [text for key, text in options.items() if isinstance(given.get(key, {}), dict)]
    named = given["kwargs"] if isinstance(given.get("kwargs"), dict) else {}
    # Whatever its id: the user may give another, and any id may be registered for a robot.
    missing += [_set(f"kwargs.{k}", v) for k, v in code_in(env.kwargs).items() if k not in named]
    if missing:
        raise InputError(
            f"{path} names Python code or a file; if you trust it, add {' '.join(missing)}"
        )


def _set(key: str, value: str) -> str:
    return f"--set {shlex.quote(f'env.{key}={value}')}"


def run_models[T](
    models: Sequence[Found],
    sources: Sources,
    work: Callable[[Job], T],
    check: Callable[[list[Plan]], None] = lambda plans: None,
    afterwards: Callable[[list[Outcome[T]], Pool], None] = lambda outcomes, pool: None,
    *,
    every_task: bool = False,
) -> list[Outcome[T]]:
    """Calls `work` for each model, on several threads, and gives the outcomes in order.

    A model that fails is logged and has an error. If all fail, this raises. `check` sees the
    plans before any work, and may refuse them. `afterwards` gets the outcomes of each env id,
    with workers that still run.
    """
    planner, outcomes = Planner(sources, every_task=every_task), dict[int, Outcome[T]]()
    plans: dict[int, Plan] = {}
    with ExitStack() as stack:
        nodes: list[StartingNode | None] = []

        def start_ray(config: Config) -> None:  # while envs are built and the other models read
            if not nodes:
                nodes.append(stack.enter_context(head_start(config.ray)))

        for index, found in enumerate(models):
            try:
                plans[index] = planner.plan(found, start_ray)
            except InputError as error:
                outcomes[index] = Outcome(found.path, error=InputError(str(error)))
        if plans:
            check(list(plans.values()))
            for outcome in outcomes.values():
                _report(outcome)
            ray = next(iter(plans.values())).config.ray
            cpus = stack.enter_context(ray_session(ray, starting=nodes[0]))
            # Workers are told of one env's ids, which may be registered in this process alone.
            for ids in dict.fromkeys(plan.ids for plan in plans.values()):
                batch = {index: plan for index, plan in plans.items() if plan.ids == ids}
                with _pools(list(batch.values()), cpus) as pools:
                    done = _Batch(batch, work, pools, quiet=len(models) == 1).run()
                    afterwards([done[index] for index in batch], pools[0])
                outcomes |= done
    in_order = [outcomes[index] for index in range(len(models))]
    _require_one_success(in_order)
    return in_order


def pool_sizes(workers: int, models: int, episodes: int) -> list[int]:
    """A pool waits for the end of one model's episodes, so many models get a pool each worker."""
    count = max(min(workers, models // MODELS_FOR_A_POOL), min(models, ceil(workers / episodes)))
    return [min(episodes, (workers + index) // count) for index in range(count)]


@contextmanager
def _pools(plans: list[Plan], cpus: float) -> Iterator[list[Pool]]:
    with without_collections():
        from footfall.actors.pool import Pool
        from footfall.services.roles import worker_setup

    settings, setup = plans[0].config.evaluation, worker_setup(plans[0].config, cpus)
    workers = settings.workers or min(machine.cores(), MAX_WORKERS)
    sizes = pool_sizes(workers, len(plans), max(len(plan.seeds) for plan in plans))
    with ExitStack() as stack:
        yield [stack.enter_context(closing(Pool(setup, size))) for size in sizes]


class _Batch[T]:
    """Models of one env id. Each pool has a thread, which takes the next model when it is free.

    Of `pools`, only the last to finish stays in the list, and open.
    """

    def __init__(
        self, plans: dict[int, Plan], work: Callable[[Job], T], pools: list[Pool], *, quiet: bool
    ) -> None:
        self._waiting = deque(plans.items())
        self._pools = pools
        self._work = work
        self._quiet = quiet
        self._stop = threading.Event()

    def run(self) -> dict[int, Outcome[T]]:
        pools = self._pools
        if len(pools) == 1:  # on the caller's thread, which a window may need
            return dict(self._serve(pools[0]))
        done: dict[int, Outcome[T]] = {}
        with ThreadPoolExecutor(len(pools)) as threads:
            try:
                lanes = {threads.submit(list, self._serve(pool)): pool for pool in pools}
                for lane in as_completed(lanes):
                    done |= lane.result()
                    if len(pools) > 1:  # on a full cluster, another waits for its place
                        pools.remove(lanes[lane])
                        lanes[lane].close()
            finally:
                self._stop.set()
        return done

    def _serve(self, pool: Pool) -> Iterator[tuple[int, Outcome[T]]]:
        while not self._stop.is_set():
            try:
                index, plan = self._waiting.popleft()
            except IndexError:
                return
            try:
                outcome = Outcome(plan.path, plan, self._run_one(plan, pool))
            except (InputError, RunError) as error:
                # A new one, as the old one's traceback holds the weights.
                outcome = Outcome(plan.path, plan, error=type(error)(str(error)))
                if not self._quiet and not self._stop.is_set():
                    _report(outcome)
            yield index, outcome

    def _run_one(self, plan: Plan, pool: Pool) -> T:
        model, restarts = plan.read(), pool.restarts

        def check() -> None:
            """Only once a worker has gone down with it, for this needs torch, slow to import."""
            nonlocal restarts
            if restarts != (restarts := pool.restarts):
                try:
                    model.policy()
                except InputError as error:
                    raise InputError(f"{plan.path}: {error}") from None

        def cancel() -> bool:
            if self._stop.is_set():
                raise RunError("interrupted")
            check()
            return False

        value = self._work(Job(plan, model, pool, cancel))
        check()
        if name := first_changed(plan.task.sources, pool.sources(plan.env)):
            raise RunError(f"{name} has changed meanwhile, so scores would not compare")
        return value


def _report(outcome: Outcome[Any]) -> None:
    log.warning("left out: %s", outcome.reason)


def _require_one_success(outcomes: Sequence[Outcome[Any]]) -> None:
    errors = [each.error for each in outcomes if each.error]
    if len(errors) == len(outcomes):
        message = str(errors[0])
        if len(set(map(str, errors))) > 1:
            message = f"none of the {len(errors)} models can be run: {outcomes[0].reason}"
        raise type(errors[0])(printable(message))
