"""An episode as the tables that OpenSim's GUI and tools load."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from footfall.sims.prosthetics.frame import Doubles
from footfall.sims.prosthetics.opensim_package import load_opensim
from footfall.sims.prosthetics.pose import Pose
from footfall.sims.prosthetics.simulator import Simulator
from footfall.sims.prosthetics.skeleton import SIDES


def write_coordinates(path: Path, poses: Sequence[Pose], simulator: Simulator) -> None:
    """Every coordinate, with angles in degrees."""
    rotational = load_opensim().Coordinate.Rotational
    coordinates = list(simulator.model.getCoordinateSet())
    angles = [coordinate.getMotionType() == rotational for coordinate in coordinates]
    values = np.array([pose.coordinates for pose in poses])
    names = [coordinate.getName() for coordinate in coordinates]
    _write(path, poses, names, np.where(angles, np.degrees(values), values), in_degrees=True)


def write_states(path: Path, poses: Sequence[Pose], simulator: Simulator) -> None:
    """Every state variable: coordinates, speeds, activations and fibre lengths."""
    variables = simulator.model.getStateVariableNames()
    names = [variables.get(i) for i in range(variables.getSize())]
    _write(path, poses, names, np.array([pose.state_variables for pose in poses]))


def write_ground_forces(path: Path, poses: Sequence[Pose], simulator: Simulator) -> None:
    """Each foot's force, point and torque for OpenSim's external loads. The point is the origin."""
    names = [
        f"ground_{quantity.format(side)}{axis}"
        for side in SIDES
        for quantity in ("force_{}_v", "force_{}_p", "torque_{}_")
        for axis in "xyz"
    ]
    force, torque = np.split(np.array([pose.ground_reactions for pose in poses]), 2, axis=-1)
    values = np.concatenate([force, np.zeros_like(force), torque], axis=-1)
    _write(path, poses, names, values.reshape(len(poses), -1))


def _write(
    path: Path, poses: Sequence[Pose], names: list[str], rows: Doubles, *, in_degrees: bool = False
) -> None:
    opensim = load_opensim()
    seconds = opensim.StdVectorDouble([pose.seconds for pose in poses])
    table = opensim.TimeSeriesTable(seconds, opensim.Matrix.createFromMat(rows), names)
    table.addTableMetaDataString("inDegrees", "yes" if in_degrees else "no")
    table.addTableMetaDataString("nRows", str(len(rows)))
    table.addTableMetaDataString("nColumns", str(1 + len(names)))
    opensim.STOFileAdapter.write(table, str(path))
