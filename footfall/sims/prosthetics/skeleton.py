"""The parts of an OpenSim model that the tasks read, found by name."""

from dataclasses import dataclass
from typing import Any

from footfall.core.errors import InputError
from footfall.sims.prosthetics.opensim_package import load_opensim

SIDES = ("r", "l")


@dataclass(frozen=True)
class Leg:
    """OpenSim's bodies, coordinates and contact force for one side."""

    side: str
    thigh: Any
    shank: Any
    foot: Any  # the body below the ankle
    coordinates: dict[tuple[str, int], Any]  # by joint and index: hip 0 and 1, knee, ankle
    contact: Any

    @property
    def hip(self) -> Any:
        return self.coordinates[f"hip_{self.side}", 0]

    @property
    def ankle(self) -> Any:
        return self.coordinates[f"ankle_{self.side}", 0]

    @property
    def knee(self) -> Any:
        return self.coordinates[f"knee_{self.side}", 0]


class Skeleton:
    """Raises `InputError` naming the first part that the model lacks."""

    def __init__(self, model: Any) -> None:
        self.bodies = _by_name(model.getBodySet())
        self.muscles = _by_name(model.getMuscles())  # in the order of the action
        self.joints = _by_name(model.getJointSet())
        self._forces = _by_name(model.getForceSet())
        self.pelvis = _part(self.bodies, "body", "pelvis")
        self.head = _part(self.bodies, "body", "head")
        self.legs = tuple(self._leg(side) for side in SIDES)
        self.coordinates = {key: c for leg in self.legs for key, c in leg.coordinates.items()}
        if not self.muscles:
            raise InputError("it has no muscles")

    def _leg(self, side: str) -> Leg:
        segments = []
        coordinates: dict[tuple[str, int], Any] = {}
        for name, count in ((f"hip_{side}", 2), (f"knee_{side}", 1), (f"ankle_{side}", 1)):
            joint = _part(self.joints, "joint", name)
            if joint.numCoordinates() < count:
                raise InputError(f"its joint {name} needs {count} or more coordinates")
            segments.append(self.bodies[joint.getChildFrame().findBaseFrame().getName()])
            coordinates |= {(name, i): joint.get_coordinates(i) for i in range(count)}
        thigh, shank, foot = segments
        kind = load_opensim().HuntCrossleyForce
        for name, force in self._forces.items():
            if name.endswith(f"foot_{side}") and kind.safeDownCast(force):
                if not force.getRecordLabels().get(0).startswith(f"{name}.ground."):
                    raise InputError(f"its force {name} must list the ground's geometry first")
                return Leg(side, thigh, shank, foot, coordinates, force)
        raise InputError(f"it has no HuntCrossleyForce whose name ends in foot_{side}")


def _by_name(components: Any) -> dict[str, Any]:
    return {component.getName(): component for component in components}


def _part(parts: dict[str, Any], kind: str, name: str) -> Any:
    if name not in parts:
        raise InputError(f"it has no {kind} named {name}")
    return parts[name]
