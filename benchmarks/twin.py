"""The twin beside OpenSim, on one walk that a model takes in OpenSim.

python benchmarks/twin.py [--model MODEL] [--decisions N] [--seed N]

Prints Markdown tables: speed, fidelity at the walk's states, one-decision errors by substeps, and
the errors of MuJoCo's own muscle and contact models.
"""

import argparse
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from twin_alternatives import contact_errors, muscle_errors

import footfall
from footfall.sims.prosthetics.simulator import BodyState, Simulator
from footfall.sims.prosthetics.twin.paths import pull

OPENSIM, TWIN = "footfall/Prosthetics-v0", "footfall/ProstheticsTwin-v0"
TWIN_REPEATS = 20


@dataclass(frozen=True)
class Decision:
    before: BodyState
    action: np.ndarray
    after: BodyState


def walk(act: Any, decisions: int, seed: int) -> tuple[list[Decision], float, float]:
    """The walk, and the CPU seconds of a frame in OpenSim and in the twin, timed in turns."""
    real, twin = footfall.make(OPENSIM, speed=1.25), footfall.make(TWIN, speed=1.25)
    observation, _ = real.reset(seed=seed)
    twin.reset(seed=seed)
    body, steps, spent = real.unwrapped.simulator, [], np.zeros(2)
    while len(steps) < decisions:
        before, action = body.save(), act(observation)
        start = time.thread_time()
        observation, _, fell, is_over, _ = real.step(action)
        spent[0] += time.thread_time() - start
        steps.append(Decision(before, action, body.save()))
        for _ in range(TWIN_REPEATS):
            twin.unwrapped.simulator.restore(before)
            start = time.thread_time()
            twin.step(action)
            spent[1] += (time.thread_time() - start) / TWIN_REPEATS
        if fell or is_over:
            break
    return steps, *(spent / body.frame.index)


def moment_arms(twin: Any) -> np.ndarray:
    """[muscles, free coordinates]: the forces of a unit tension."""
    parts, bones = twin.engine.parts, twin.engine.bones
    arms = np.zeros((len(parts.muscles), len(twin.engine.coordinates)))
    for row, tensions in zip(arms, np.eye(len(arms)), strict=True):
        parts.muscles["tension"] = tensions
        pull(parts, bones, np.empty((len(bones.xpos), 6)), row)
    return arms


def at_states(steps: list[Decision], real: Simulator, twin: Any) -> dict[str, np.ndarray]:
    """For each quantity, [states, OpenSim's and the twin's, values]."""
    found, parts = defaultdict(list), twin.engine.parts
    muscles = list(real.skeleton.muscles.values())
    legs = list(real.skeleton.coordinates.values())
    columns = [twin.engine.coordinates.index(each.getName()) for each in legs]
    for number, step in enumerate(steps):
        real.restore(step.before)
        twin.restore(step.before)
        state, motions = real.state, np.array([real.motion(0), twin.motion(0)])
        feet = [parts.spheres["force"][parts.spheres["foot"] == leg].sum(0) for leg in (0, 1)]
        pairs = {
            "Body positions, mm": 1e3 * motions[:, :, 0],
            "Body velocities, mm/s": 1e3 * motions[:, :, 1],
            "Body angles, degrees": np.degrees(motions[:, :, 2]),
            "Muscle lengths, mm": 1e3
            * np.array([[each.getLength(state) for each in muscles], parts.muscles["length"]]),
            "Muscle forces, N": np.array(
                [[each.getTendonForce(state) for each in muscles], parts.muscles["tension"]]
            ),
            "Fibre velocities, mm/s": 1e3
            * np.array([real.muscle_states()[:, 2], twin.muscle_states()[:, 2]]),
            "Ground forces, N": np.array([real.ground_reactions(range(3)), feet]),
        }
        if number % 5 == 0:  # OpenSim takes long over these
            theirs = [[each.computeMomentArm(state, leg) for leg in legs] for each in muscles]
            both = np.array([theirs, moment_arms(twin)[:, columns]])
            pairs["Moment arms, mm"] = 1e3 * both
        for name, pair in pairs.items():
            found[name].append(pair.reshape(2, -1))
    return {name: np.array(rows) for name, rows in found.items()}


def one_decision(steps: list[Decision], twin: Any, stand_in: Simulator) -> str:
    """The largest error of a leg's angle and speed, and the pelvis's: median, 95% and worst."""
    errors = []
    for step in steps:
        stand_in.restore(step.before)
        stand_in.excite(step.action.tolist())
        while stand_in.frame.index < step.after.index:
            stand_in.advance()
        twin.restore(step.after)
        legs = np.degrees(np.abs(stand_in.leg_states() - twin.leg_states()).max(0))
        errors.append([*legs, 1e3 * abs(stand_in.frame.velocity - twin.frame.velocity)])
    spreads = np.percentile(errors, [50, 95, 100], axis=0).T
    return " | ".join(" / ".join(f"{each:.2g}" for each in spread) for spread in spreads)


def rms(values: np.ndarray) -> str:
    return f"{np.sqrt(np.mean(values**2)):.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="prosthetic-walker")
    parser.add_argument("--decisions", type=int, default=150)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    steps, slow, fast = walk(footfall.load(options.model).act, options.decisions, options.seed)
    print(f"{len(steps)} decisions. Frames a second: OpenSim {1 / slow:.1f}, twin {1 / fast:.0f}")
    print(f"That is {slow / fast:.0f} times as many.\n")

    def simulator(id: str, **kwargs: Any) -> Any:
        return footfall.make(id, **kwargs).unwrapped.simulator

    real, twin = simulator(OPENSIM), simulator(TWIN)
    found = at_states(steps, real, twin)
    print("| At the same state | RMS value | RMS error | Largest error |\n|---|---|---|---|")
    for name, values in found.items():
        errors = values[:, 1] - values[:, 0]
        print(f"| {name} | {rms(values[:, 0])} | {rms(errors)} | {np.abs(errors).max():.2g} |")

    print("\n| After a decision | Leg angle, degrees | Leg speed, degrees/s | Pelvis, mm/s |")
    print("|---|---|---|---|")
    for substeps in 4, 10, 50:
        stand_in = simulator(TWIN, substeps=substeps)
        print(f"| `substeps: {substeps}` | {one_decision(steps, twin, stand_in)} |")
    loose = simulator(OPENSIM, accuracy=1e-3)
    print(f"| OpenSim, `accuracy: 1e-3` | {one_decision(steps, twin, loose)} |")

    states = [step.before for step in steps]
    print(f"\nMuJoCo's muscles, fitted: RMS error {rms(muscle_errors(states, real))} N")
    print(f"MuJoCo's contacts, fitted: RMS error {rms(contact_errors(states, real, twin))} N")


if __name__ == "__main__":
    main()
