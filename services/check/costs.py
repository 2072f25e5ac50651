"""Times a real learner on the env's own steps, and adds up the memory of a run."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count, cycle, islice

import psutil
import torch

from footfall.actors.player import JOB_WIDTH
from footfall.core import machine
from footfall.core.config import Config, StartConfig
from footfall.core.errors import InputError
from footfall.core.exploration import Explorer
from footfall.core.policy import Policy
from footfall.core.recipe import known
from footfall.core.records import Chunk, Label, Transitions
from footfall.core.reports import Task
from footfall.evaluator.roster import Roster
from footfall.learner import algorithms, defaults
from footfall.learner.algorithms.cpu import tuned_for_updates
from footfall.learner.device import choose_device
from footfall.learner.feed import Feed
from footfall.learner.memory import Footprint, check_room, footprint
from footfall.learner.replaying import Replaying
from footfall.learner.rounds import Rounds
from footfall.services.check.results import Finding, Memory, Pace
from footfall.services.check.survey import Survey

MOST_UPDATES = 128  # in the last and longest of the timed bursts
DECISIONS = 10
# Rough sizes on Linux; docs/check.md compares their sum with real runs.
TORCH_BYTES = 220 * 2**20  # a process that has imported torch and footfall
SHARED_BYTES = 300 * 2**20  # libraries, which count once
RAY_BYTES = 500 * 2**20  # its own processes and the hub


def time_learner(
    config: Config, task: Task, survey: Survey, seconds: float, alive: Callable[[], None]
) -> tuple[Pace, int]:
    """Also the bytes that networks and updates take. `config` has been fitted to the task."""
    spaces, size, envs = task.spaces, config.algorithm.batch_size, known(config.actors.envs)
    on_policy = config.algorithm.on_policy
    device = choose_device(config.learner, Footprint("the check", 0, ""))
    steps = Transitions.join(islice(cycle(survey.kept), max(size, envs, 2)))
    # The same updates, on as few steps as they can take.
    learner = replace(config.learner, replay_capacity=len(steps), warmup_steps=1, head_start=0)
    small = replace(
        config,
        learner=replace(learner, updates_per_step=1),
        algorithm=replace(config.algorithm, round_steps=len(steps)),
        start=StartConfig(),
    )
    before = machine.held_bytes(psutil.Process())
    with tuned_for_updates(config.learner.threads):
        algorithm = algorithms.build(small.algorithm, spaces, device, config.seed)
        algorithm.policy.observe(torch.from_numpy(steps.observation[:, : spaces.value_size]))
        explorer = Explorer(algorithm.policy, envs, config.seed, 0, "0")
        log_prob = explorer.log_probs(steps.observation, steps.action, steps.episode)
        packed = steps.packed(spaces)
        chunks = (Chunk(Label("", "0", 2 * n, 0, 0, 0), packed, log_prob) for n in count())
        feed: Feed = (Rounds if on_policy else Replaying)(algorithm, small)
        update_seconds = _time_updates(feed, chunks, seconds, alive)
    grown = max(0, machine.held_bytes(psutil.Process()) - before)

    with tuned_for_updates(1):  # as in an actor
        explorer = Explorer(Policy(spaces, config.algorithm), envs, config.seed, 0, "0")
        decision_seconds = min(
            _timed(lambda: explorer.decide(steps.observation[:envs])) for _ in range(DECISIONS)
        )
    step_seconds = sum(survey.seconds) / len(survey.seconds) + decision_seconds / envs
    ratio = feed.ratio if on_policy else known(config.learner.updates_per_step)
    worth = defaults.useful_actors(
        config, replace(task, step_seconds=step_seconds), 1 / update_seconds
    )
    pace = Pace(
        device=str(device),
        update_seconds=update_seconds,
        updates_per_step=ratio,
        actor_steps_per_second=1 / step_seconds,
        learner_steps_per_second=1 / (ratio * update_seconds),
        actors_worth_having=worth,
        actors=defaults.actor_count(config, task, device.type),
        envs=envs,
    )
    return pace, grown


def _time_updates(
    feed: Feed, chunks: Iterator[Chunk], seconds: float, alive: Callable[[], None]
) -> float:
    """Each burst is twice the last. Only the final one counts, for the first warm things up."""
    done, burst, spent = 0, 2, 0.0
    while True:
        began, taken = done, 0.0
        while done < began + burst:
            alive()
            while not feed.updates_owed:
                feed.add(next(chunks), earns=True)
            started = time.perf_counter()
            done += sum(1 for _ in feed.updates(done, began + burst - done))
            taken += time.perf_counter() - started
        spent += taken
        if burst >= MOST_UPDATES or (began and spent + 2 * taken > seconds):
            return taken / burst
        burst *= 2


def _timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def memory_of(
    config: Config, task: Task, pace: Pace, library: int, each_env: int, learner: int
) -> Memory:
    """`library` is what the first env adds to a process, and `each_env` what a further one does."""
    stepping = TORCH_BYTES + library
    actor = stepping + (pace.envs - 1) * each_env
    episodes = len(Roster.of(config.evaluation_envs[0]).fixed_seeds(config.evaluation))
    scorer = stepping + (min(episodes, JOB_WIDTH) - 1) * each_env
    scorers = min(episodes, config.evaluation.worker_count(machine.cores()))
    processes = SHARED_BYTES + stepping + learner
    if config.one_process:
        processes += actor + scorer - 2 * stepping
    elif not config.ray.address:
        processes += RAY_BYTES + TORCH_BYTES + pace.actors * actor + scorers * scorer
    transitions = footprint(config, task.spaces).size
    total = processes + (transitions if pace.device == "cpu" else 0)
    return Memory(transitions, processes, actor, total, machine.memory_bytes())


def lack_of_room(config: Config, task: Task, pace: Pace, memory: Memory) -> Iterator[Finding]:
    """An error is what `train` would refuse."""
    needed = footprint(config, task.spaces)
    try:
        if pace.device == "cpu":
            local_actors = 0 if config.ray.address or config.one_process else pace.actors
            check_room(needed, workers=local_actors + 1)
        else:
            choose_device(config.learner, needed)
    except InputError as error:
        problem = str(error).removesuffix(f": {needed.remedy}")
        yield Finding("error", "memory", f"{_capital(problem)}.", f"{_capital(needed.remedy)}.")
        return
    if memory.total > memory.machine:
        yield Finding(
            "warning",
            "memory",
            f"A run would need about {memory.total / 2**30:,.1f} GiB, and this machine has "
            f"{memory.machine / 2**30:,.1f} GiB.",
            f"Lower actors.count or actors.envs, or {needed.remedy}.",
        )


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]
