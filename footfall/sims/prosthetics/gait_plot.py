"""Joint angles, ground forces and muscle activations over the stride."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from footfall.sims.prosthetics.frame import CONTACT_LOAD, Doubles
from footfall.sims.prosthetics.pose import Pose
from footfall.sims.prosthetics.simulator import Simulator

SWING_FRAMES = 10  # a foot that is off the ground for less has only bounced
STANCE_LOAD = 0.5  # body weights; a contact that never carries more is a scuff
_PERCENT = np.linspace(0, 100, 101)
_LEGS = (("right", "tab:red"), ("left", "tab:blue"))
_ANGLES = ("Hip flexion", "Hip adduction", "Knee extension", "Ankle dorsiflexion")
_FORCES = ("Ground force, forward", "Ground force, up", "Ground force, to the right")


def foot_strikes(loads: ArrayLike) -> list[int]:
    """The indices at which a foot lands after a swing, and goes on to bear weight."""
    loads = np.asarray(loads)
    touching = loads > CONTACT_LOAD
    contact = np.cumsum(~touching)  # the same number throughout one contact
    down = np.flatnonzero(touching & np.isin(contact, contact[loads > STANCE_LOAD]))
    return [int(index) for index in down[np.diff(down, prepend=-1) > SWING_FRAMES]]


def over_strides(values: Doubles, strikes: Sequence[int]) -> Doubles:
    """[frames, channels] → [strides, channels, 101], each from one strike to the next."""
    frames = np.arange(len(values))
    return np.array(
        [
            [np.interp(np.linspace(start, end, len(_PERCENT)), frames, line) for line in values.T]
            for start, end in pairwise(strikes)
        ]
    )


@dataclass(frozen=True)
class _Axis:
    """What the curves run over."""

    points: Doubles
    label: str
    strikes: list[list[int]]  # for each leg


def gait_figure(poses: Sequence[Pose], simulator: Simulator) -> Figure:
    """Means over each leg's strides; or the whole episode, if a leg made no full stride."""
    loads = np.array([pose.ground_reactions[:, 1] for pose in poses]) / simulator.weight
    strikes = [foot_strikes(leg) for leg in loads.T]
    right, left = (len(leg) - 1 for leg in strikes)
    if min(right, left) > 0:
        axis = _Axis(_PERCENT, "% of stride", strikes)
        title = f"Mean ± SD over {right} right and {left} left strides, from foot strike"
    else:
        seconds = np.linspace(poses[0].seconds, poses[-1].seconds, len(_PERCENT))
        axis = _Axis(seconds, "s", [[0, len(poses) - 1]] * 2)
        title = "The whole episode: it has no full stride of both legs"

    figure = Figure(figsize=(13, 10), layout="constrained")
    figure.suptitle(title)
    rows = figure.add_gridspec(3, 1, height_ratios=(1, 1, 1.3))
    angles, forces, muscles = (
        list(rows[row].subgridspec(1, columns).subplots(squeeze=False)[0])
        for row, columns in enumerate((len(_ANGLES), len(_FORCES), len(_LEGS)))
    )
    for panel, name in zip(angles + forces, _ANGLES + _FORCES, strict=True):
        panel.set(title=name, xlabel=axis.label, xlim=axis.points[[0, -1]])
        panel.grid(alpha=0.3)
    angles[0].set_ylabel("degrees")
    forces[0].set_ylabel("body weights")

    for leg, (name, colour) in enumerate(_LEGS):
        values = np.hstack([_angles(poses, simulator, leg), _forces(poses, simulator, leg)])
        curves = over_strides(values, axis.strikes[leg])
        for panel, mean, sd in zip(angles + forces, curves.mean(0), curves.std(0), strict=True):
            panel.plot(axis.points, mean, color=colour, label=name)
            panel.fill_between(axis.points, mean - sd, mean + sd, color=colour, alpha=0.2, lw=0)
        _plot_activations(muscles[leg], poses, simulator, leg, axis)
    angles[0].legend()
    figure.colorbar(muscles[0].images[0], ax=muscles)
    return figure


def _angles(poses: Sequence[Pose], simulator: Simulator, leg: int) -> Doubles:
    names = [coordinate.getName() for coordinate in simulator.model.getCoordinateSet()]
    wanted = simulator.skeleton.legs[leg].coordinates.values()
    columns = [names.index(coordinate.getName()) for coordinate in wanted]
    return np.degrees(np.array([pose.coordinates[columns] for pose in poses], np.float64))


def _forces(poses: Sequence[Pose], simulator: Simulator, leg: int) -> Doubles:
    """In the frame of the pelvis's heading, so that strides before and after a turn agree."""
    x, up, z = np.array([pose.ground_reactions[leg, :3] for pose in poses]).T / simulator.weight
    level = (x - 1j * z) * np.exp(-1j * np.array([pose.facing for pose in poses]))
    return np.column_stack([level.real, up, -level.imag])


def _plot_activations(
    panel: Axes, poses: Sequence[Pose], simulator: Simulator, leg: int, axis: _Axis
) -> None:
    names = list(simulator.skeleton.muscles)
    # Muscles of neither side, such as the trunk's, appear with both legs.
    other = f"_{simulator.skeleton.legs[1 - leg].side}"
    rows = [row for row, name in enumerate(names) if not name.endswith(other)]
    activations = over_strides(np.array([pose.activations for pose in poses]), axis.strikes[leg])
    panel.imshow(
        activations.mean(0)[rows],
        cmap="inferno",
        vmin=0,
        vmax=1,
        aspect="auto",
        interpolation="nearest",
        extent=(axis.points[0], axis.points[-1], len(rows) - 0.5, -0.5),
    )
    panel.set_yticks(range(len(rows)), [names[row] for row in rows])
    panel.set(title=f"Activation, {_LEGS[leg][0]} leg", xlabel=axis.label)
