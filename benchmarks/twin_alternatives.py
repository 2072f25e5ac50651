"""How close MuJoCo's own muscles and contacts come to OpenSim's forces.

Identification's search fits each on every other state of a walk. The errors are of the rest.
"""

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np

from footfall.core.identification_config import SearchConfig
from footfall.evaluator.identification.cem import cem
from footfall.sims.prosthetics.simulator import BodyState, Simulator
from footfall.sims.prosthetics.twin.generate import generate

SEARCH = SearchConfig(population=32, elites=6, iterations=15, sigma=0.25)


def held_out(errors: Callable[[np.ndarray, Any], Any], ranges: list[Any], cases: list[Any]) -> Any:
    low, high = np.array(ranges).T

    def cost(candidates: np.ndarray) -> np.ndarray:
        tried = low + candidates * (high - low)
        return np.array([np.mean([errors(x, case) ** 2 for case in cases[::2]]) for x in tried])

    best = low + cem(cost, np.full(len(low), 0.5), SEARCH, np.random.default_rng(0)) * (high - low)
    return [errors(best, case) for case in cases[1::2]]


def muscle_errors(states: list[BodyState], real: Simulator) -> np.ndarray:
    """With a rigid tendon. Each muscle has six parameters of its own."""
    muscles = list(real.skeleton.muscles.values())
    cases: list[list[Any]] = [[] for _ in muscles]
    for state in states:
        real.restore(state)
        for own, muscle in zip(cases, muscles, strict=True):
            of = ("Length", "LengtheningSpeed", "Activation", "TendonForce")
            own.append((muscle, *(getattr(muscle, f"get{name}")(real.state) for name in of)))

    def error(x: np.ndarray, case: Any) -> float:
        muscle, length, speed, activation, force = case
        slack, optimal = muscle.getTendonSlackLength() * x[0], muscle.getOptimalFiberLength() * x[1]
        reach = np.array([slack + 0.75 * optimal, slack + 1.05 * optimal])
        curve = np.array([0.75, 1.05, muscle.getMaxIsometricForce() * x[2], 200, 0, 2, *x[3:]])
        gain = mujoco.mju_muscleGain(length, speed, reach, 1, curve)
        return float(-gain * activation - mujoco.mju_muscleBias(length, reach, 1, curve) - force)

    ranges = [(0.8, 1.25), (0.7, 1.6), (0.5, 1.5), (2, 30), (0, 2), (1.05, 1.8)]
    return np.array([held_out(error, ranges, own) for own in cases])


def contact_errors(states: list[BodyState], real: Simulator, twin: Any) -> np.ndarray:
    """Of each foot's force, with every other force on the skeleton as it truly is."""
    engine, spec = twin.engine, generate(real.model).spec
    spheres, bones = engine.parts.spheres, engine.bones
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], quat=[1, -1, 0, 0])
    for sphere in spheres:
        spec.bodies[sphere["body"]].add_geom(
            size=[sphere["radius"], 0, 0], pos=sphere["at"], contype=0
        )
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    model = spec.compile()
    data, cases = mujoco.MjData(model), []
    for state in states:
        real.restore(state)
        twin.restore(state)
        axes, applied, grounded = engine.parts.axes, np.zeros(model.nv), np.zeros(model.nv)
        data.qpos, data.qvel = bones.qpos, bones.qvel
        mujoco.mj_forward(model, data)
        data.qacc = bones.qacc + axes["slope"] * engine.state.joints[2, axes["coordinate"]]
        mujoco.mj_rne(model, data, 1, applied)
        for sphere, (x, y, z) in zip(spheres, data.geom_xpos[1:], strict=True):
            point = np.array([x, (y - sphere["radius"]) / 2, z])
            mujoco.mj_applyFT(
                model, data, sphere["force"], [0, 0, 0], point, sphere["body"], grounded
            )
        truth = np.array(real.ground_reactions(range(3)))
        cases.append((bones.qpos.copy(), bones.qvel.copy(), applied - grounded, truth))

    def error(x: np.ndarray, case: Any) -> np.ndarray:
        data.qpos, data.qvel, data.qfrc_applied, truth = case
        model.geom_solref, model.geom_friction[:, 0] = (-(10 ** x[0]), -(10 ** x[1])), x[2]
        model.geom_solimp = (x[3] * x[4], x[4], x[5], 0.5, 2)
        model.opt.impratio = 10 ** x[6]
        mujoco.mj_forward(model, data)
        forces, own = np.zeros((2, 3)), np.empty(6)
        for i, contact in enumerate(data.contact):
            mujoco.mj_contactForce(model, data, i, own)
            forces[spheres[contact.geom2 - 1]["foot"]] += own[:3] @ contact.frame.reshape(3, 3)
        return forces - truth

    ranges = [(2, 5), (0.5, 3.5), (0.4, 1.2), (0, 1), (0.05, 0.99), (0.001, 0.1), (-1, 1)]
    return np.array(held_out(error, ranges, cases))
