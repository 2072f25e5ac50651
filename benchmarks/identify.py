"""How well and how fast physical parameters are identified.

    python benchmarks/identify.py accuracy [MODEL] [--noise 0 0.01] [--seed N] [--set KEY=VALUE]
    python benchmarks/identify.py online MODEL [--draws 20] [--noise 0] [--change]
    python benchmarks/identify.py speed [--threads N]

All three run in this process, on the worker class that `footfall identify` runs on Ray.
"""

import argparse
import json
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np

from footfall.actors.player import Jobs
from footfall.actors.worker import Worker, WorkerSetup
from footfall.core.config import WorkerConfig
from footfall.core.env_config import EnvConfig
from footfall.core.identification_config import SearchConfig
from footfall.core.model_file import Model
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig
from footfall.core.rollouts import Played, Rollout
from footfall.core.wire import to_plain
from footfall.evaluator.identification.cem import Array, cem
from footfall.evaluator.identification.comparison import after_change
from footfall.evaluator.identification.plant import Plant
from footfall.evaluator.identification.study import Study
from footfall.evaluator.identification.windows import Track, Windows
from footfall.services.settings.sources import Sources, assignments
from footfall.sims import factory, states
from footfall.sims.physics.env import find_physics
from footfall.sims.registry import HOPPER_PARAMS
from footfall.sims.task import describe

SLIP_SPEED = 0.1  # m/s along the floor, at a contact that bears weight
SLIP_STEPS = 3  # in a draw's probes, for the foot to count as slipping
ORACLE_LEAD = 1.15  # over the nominal guess, for a draw to count


class OneWorker:
    """Plays a study's jobs in this process."""

    def __init__(self) -> None:
        self._worker = Worker(WorkerSetup(WorkerConfig(), 0))

    def __call__(
        self, model: bytes, env: EnvConfig, seeds: Sequence[int], rollout: Rollout
    ) -> list[Played]:
        played = self._worker.run(Jobs(model, env, tuple(seeds), rollout)).episodes
        while len(played) < len(seeds) * rollout.trial_episodes:
            played += self._worker.run(None).episodes
        return played


def untrained(env: EnvConfig) -> Model:
    return Model.of(Policy(describe([env]).spaces, AlgorithmConfig("td3")), env)


def study_of(model: Model, seed: int, *layers: dict[str, Any], threads: int | None = 1) -> Study:
    base = {"env": to_plain(model.header.env), "identification": {"cache": False}}
    config = Sources(None, layers).config(base)
    plant = Plant(factory.make(config.env), config.env, threads)
    return Study(config.identification, model, config.env, {}, plant, OneWorker(), seed)


def _study(options: argparse.Namespace, noise: float, **settings: Any) -> Study:
    model = Model.read(options.model) if options.model else untrained(EnvConfig(HOPPER_PARAMS))
    layer = {"env.physics.observation_noise": noise, "identification.draws": options.draws}
    own = {"identification": settings}
    return study_of(model, options.seed, layer, own, *assignments(options.set))


def slipping_steps(study: Study, truth: Array, tracks: Sequence[Track]) -> int:
    """Read from MuJoCo's contacts in noise-free probes, so it owes nothing to a fit."""
    env, count = study.plant.env, 0
    env.reset(seed=0, options={"physics": truth})
    model, data = states.physics_of(env)
    jacobian, force = np.zeros((3, model.nv)), np.zeros(6)
    for state in (state for track in tracks for state in track.states[1:]):
        states.restore(env, state)
        speeds = [0.0]
        for index, contact in enumerate(data.contact):
            mujoco.mj_contactForce(model, data, index, force)
            mujoco.mj_jac(
                model, data, jacobian, None, contact.pos, model.geom_bodyid[contact.geom2]
            )
            if force[0] > 1 and model.geom_bodyid[contact.geom1] == 0:
                speeds.append(np.linalg.norm((jacobian @ data.qvel)[:2]))
        count += max(speeds) > SLIP_SPEED
    return int(count)


def accuracy(options: argparse.Namespace) -> list[dict[str, Any]]:
    clean = _study(options, 0)
    probes = zip(clean.truths, clean.probe(), strict=True)
    slips = np.array([slipping_steps(clean, truth, own[0]) >= SLIP_STEPS for truth, own in probes])
    rows = []
    for noise in options.noise:
        study = _study(options, noise)
        fits = study.fit([fitted for fitted, _ in study.probe()])
        parameters = study.plant.parameters
        errors = np.abs([each.estimate for each in fits] - parameters.scale(study.truths))
        spreads = np.array([each.spread for each in fits])
        for at, name in enumerate(parameters.names):
            groups = {name: np.ones_like(slips)}
            if name == "friction":
                groups |= {"friction, slipping": slips, "friction, not slipping": ~slips}
            for label, chosen in groups.items():
                if chosen.any():
                    error, spread = errors[chosen, at], spreads[chosen, at]
                    rows.append(
                        {
                            "noise": noise,
                            "parameter": label,
                            "draws": len(error),
                            "median error, %": 100 * np.median(error),
                            "largest, %": 100 * error.max(),
                            "median spread, %": 100 * np.median(spread),
                            "within 2 spreads": int((error <= 2 * spread).sum()),
                            "not identified": int((spread > study.config.most_spread).sum()),
                        }
                    )
    return rows


def online(options: argparse.Namespace) -> list[dict[str, Any]]:
    rows = []
    for noise in options.noise:
        study = _study(options, noise)
        if options.change:
            rows += [{"noise": noise} | row for row in _follow(study, options.methods)]
            continue
        offline = "offline" in options.methods
        fits = study.fit([fitted for fitted, _ in study.probe()]) if offline else []
        returns = {
            method: np.array([fmean(e.env_reward for e in own) for own in study.play(method, fits)])
            for method in ("nominal", *options.methods, "oracle")
        }
        chosen = returns["oracle"] >= ORACLE_LEAD * returns["nominal"]
        for method, own in returns.items():
            shares = own[chosen] / returns["oracle"][chosen]
            row = {"noise": noise, "method": method, "return": own.mean()}
            row["draws where the oracle leads"] = len(shares)
            if len(shares):
                row["return there"] = own[chosen].mean()
                row["of the oracle's, %"] = (
                    100 * own[chosen].sum() / returns["oracle"][chosen].sum()
                )
                row["median, %"], row["least, %"] = 100 * np.median(shares), 100 * shares.min()
            rows.append(row)
    return rows


def _follow(study: Study, methods: Sequence[str]) -> list[dict[str, Any]]:
    """The mass jumps by half its range, up or down."""
    parameters, config = study.plant.parameters, study.config
    at, seeds, truths = parameters.names.index("mass"), study.seeds, study.truths
    rows = []
    for method in "nominal", *(each for each in methods if each != "offline"), "oracle":
        returns, reached = [], []
        for seed, truth in zip(seeds, truths, strict=True):
            mass = parameters.unscale((parameters.scale(truth) + 0.5) % 1)[at]
            study.config = replace(config, change={"mass": mass})
            study.seeds, study.truths = [seed], truth[None]
            episode = study.play(method)[0][-1]
            returns.append(episode.env_reward)
            reached += filter(None, [after_change(study, 0, episode)])
        steps = [each["steps_to_follow"] for each in reached if each["steps_to_follow"] is not None]
        row = {"method": method, "return": fmean(returns), "reached the change": len(reached)}
        if steps and method != "nominal":
            row |= {"followed": len(steps), "median steps": median(steps), "most": max(steps)}
        rows.append(row)
    return rows


def gymnasium_cost(track: Track) -> Callable[[Array], Array]:
    """What a user would write: one env, whose parameters and state are set for each candidate."""
    env = gym.make(HOPPER_PARAMS, disable_env_checker=True)
    env.reset(seed=0)
    physics, hopper = find_physics(env), env.unwrapped
    start = np.split(track.measured[0], [hopper.model.nq])

    def cost(candidates: Array) -> Array:
        squares = np.zeros(len(candidates))
        for at, candidate in enumerate(candidates):
            physics.set_physics(candidate, scaled=True)
            hopper.set_state(*start)
            motion = []
            for action in track.actions:
                env.step(action)
                motion.append(hopper.state_vector())
            squares[at] = ((motion - track.measured[1:]) ** 2).sum()
        return np.log(squares + 1e-12)

    return cost


def speed(options: argparse.Namespace) -> list[dict[str, Any]]:
    """The loop is given the candidates that the fit drew, and must give the same costs."""
    layer = {"identification": {"draws": 1, "probes": {"count": 1, "past_termination": True}}}
    model = untrained(EnvConfig(HOPPER_PARAMS))
    study = study_of(model, options.seed, layer, threads=options.threads)
    (track,) = study.probe()[0][0]
    windows, loop = Windows([track], study.plant.predict), gymnasium_cost(track)
    seen: list[tuple[Array, Array]] = []

    def noting(candidates: Array) -> Array:
        seen.append((candidates, windows.cost(candidates)))
        return seen[-1][1]

    def fit(population: int) -> None:
        seen.clear()
        config = SearchConfig(20, population, population // 10, 0.3, 1, 0)
        cem(noting, study.guess, config, np.random.default_rng(options.seed))

    def again() -> None:
        for candidates, costs in seen:
            np.testing.assert_allclose(np.exp(loop(candidates)), np.exp(costs), 1e-3, 1e-9)

    ways = {
        "fit, 20 × 100 × 15": lambda: fit(100),
        "Gymnasium loop": again,
        "fit, 20 × 1,000 × 15": lambda: fit(1000),
    }
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in ways}
    windows.cost(np.tile(study.guess, (10, 1)))
    for _ in range(options.repeats):  # in turns, so that a busy machine slows them alike
        for name, way in ways.items():
            started = time.perf_counter(), time.process_time()
            way()
            times[name].append((time.perf_counter() - started[0], time.process_time() - started[1]))
    medians = {name: np.median(own, 0) for name, own in times.items()}
    first = next(iter(medians.values()))
    return [
        {"": name, "seconds": wall, "of the fit's": wall / first[0], "CPU seconds": cpu}
        for name, (wall, cpu) in medians.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    for run in accuracy, online, speed:
        command = commands.add_parser(run.__name__)
        command.set_defaults(run=run)
        command.add_argument("--seed", type=int, default=1000, help="of the first draw")
        command.add_argument("--json", action="store_true")
        if run is speed:
            command.add_argument("--threads", type=int, help="default: one for each core")
            command.add_argument("--repeats", type=int, default=3)
            continue
        command.add_argument("model", type=Path, nargs=None if run is online else "?")
        command.add_argument("--draws", type=int, default=20)
        noises = [0.0] if run is online else [0.0, 0.001, 0.01]
        command.add_argument("--noise", type=float, nargs="+", default=noises)
        command.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
        if run is online:
            ways = ["offline", "online", "ensemble"]
            command.add_argument("--methods", nargs="*", choices=ways, default=ways)
            command.add_argument("--change", action="store_true", help="of mass, in each episode")
    options = parser.parse_args()
    logging.basicConfig(level=logging.WARNING)
    rows = options.run(options)
    if options.json:
        print(json.dumps(rows))
        return
    keys = list(dict.fromkeys(key for row in rows for key in row))
    print("|", " | ".join(keys), "|\n" + "|---" * len(keys) + "|")
    for row in rows:
        cells = (row.get(key, "") for key in keys)
        print("|", " | ".join(f"{c:.4g}" if isinstance(c, float) else str(c) for c in cells), "|")


if __name__ == "__main__":
    main()
