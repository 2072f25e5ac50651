"""Plays one seed and one list of actions several times, to find what else an episode depends on."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
import psutil

from footfall.actors.stepping import random_actions, training_seeds
from footfall.core.env_config import EnvConfig
from footfall.core.machine import held_bytes
from footfall.core.spaces import Spaces
from footfall.services.check.results import Finding
from footfall.sims.simulator import Simulator

MOST_STEPS = 200
PLAYS = 6  # the simulators' episodes in all, which share the time
OTHER_SEEDS = 4  # for an env that has only a few starts

Trace = list[bytes]  # a digest of the reset, and of each step


@dataclass(frozen=True)
class Repeats:
    deterministic: bool | None  # none where a fault came first
    findings: tuple[Finding, ...] = ()
    env_bytes: int = 0  # what a second simulator adds to a process


def repeat(
    env: EnvConfig, spaces: Spaces, seed: int, seconds: float, alive: Callable[[], None]
) -> Repeats:
    rng = np.random.default_rng(seed)
    seeds = training_seeds(env, rng)
    seed, other_seed = next(seeds), next(seeds)
    actions = spaces.to_env(random_actions(spaces, rng)(np.empty((MOST_STEPS, 0), np.float32)))

    def play(simulator: Simulator, seed: int, steps: int, beside: Simulator | None = None) -> Trace:
        """A first play, of `MOST_STEPS`, ends when its time is up."""
        alive()
        trace = [blake2b(simulator.reset(seed).tobytes()).digest()]
        if beside:
            beside.reset(other_seed)
        deadline = time.monotonic() + seconds / PLAYS
        while simulator.running and len(trace) <= steps:
            alive()
            if beside and beside.running:
                beside.step(spaces.action_at(actions.copy(), -len(trace)))
            observation, *rest = simulator.step(spaces.action_at(actions.copy(), len(trace) - 1))
            trace.append(blake2b(observation.tobytes() + repr(rest).encode()).digest())
            if not first and time.monotonic() > deadline:
                break
        return trace

    first: Trace = []
    with closing(Simulator(env, spaces)) as one, closing(Simulator(env, spaces)) as two:
        try:
            first = play(one, seed, MOST_STEPS)
            steps, whole = len(first) - 1, not one.running
            others = (other_seed, *(next(seeds) for _ in range(OTHER_SEEDS - 1)))
            seed_matters = any(play(one, each, steps) != first for each in others)
            again = play(one, seed, steps)
            before = held_bytes(psutil.Process())
            fresh = play(two, seed, steps)
            env_bytes = max(0, held_bytes(psutil.Process()) - before)
            together = play(two, seed, steps, beside=one)
        except Exception as error:
            fault = one.abandon(error).fault or ""
            cause, _, trace = fault.partition("\n")
            problem = f"An episode could not be played again, or in a second env: {cause}"
            remedy = "Fix the cause: a worker builds several envs, and resets each many times."
            return Repeats(None, (Finding("error", "fault", problem, remedy, trace),))
    finding = _diagnosis(first, again, fresh, together)
    findings = [finding] if finding else []
    if not seed_matters and (whole or steps == MOST_STEPS):
        findings.append(
            Finding(
                "warning",
                "seed-ignored",
                f"{OTHER_SEEDS + 1} seeds gave the same {steps} steps. Unless something is drawn "
                "later, evaluation repeats one episode.",
                "Draw the start from `self.np_random`, so that scores say how robust a policy is.",
            )
        )
    return Repeats(finding is None, tuple(findings), env_bytes)


def _diagnosis(first: Trace, again: Trace, fresh: Trace, together: Trace) -> Finding | None:
    if fresh != first:
        return Finding(
            "warning",
            "not-deterministic",
            f"Two new envs with the same seed and actions differ {_where(first, fresh)}.",
            "Call `super().reset(seed=seed)` and draw only from `self.np_random`, or scores and "
            "runs cannot be repeated.",
        )
    if again != first:
        return Finding(
            "warning",
            "incomplete-reset",
            f"A used env and a new one, with the same seed and actions, differ "
            f"{_where(first, again)}.",
            "Have `reset` restore all state (in MuJoCo, call mj_resetData), or a score depends on "
            "the episodes before it.",
        )
    if together != first:
        return Finding(
            "error",
            "shared-state",
            f"An episode changes {_where(first, together)} when a second env steps in the same "
            "process.",
            "Keep state in the instance, and random draws in `self.np_random`: actors and the "
            "evaluator step several envs in turn.",
        )
    return None


def _where(one: Trace, other: Trace) -> str:
    same = [a == b for a, b in zip(one, other, strict=False)]
    step = [*same, False].index(False)
    return f"at step {step}" if step else "at the reset"
