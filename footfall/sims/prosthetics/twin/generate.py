"""Reads a model through OpenSim, and gives MuJoCo's skeleton and the twin's parts."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from footfall.core.errors import InputError
from footfall.sims.prosthetics.frame import Doubles
from footfall.sims.prosthetics.opensim_package import load_opensim
from footfall.sims.prosthetics.pose import placement
from footfall.sims.prosthetics.twin import parts
from footfall.sims.prosthetics.twin.parts import FIXED, GRID, Parts, Records

Fields = dict[str, Any]
_FORCES = (
    "Thelen2003Muscle",
    "HuntCrossleyForce",
    "CoordinateLimitForce",
    "SpringGeneralizedForce",
)


@dataclass(frozen=True)
class Blueprint:
    spec: Any  # MuJoCo's description of the skeleton
    skeleton: Any  # and its model
    pose: Doubles  # of its joints; a locked one stays there
    parts: Parts
    coordinates: tuple[str, ...]  # those that are free, in the state's order


def generate(model: Any) -> Blueprint:
    """Raises `InputError` naming the first part of the model that the twin cannot follow."""
    return _Reader(model).blueprint()


class _Reader:
    def __init__(self, model: Any) -> None:
        self._opensim, self._model, self._state = load_opensim(), model, model.getWorkingState()
        self._coordinates = {each.getName(): each for each in model.getCoordinateSet()}
        self._free = [n for n, c in self._coordinates.items() if not c.getLocked(self._state)]
        self._curves: list[Doubles] = []
        self._spec = mujoco.MjSpec()
        self._spec.option.gravity = model.getGravity().to_numpy()
        self._axes: dict[str, Fields] = {}  # by the name of MuJoCo's joint
        self._pose: dict[str, float] = {}
        for constraint in model.getConstraintSet():
            raise _unknown(constraint)
        for name, coordinate in self._coordinates.items():
            if coordinate.getDefaultIsPrescribed():
                raise InputError(f"the twin cannot prescribe the motion of {name}")
        self._attach(model.getGround().getName(), self._spec.worldbody)
        try:
            self._skeleton = self._spec.compile()
        except ValueError as error:
            raise InputError(f"MuJoCo refuses it: {' '.join(str(error).split())}") from error

    def blueprint(self) -> Blueprint:
        skeleton = self._skeleton
        forces: dict[str, list[Any]] = {kind: [] for kind in _FORCES}
        for force in self._model.getForceSet():
            if (kind := force.getConcreteClassName()) not in forces or not force.get_appliesForce():
                raise _unknown(force)
            forces[kind].append(getattr(self._opensim, kind).safeDownCast(force))
        muscles, contacts, limits, springs = forces.values()
        joints = [skeleton.joint(i).name for i in range(skeleton.njnt)]
        axes = [
            self._axes[name] | {"parent": skeleton.dof_parentid[i], "body": skeleton.dof_bodyid[i]}
            for i, name in enumerate(joints)
        ]
        points: list[Fields] = []
        fibres = []
        for muscle in muscles:
            first = len(points)
            points += self._points(muscle)
            fibres.append(_muscle(muscle) | {"first": first, "end": len(points)})
        made = Parts(
            np.array(self._curves),
            _records(parts.AXIS, axes),
            _records(parts.POINT, points),
            _records(parts.MUSCLE, fibres),
            _records(
                parts.SPHERE, [s for foot in enumerate(contacts) for s in self._spheres(*foot)]
            ),
            _records(parts.LIMIT, self._on_free(limits, self._limit)),
            _records(parts.SPRING, self._on_free(springs, _spring)),
        )
        pose = np.array([self._pose[name] for name in joints])
        return Blueprint(self._spec, skeleton, pose, made, (*self._free,))

    def _attach(self, name: str, parent: Any) -> None:
        for joint in self._model.getJointSet():
            if joint.getParentFrame().findBaseFrame().getName() != name:
                continue
            body = self._model.getBodySet().get(joint.getChildFrame().findBaseFrame().getName())
            on_parent, on_child = _offset(joint.getParentFrame()), _offset(joint.getChildFrame())
            turn, quaternion = on_parent[:, :3] @ on_child[:, :3].T, np.empty(4)
            mujoco.mju_mat2Quat(quaternion, turn.ravel())
            shift = on_parent[:, 3] - turn @ on_child[:, 3]
            child = parent.add_body(name=body.getName(), pos=shift, quat=quaternion)
            if body.getMass():
                child.explicitinertial, child.mass = True, body.getMass()
                child.ipos = body.getMassCenter().to_numpy()
                child.fullinertia = [body.get_inertia().get(i) for i in range(6)]
            for kind, direction, coordinate, function in self._motions(joint):
                label = f"{joint.getName()}.{len(self._axes)}"
                self._pose[label] = self._at_rest(function, coordinate)
                if coordinate in self._free or self._pose[label]:
                    along = on_child[:, :3] @ direction
                    child.add_joint(name=label, type=kind, pos=on_child[:, 3], axis=along)
                    self._axes[label] = self._following(coordinate, function)
            self._attach(body.getName(), child)

    def _motions(self, joint: Any) -> Iterator[tuple[Any, Doubles, str | None, Any]]:
        """Slides along the parent's axes, then turns about the child's own, as MuJoCo has them."""
        opensim, kinds = self._opensim, mujoco.mjtJoint
        if opensim.PinJoint.safeDownCast(joint):
            name = joint.getCoordinate().getName()
            yield kinds.mjJNT_HINGE, np.eye(3)[2], name, opensim.LinearFunction(1, 0)
        elif custom := opensim.CustomJoint.safeDownCast(joint):
            for i in 3, 4, 5, 0, 1, 2:
                axis = custom.getSpatialTransform().getTransformAxis(i)
                if (count := axis.getCoordinateNames().size()) > 1:
                    raise _unknown(joint)
                name = axis.get_coordinates(0) if count else None
                kind = kinds.mjJNT_HINGE if i < 3 else kinds.mjJNT_SLIDE
                yield kind, axis.get_axis().to_numpy(), name, axis.getFunction()
        elif not opensim.WeldJoint.safeDownCast(joint):
            raise _unknown(joint)

    def _at_rest(self, function: Any, coordinate: str | None) -> float:
        value = self._coordinates[coordinate].getDefaultValue() if coordinate else 0.0
        return float(function.calcValue(self._opensim.Vector(1, value)))

    def _following(self, coordinate: str | None, *functions: Any) -> Fields:
        """The fields of a part that these functions of a coordinate move."""
        if coordinate is None or coordinate not in self._free:
            return {"coordinate": FIXED, "curve": FIXED}
        opensim, first = self._opensim, len(self._curves)
        places = [opensim.Vector(1, x) for x in GRID.tolist()]
        for function in functions:
            values = np.array([function.calcValue(place) for place in places])
            slopes = np.gradient(values, GRID)
            self._curves.append(np.column_stack([values, slopes, np.gradient(slopes, GRID)]))
        return {"coordinate": self._free.index(coordinate), "curve": first if functions else FIXED}

    def _on_body(self, frame: Any, location: Any) -> Fields:
        offset, name = _offset(frame), frame.findBaseFrame().getName()
        body = 0 if name == self._model.getGround().getName() else self._skeleton.body(name).id
        return {"body": body, "at": offset[:, :3] @ location.to_numpy() + offset[:, 3]}

    def _points(self, muscle: Any) -> Iterator[Fields]:
        opensim, path = self._opensim, muscle.getGeometryPath()
        for wrap in path.getWrapSet():
            raise _unknown(wrap)
        for point in path.getPathPointSet():
            fields = self._on_body(point.getParentFrame(), point.getLocation(self._state))
            fields |= {"is_on": True, "low": -math.inf, "high": math.inf} | self._following(None)
            if moving := opensim.MovingPathPoint.safeDownCast(point):
                names = {getattr(moving, f"get{axis}Coordinate")().getName() for axis in "XYZ"}
                if len(names) > 1 or not np.array_equal(_offset(point.getParentFrame()), _SAME):
                    raise _unknown(point)
                functions = (getattr(moving, f"get_{axis}_location")() for axis in "xyz")
                fields |= self._following(*names, *functions)
                leader = moving.getXCoordinate()
                fields |= {"least": leader.getRangeMin(), "most": leader.getRangeMax()}
            elif some := opensim.ConditionalPathPoint.safeDownCast(point):
                fields |= self._following(some.getCoordinate().getName())
                fields |= {"low": some.get_range(0), "high": some.get_range(1)}
                fields["is_on"] = some.isActive(self._state)
            yield fields

    def _spheres(self, foot: int, force: Any) -> Iterator[Fields]:
        opensim, skeleton = self._opensim, self._skeleton
        # The bindings give no way to these names, and the XML that OpenSim writes is ill-formed.
        names, *other_materials = re.findall(r"<geometry>(.*?)</geometry>", force.dump())
        if other_materials:
            raise _unknown(force)
        ground, *shapes = map(self._model.getContactGeometrySet().get, names.split())
        level = placement(ground.getTransform())  # a half space is solid along its own x
        if not (opensim.ContactHalfSpace.safeDownCast(ground) and level[1, 3] == 0):
            raise _unknown(ground)
        if not np.allclose(level[:, 0], (0, -1, 0), atol=1e-6):
            raise _unknown(ground)
        # Simbody's two surfaces of one material share the overlap equally.
        modulus = (force.getStiffness() ** (2 / 3) / 2) ** 1.5
        for shape in shapes:
            if not (sphere := opensim.ContactSphere.safeDownCast(shape)):
                raise _unknown(shape)
            fields = self._on_body(sphere.getFrame(), sphere.get_location())
            moved = skeleton.body_weldid[fields["body"]]
            yield fields | {
                "axis": skeleton.body_dofadr[moved] + skeleton.body_dofnum[moved] - 1,
                "foot": foot,
                "radius": sphere.getRadius(),
                "hertz": 4 / 3 * modulus * math.sqrt(sphere.getRadius()),
                "dissipation": force.getDissipation(),
                "static": force.getStaticFriction(),
                "dynamic": force.getDynamicFriction(),
                "viscous": force.getViscousFriction(),
                "slip": force.getTransitionVelocity(),
            }

    def _on_free(self, forces: list[Any], read: Any) -> list[Fields]:
        names = [force.get_coordinate() for force in forces]
        return [
            read(force) | {"coordinate": self._free.index(name)}
            for force, name in zip(forces, names, strict=True)
            if name in self._free
        ]

    def _limit(self, force: Any) -> Fields:
        kind = self._coordinates[force.get_coordinate()].getMotionType()
        unit = math.radians(1) if kind == self._opensim.Coordinate.Rotational else 1.0
        return {
            "low": force.getLowerLimit() * unit,
            "high": force.getUpperLimit() * unit,
            "transition": force.getTransition() * unit,
            "low_stiffness": force.getLowerStiffness() / unit,
            "high_stiffness": force.getUpperStiffness() / unit,
            "damping": force.getDamping() / unit,
        }


def _spring(force: Any) -> Fields:
    return {
        "rest": force.getRestLength(),
        "stiffness": force.getStiffness(),
        "damping": force.getViscosity(),
    }


def _muscle(muscle: Any) -> Fields:
    if muscle.get_ignore_tendon_compliance() or muscle.get_ignore_activation_dynamics():
        raise InputError(f"the twin needs the tendon and activation of {muscle.getName()} on")
    optimal = muscle.getOptimalFiberLength()
    return {
        "strength": muscle.getMaxIsometricForce(),
        "optimal": optimal,
        "slack": muscle.getTendonSlackLength(),
        "width": optimal * math.sin(muscle.getPennationAngleAtOptimalFiberLength()),
        "shortest": max(muscle.getMinimumFiberLength(), optimal / 100),
        "speed": muscle.getMaxContractionVelocity(),
        "rise": muscle.getActivationTimeConstant(),
        "decay": muscle.getDeactivationTimeConstant(),
        "least": muscle.getMinimumActivation(),
        "tendon_strain": muscle.get_FmaxTendonStrain(),
        "passive_strain": muscle.get_FmaxMuscleStrain(),
        "passive_shape": muscle.get_KshapePassive(),
        "active_shape": muscle.get_KshapeActive(),
        "concentric": muscle.get_Af(),
        "eccentric": muscle.get_Flen(),
        "linear_from": muscle.get_fv_linear_extrap_threshold(),
    }


_SAME = np.eye(3, 4)


def _offset(frame: Any) -> Doubles:
    return placement(frame.findTransformInBaseFrame())


def _records(kind: np.dtype[Any], rows: list[Fields]) -> Records:
    made = np.zeros(len(rows), kind)
    for record, fields in zip(made, rows, strict=True):
        for name, value in fields.items():
            record[name] = value
    return made


def _unknown(part: Any) -> InputError:
    return InputError(f"the twin cannot follow the {part.getConcreteClassName()} {part.getName()}")
