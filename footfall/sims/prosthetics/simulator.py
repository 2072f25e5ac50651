"""An OpenSim model that advances one frame at a time under muscle excitations."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from footfall.core.errors import InputError, RunError
from footfall.sims.prosthetics.frame import FRAME_SECONDS, Detail, Doubles, Frame
from footfall.sims.prosthetics.opensim_package import load_opensim
from footfall.sims.prosthetics.skeleton import Skeleton


class IntegratorError(RunError):
    """The simulation broke down. This is a fault of the simulator, and no fall."""


@dataclass(frozen=True)
class BodyState:
    index: int
    values: list[float]  # Simbody's y: coordinates, speeds, muscle states
    excitations: list[float]


class Simulator:
    frame: Frame  # what rewards read

    def __init__(self, path: Path, accuracy: float, detail: Detail | None) -> None:
        self._opensim = load_opensim()
        self.path = path
        self._accuracy = accuracy
        self._detail = detail
        if not path.is_file():
            raise InputError(f"there is no OpenSim model file {path}")
        try:
            self.model = self._opensim.Model(str(path))
            self.model.initSystem()
            self._controls = self._add_controls()
            self.skeleton = Skeleton(self.model)
            mass = self.model.getTotalMass(self.model.getWorkingState())
            self.weight: float = -mass * self.model.getGravity().get(1)
            if not self.weight > 0:
                raise InputError("its gravity must pull along -y")
            self.reset()
        except (InputError, RuntimeError) as error:
            raise InputError(f"cannot use the model {path}: {one_line(error)}") from error

    @property
    def state(self) -> Any:
        """Simbody's, realised to accelerations."""
        return self._state

    def _add_controls(self) -> list[Any]:
        opensim = self._opensim
        controller = opensim.PrescribedController()
        for muscle in self.model.getMuscles():
            controller.addActuator(muscle)
            controller.prescribeControlForActuator(muscle.getName(), opensim.Constant(1.0))
        self.model.addController(controller)
        self.model.initSystem()  # replaces the controller's functions, so they are fetched after it
        functions = controller.get_ControlFunctions()
        return [opensim.Constant.safeDownCast(functions.get(i)) for i in range(functions.getSize())]

    def excite(self, excitations: Sequence[float]) -> None:
        for control, excitation in zip(self._controls, excitations, strict=True):
            control.setValue(excitation)

    def reset(self) -> None:
        # The integrator's first step reads the controls, so the last action would carry over.
        self.excite([1.0] * len(self._controls))
        state = self.model.initializeState()
        self.model.equilibrateMuscles(state)
        self._start(state, 0)

    def advance(self) -> Frame:
        index = self.frame.index + 1
        end = index * FRAME_SECONDS
        try:
            state = self._integrate(end)
            # OpenSim reports some failures only in its log, and returns early.
            if not (math.isclose(state.getTime(), end) and math.isfinite(state.getY().sum())):
                raise RuntimeError("it stopped early, or the state is not finite")
            self._arrive(state, index)
        except RuntimeError as error:
            message = f"OpenSim's integrator failed in frame {index}: {one_line(error)}"
            raise IntegratorError(message) from error
        return self.frame

    def _integrate(self, end: float) -> Any:
        """A call of its own, so that a benchmark can time it."""
        return self._manager.integrate(end)

    def save(self) -> BodyState:
        excitations = [control.getValue() for control in self._controls]
        return BodyState(self.frame.index, self.state.getY().to_numpy().tolist(), excitations)

    def restore(self, saved: BodyState) -> None:
        if (len(saved.values), len(saved.excitations)) != (
            self._state.getNY(),
            len(self._controls),
        ):
            raise InputError("the saved state is of another body")
        self.excite(saved.excitations)
        state = self.model.initializeState()
        state.setY(self._opensim.Vector.createFromMat(np.array(saved.values)))
        self._start(state, saved.index)

    def place(self, index: int, coordinates: Mapping[str, tuple[float, float]]) -> None:
        """Starts from these values and speeds, with each muscle at rest and in equilibrium."""
        model = self.model
        state = model.initializeState()
        for name, (value, speed) in coordinates.items():
            coordinate = model.getCoordinateSet().get(name)
            coordinate.setValue(state, float(value), False)
            coordinate.setSpeedValue(state, float(speed))
        if model.getConstraintSet().getSize():
            model.assemble(state)
        model.realizeVelocity(state)
        self.excite([muscle.getActivation(state) for muscle in self.skeleton.muscles.values()])
        model.equilibrateMuscles(state)
        self._start(state, index)

    def _start(self, state: Any, index: int) -> None:
        state.setTime(index * FRAME_SECONDS)
        manager = self._opensim.Manager(self.model)
        manager.setIntegratorAccuracy(self._accuracy)
        manager.setWriteToStorage(False)
        manager.setPerformAnalyses(False)
        manager.initialize(state)
        self._arrive(state, index)
        self._manager = manager  # only now: the old one owns the old state

    def _arrive(self, state: Any, index: int) -> None:
        # The next frame starts from these accelerations, under this frame's excitations. The
        # challenges' simulator does the same, and the motion differs without it.
        self.model.realizeAcceleration(state)
        self._state = state
        skeleton = self.skeleton
        position = skeleton.pelvis.getPositionInGround(state)
        velocity = skeleton.pelvis.getLinearVelocityInGround(state)
        effort = math.hypot(*self.activations()) ** 2
        frame = Frame(index, _in_plane(position), position.get(1), _in_plane(velocity), effort)
        if self._detail == "posture":
            frame.head = _in_plane(skeleton.head.getPositionInGround(state))
            frame.shanks = tuple(leg.shank.getPositionInGround(state)[0] for leg in skeleton.legs)
            frame.knees = tuple(leg.knee.getValue(state) for leg in skeleton.legs)
        elif self._detail == "balance":
            frame.head = _in_plane(skeleton.head.getPositionInGround(state))
            feet = (leg.foot.getPositionInGround(state) for leg in skeleton.legs)
            frame.feet = tuple(map(_in_plane, feet))
        elif self._detail == "loads":
            frame.loads = tuple(up / self.weight for (up,) in self.ground_reactions((1,)))
        self.frame = frame

    def activations(self) -> list[float]:
        return [muscle.getActivation(self.state) for muscle in self.skeleton.muscles.values()]

    def motion(self, facing: float) -> Doubles:
        """Each body's and then the mass centre's, [bodies + 1, 4, 3], in the ground's frame.

        The four are position, velocity, XYZ angles from the heading `facing`, and spin.
        """
        state, opensim = self.state, self._opensim
        unturn = opensim.Rotation(-facing, opensim.CoordinateAxis(1))
        vectors: list[Any] = []
        for body in self.skeleton.bodies.values():
            transform = body.getTransformInGround(state)
            rotation = unturn.multiply(transform.R()) if facing else transform.R()
            vectors += (
                transform.p(),
                body.getLinearVelocityInGround(state),
                rotation.convertRotationToBodyFixedXYZ(),
                body.getAngularVelocityInGround(state),
            )
        vectors += (
            self.model.calcMassCenterPosition(state),
            self.model.calcMassCenterVelocity(state),
        )
        unused = np.zeros(6)  # the mass centre's angles and spin
        return np.concatenate([*(v.to_numpy() for v in vectors), unused]).reshape(-1, 4, 3)

    def leg_states(self) -> Doubles:
        """[`skeleton.coordinates`, 2]: value and speed."""
        state, coordinates = self.state, self.skeleton.coordinates.values()
        return np.array([(each.getValue(state), each.getSpeedValue(state)) for each in coordinates])

    def muscle_states(self) -> Doubles:
        """[muscles, 3]: activation, fibre length and fibre velocity."""
        state = self.state
        return np.array(
            [
                (
                    each.getActivation(state),
                    each.getFiberLength(state),
                    each.getFiberVelocity(state),
                )
                for each in self.skeleton.muscles.values()
            ]
        )

    def ground_reactions(self, components: Sequence[int] = range(6)) -> list[list[float]]:
        """For each leg, the ground's force on it (N), and its torque about the origin (N m)."""
        on_ground = [leg.contact.getRecordValues(self.state) for leg in self.skeleton.legs]
        return [[-values.get(i) for i in components] for values in on_ground]

    def facing(self) -> float:
        """The angle from x to the pelvis's forward axis, leftwards, in (−π, π]."""
        rotation = self.skeleton.pelvis.getTransformInGround(self.state).R()
        return math.atan2(-rotation.get(2, 0), rotation.get(0, 0))


def _in_plane(vector: Any) -> complex:
    return complex(vector.get(0), -vector.get(2))


def one_line(error: Exception) -> str:
    """An OpenSim message without the places in its C++ source."""
    noise = r"^std::exception in '.*?': |SimTK Exception .*?\(\): | \(Required condition .*"
    return re.sub(noise, "", " ".join(str(error).split()))
