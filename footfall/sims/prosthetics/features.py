"""The observation: the body as seen from its pelvis, with a name for every value."""

import cmath
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.sims.prosthetics.opensim_package import load_opensim
from footfall.sims.prosthetics.simulator import Simulator
from footfall.sims.prosthetics.skeleton import Skeleton

Doubles = NDArray[np.float64]

TASK_NAMES = ("clock", "target.forward", "target.side", "target.speed", "target.heading")
_MOTION = [f"{quantity}.{axis}" for quantity in ("pos", "vel", "rot", "spin") for axis in "xyz"]
_POS, _VEL, _ROT, _SPIN = range(4)
_NEAR_GROUND = {"near_ground_low": 0.55, "near_ground_high": 0.6}


class Features:
    """The 2018 winner's features.

    They take the heading from XYZ angles, which fold over beyond a quarter turn. With `any_heading`
    they take it from the pelvis's forward axis, and turn angles and spins into that frame too, so
    that they are the same whichever way the walker faces.
    """

    def __init__(self, simulator: Simulator, *, any_heading: bool) -> None:
        self._simulator = simulator
        self._any_heading = any_heading
        skeleton = simulator.skeleton
        bodies = list(skeleton.bodies)
        self._pelvis = bodies.index("pelvis")
        self._shanks = [bodies.index(leg.shank.getName()) for leg in skeleton.legs]
        low_bodies = [name for name in bodies if name.startswith(("talus_", "toes_"))]
        self._low_bodies = [bodies.index(name) for name in low_bodies]
        self._coordinates = {key: c for leg in skeleton.legs for key, c in leg.coordinates.items()}
        self._muscles = dict(sorted(skeleton.muscles.items()))

        motion = [f"{body}.{part}" for body in (*bodies, "com") for part in _MOTION]
        segments = list(_segment_names(skeleton))
        centre = [f"com.{part}" for part in _MOTION[:6]]
        self._segments = np.array([motion.index(name) for name in segments])
        self._centre = np.array([motion.index(name) for name in centre])
        self.body_names = (
            *segments,
            *(f"{joint}.{of}.{i}" for joint, i in self._coordinates for of in ("angle", "speed")),
            *(
                f"{muscle}.{of}"
                for muscle in self._muscles
                for of in ("activation", "fiber_length", "fiber_velocity")
            ),
            *centre,
            *(f"{body}.{level}" for body in low_bodies for level in _NEAR_GROUND),
            "shank_gap",
        )

    def read(self, target: complex, decisions: int) -> tuple[Doubles, Doubles]:
        """The values of `body_names`, and those of `TASK_NAMES`."""
        state = self._simulator.state
        motion, heading = self._motion()
        positions = motion[:, _POS]
        inner: list[float] = []
        for coordinate in self._coordinates.values():
            inner += coordinate.getValue(state), coordinate.getSpeedValue(state)
        for muscle in self._muscles.values():
            inner += (
                muscle.getActivation(state),
                muscle.getFiberLength(state),
                muscle.getFiberVelocity(state),
            )
        feet = [
            min(max(level - 10 * height, 0), 1)
            for height in positions[self._low_bodies, 1].tolist()
            for level in _NEAR_GROUND.values()
        ]
        gap = positions[self._shanks[0]] - positions[self._shanks[1]]
        feet.append(math.hypot(gap[0], gap[2]))
        seen = self._from_pelvis(motion, heading).ravel()
        body = np.concatenate([seen[self._segments], inner, seen[self._centre], feet])
        return body, self._task(target, decisions, heading)

    def _motion(self) -> tuple[Doubles, float]:
        """Each body's and the mass centre's motion, [bodies + 1, 4, 3], and the heading ψ."""
        simulator = self._simulator
        state = simulator.state
        facing = simulator.facing() if self._any_heading else 0.0
        opensim = load_opensim()
        unturn = opensim.Rotation(-facing, opensim.CoordinateAxis(1))
        vectors: list[Any] = []
        for body in simulator.skeleton.bodies.values():
            transform = body.getTransformInGround(state)
            rotation = unturn.multiply(transform.R()) if facing else transform.R()
            vectors += (
                transform.p(),
                body.getLinearVelocityInGround(state),
                rotation.convertRotationToBodyFixedXYZ(),
                body.getAngularVelocityInGround(state),
            )
        model = simulator.model
        vectors += model.calcMassCenterPosition(state), model.calcMassCenterVelocity(state)
        unused = np.zeros(6)  # the mass centre's angles and spin
        motion = np.concatenate([*(vector.to_numpy() for vector in vectors), unused])
        motion = motion.reshape(-1, 4, 3)
        return motion, facing if self._any_heading else float(motion[self._pelvis, _ROT, 1])

    def _from_pelvis(self, motion: Doubles, heading: float) -> Doubles:
        cos, sin = math.cos(heading), math.sin(heading)
        turn = np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])  # applied from the right
        pelvis = motion[self._pelvis]
        seen = motion.copy()
        seen[:, :_ROT] = (motion[:, :_ROT] - pelvis[:_ROT]) @ turn
        # Velocities are those seen by an observer who turns with the pelvis.
        seen[:, _VEL, 0] -= pelvis[_SPIN, 1] * seen[:, _POS, 2]
        seen[:, _VEL, 2] += pelvis[_SPIN, 1] * seen[:, _POS, 0]
        seen[:, _ROT:, 1] -= pelvis[_ROT:, 1]
        seen[self._pelvis] = pelvis
        seen[self._pelvis, _VEL] = pelvis[_VEL] @ turn
        if self._any_heading:
            seen[:, _SPIN] = seen[:, _SPIN] @ turn
        return seen

    def _task(self, target: complex, decisions: int, heading: float) -> Doubles:
        velocity = self._simulator.frame.velocity
        error = (target - velocity) * cmath.rect(1, -heading)
        if self._any_heading:
            to_turn = math.remainder(cmath.phase(target) - heading, math.tau)
        else:  # a target that points backwards asks for backward steps, and no turn
            to_turn = math.remainder(cmath.phase(target), math.pi) - heading
        clock = decisions / 125 - 1
        return np.array([clock, error.real, -error.imag, abs(target) - abs(velocity), to_turn])


def _segment_names(skeleton: Skeleton) -> Iterator[str]:
    """What is observed of each body. Angles that mostly repeat a neighbour's are left out."""
    linear, spin = _MOTION[:6], _MOTION[9:]
    parts = {
        "pelvis": ["pos.y", *linear[3:], "rot.x", "rot.z", *spin],
        "torso": [*linear, "rot.z"],
    }
    for leg in skeleton.legs:
        parts[leg.thigh.getName()] = _MOTION
        parts[leg.shank.getName()] = parts[leg.foot.getName()] = [*linear, "rot.z", *spin]
    for body in skeleton.bodies:
        yield from (f"{body}.{part}" for part in parts.get(body, linear))
