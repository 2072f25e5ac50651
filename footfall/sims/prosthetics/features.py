"""The observation: the body as seen from its pelvis, with a name for every value."""

import cmath
import math
from collections.abc import Iterator

import numpy as np

from footfall.sims.prosthetics.frame import Doubles
from footfall.sims.prosthetics.simulator import Simulator
from footfall.sims.prosthetics.skeleton import Skeleton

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
        muscles, coordinates = sorted(skeleton.muscles), skeleton.coordinates
        self._muscles = np.array([list(skeleton.muscles).index(name) for name in muscles])

        motion = [f"{body}.{part}" for body in (*bodies, "com") for part in _MOTION]
        segments = list(_segment_names(skeleton))
        centre = [f"com.{part}" for part in _MOTION[:6]]
        self._segments = np.array([motion.index(name) for name in segments])
        self._centre = np.array([motion.index(name) for name in centre])
        self.body_names = (
            *segments,
            *(f"{joint}.{of}.{i}" for joint, i in coordinates for of in ("angle", "speed")),
            *(
                f"{muscle}.{of}"
                for muscle in muscles
                for of in ("activation", "fiber_length", "fiber_velocity")
            ),
            *centre,
            *(f"{body}.{level}" for body in low_bodies for level in _NEAR_GROUND),
            "shank_gap",
        )

    def read(self, target: complex, decisions: int) -> tuple[Doubles, Doubles]:
        """The values of `body_names`, and those of `TASK_NAMES`."""
        simulator = self._simulator
        facing = simulator.facing() if self._any_heading else 0.0
        motion = simulator.motion(facing)
        heading = facing if self._any_heading else float(motion[self._pelvis, _ROT, 1])
        positions = motion[:, _POS]
        feet = [
            min(max(level - 10 * height, 0), 1)
            for height in positions[self._low_bodies, 1].tolist()
            for level in _NEAR_GROUND.values()
        ]
        gap = positions[self._shanks[0]] - positions[self._shanks[1]]
        feet.append(math.hypot(gap[0], gap[2]))
        seen = self._from_pelvis(motion, heading).ravel()
        legs, muscles = simulator.leg_states().ravel(), simulator.muscle_states()[self._muscles]
        body = np.concatenate(
            [seen[self._segments], legs, muscles.ravel(), seen[self._centre], feet]
        )
        return body, self._task(target, decisions, heading)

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
