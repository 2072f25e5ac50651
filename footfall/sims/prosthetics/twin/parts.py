"""The twin as arrays that compiled code can read. Lengths are in m, angles in rad, forces in N."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numba
import numpy as np
from numpy.typing import NDArray

from footfall.sims.prosthetics.frame import Doubles

Records = NDArray[Any]
Integers = NDArray[np.int32]
Vector = tuple[float, float, float]

# A curve is a function of one coordinate: its value, slope and curvature at these points.
GRID = np.linspace(-np.pi, np.pi, 513)
FIXED = -1  # in place of a coordinate's or a curve's number


def _record(integers: str, numbers: str, vectors: str = "") -> np.dtype[Any]:
    return np.dtype(
        [(name, np.int64) for name in integers.split()]
        + [(name, np.float64) for name in numbers.split()]
        + [(name, np.float64, 3) for name in vectors.split()]
    )


# `generate` fills the records. `slope`, `is_on`, `span`, `world`, `drift`, `length`, `tension` and
# `force` are results of the latest step.
AXIS = _record("coordinate curve parent body", "slope")  # one of MuJoCo's joints
# A point of a muscle's path. It may slide on three curves, or count in a coordinate's range only.
POINT = _record("body coordinate curve is_on", "low high least most span", "at world drift")
MUSCLE = _record(
    "first end",  # its points
    "strength optimal slack width shortest speed rise decay least"  # as `generate` reads them
    " tendon_strain passive_strain passive_shape active_shape concentric eccentric linear_from"
    " length tension",
)
SPHERE = _record(
    "body axis foot", "radius hertz dissipation static dynamic viscous slip", "at force"
)
LIMIT = _record("coordinate", "low high low_stiffness high_stiffness damping transition")
SPRING = _record("coordinate", "rest stiffness damping")


class Parts(NamedTuple):
    """OpenSim's joints and forces."""

    curves: Doubles  # [curves, grid, 3]
    axes: Records
    points: Records
    muscles: Records
    spheres: Records
    limits: Records
    springs: Records


class Skeletal(NamedTuple):
    """Views of MuJoCo's model and data, under MuJoCo's names. Body 0 is the ground."""

    model: int  # the addresses of the two
    data: int
    order: Integers  # its number for each of OpenSim's bodies
    qpos: Doubles
    qvel: Doubles
    qacc: Doubles
    qfrc_bias: Doubles
    xpos: Doubles
    xipos: Doubles
    xmat: Doubles
    subtree_com: Doubles
    cdof: Doubles
    cvel: Doubles
    M: Doubles
    M_rowadr: Integers
    M_rownnz: Integers
    M_colind: Integers
    body_mass: Doubles
    body_parentid: Integers


class State(NamedTuple):
    joints: Doubles  # [3, free coordinates]: values, speeds, accelerations
    muscles: Doubles  # [muscles, 3]: activation, fibre length, fibre velocity
    excitations: Doubles


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Compiled on first use and kept on disk. Division by zero gives no error, but infinity."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined[F: Callable[..., Any]](function: F) -> F:
    """For a small function that takes arrays, whose passing would cost more than its work."""
    return cast(F, numba.njit(forceinline=True, error_model="numpy")(function))


@inlined
def on_curve(curves: Doubles, curve: int, x: float) -> Vector:
    """Value, slope and curvature. Past the grid a curve goes straight on, as OpenSim's do."""
    inside = min(max(x, -np.pi), np.pi) if np.isfinite(x) else 0.0
    place = (inside + np.pi) * ((len(GRID) - 1) / (2 * np.pi))
    i = min(int(place), len(GRID) - 2)
    after = place - i
    value = curves[curve, i, 0] * (1 - after) + curves[curve, i + 1, 0] * after
    slope = curves[curve, i, 1] * (1 - after) + curves[curve, i + 1, 1] * after
    curvature = curves[curve, i, 2] * (1 - after) + curves[curve, i + 1, 2] * after
    return value + slope * (x - inside), slope, curvature


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def turned(xmat: Doubles, body: int, v: Vector) -> Vector:
    """From a body's axes to the ground's."""
    return (
        xmat[body, 0] * v[0] + xmat[body, 1] * v[1] + xmat[body, 2] * v[2],
        xmat[body, 3] * v[0] + xmat[body, 4] * v[1] + xmat[body, 5] * v[2],
        xmat[body, 6] * v[0] + xmat[body, 7] * v[1] + xmat[body, 8] * v[2],
    )


@inlined
def velocity_at(twists: Doubles, row: int, offset: Vector) -> Vector:
    """A point's velocity, from MuJoCo's twist about the mass centre and its offset from there."""
    swing = cross((twists[row, 0], twists[row, 1], twists[row, 2]), offset)
    return twists[row, 3] + swing[0], twists[row, 4] + swing[1], twists[row, 5] + swing[2]
