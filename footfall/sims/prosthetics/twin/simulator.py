"""The twin behind the OpenSim simulator's interface."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, override

import numpy as np

from footfall.sims.prosthetics.frame import FRAME_SECONDS, Detail, Doubles, Frame
from footfall.sims.prosthetics.simulator import BodyState, IntegratorError, Simulator
from footfall.sims.prosthetics.twin.engine import Engine


class Twin(Simulator):
    """Steps without OpenSim, whose model stays beside it for start states, pictures and files.

    Saved states are OpenSim's, so an episode can move between the two. It serves the 2018 tasks.
    """

    def __init__(self, path: Path, accuracy: float, detail: Detail | None, substeps: int) -> None:
        self._substeps = substeps
        self._standing: Doubles | None = None
        self._mirrored: Frame | None = None  # the frame that OpenSim's state holds
        super().__init__(path, accuracy, detail)

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.model, self.skeleton)

    @cached_property
    def _rows(self) -> list[int]:
        """Of the pelvis, the head, the shanks and the feet, in `motion`."""
        skeleton = self.skeleton
        shanks, feet = zip(*((leg.shank, leg.foot) for leg in skeleton.legs), strict=True)
        bodies = skeleton.pelvis, skeleton.head, *shanks, *feet
        return [list(skeleton.bodies).index(body.getName()) for body in bodies]

    @property
    @override
    def state(self) -> Any:
        if self._mirrored is not self.frame:
            self._state.setY(self._opensim.Vector.createFromMat(self.engine.values()))
            self._state.setTime(self.frame.index * FRAME_SECONDS)
            self.model.realizeAcceleration(self._state)
            self._mirrored = self.frame
        return self._state

    @override
    def excite(self, excitations: Sequence[float]) -> None:
        self.engine.state.excitations[:] = excitations

    @override
    def reset(self) -> None:
        if self._standing is None:
            super().reset()  # as long as ten decisions take, so it is done once
            self._standing = self.engine.values()
        self.engine.load(self._standing)
        self._step(0, 0)

    @override
    def advance(self) -> Frame:
        return self._step(self._substeps, self.frame.index + 1)

    @override
    def save(self) -> BodyState:
        engine = self.engine
        return BodyState(
            self.frame.index, engine.values().tolist(), engine.state.excitations.tolist()
        )

    @override
    def _start(self, state: Any, index: int) -> None:
        self._state = state
        self.engine.load(state.getY().to_numpy())
        self._step(0, index)

    def _step(self, substeps: int, index: int) -> Frame:
        effort, motion = self.engine.step(substeps), self.engine.motion
        if math.isnan(effort):
            raise IntegratorError(f"the twin's integrator failed in frame {index}")
        (x, height, z), (forward, _, right) = motion[self._rows[0], :2].tolist()
        self.frame = frame = Frame(index, complex(x, -z), height, complex(forward, -right), effort)
        if self._detail == "posture":
            head, *shanks = motion[self._rows[1:4], 0].tolist()
            angles = dict(zip(self.skeleton.coordinates, self.leg_states()[:, 0], strict=True))
            frame.head, frame.shanks = complex(head[0], -head[2]), tuple(at[0] for at in shanks)
            frame.knees = tuple(float(angles[f"knee_{leg.side}", 0]) for leg in self.skeleton.legs)
        elif self._detail == "balance":
            places = motion[:, 0].tolist()
            head, _, _, *feet = (complex(places[i][0], -places[i][2]) for i in self._rows[1:])
            frame.head, frame.feet = head, tuple(feet)
        return frame

    @override
    def motion(self, facing: float) -> Doubles:
        return super().motion(facing) if facing else self.engine.motion

    @override
    def leg_states(self) -> Doubles:
        return self.engine.leg_states()

    @override
    def muscle_states(self) -> Doubles:
        states = self.engine.state.muscles.copy()
        np.maximum(states[:, 0], self.engine.parts.muscles["least"], out=states[:, 0])
        return states
