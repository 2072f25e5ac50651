"""Steps the body in OpenSim's own coordinates.

A knee there slides as it turns. MuJoCo has a joint for each slide, and its equations of motion are
projected onto the coordinates, so that no soft constraint is needed. Steps are Newmark's:
explicit in positions, and implicit in damping.
"""

import ctypes
import math

import mujoco
import numpy as np
from llvmlite import binding
from numba import types

from footfall.sims.prosthetics.frame import FRAME_SECONDS, Doubles
from footfall.sims.prosthetics.twin.parts import (
    FIXED,
    Parts,
    Skeletal,
    State,
    compiled,
    on_curve,
    velocity_at,
)
from footfall.sims.prosthetics.twin.passive import restrain, touch_ground
from footfall.sims.prosthetics.twin.paths import measure, pull
from footfall.sims.prosthetics.twin.thelen import contract

IMPLICIT = 0.6  # Newmark's γ. At 0.5 the steps are of second order, but friction rings.
MOST_SPEED = 1e3  # rad/s or m/s


def _from_mujoco(name: str, *more: types.Type) -> types.ExternalFunction:
    """A C function of the model and the data. Found by name, so that its callers can be cached."""
    library = ctypes.CDLL(mujoco._functions.__file__)
    binding.add_symbol(name, ctypes.cast(getattr(library, name), ctypes.c_void_p).value)
    return types.ExternalFunction(name, types.void(types.intp, types.intp, *more))


mj_kinematics, mj_com_pos, mj_com_vel, mj_crb = map(
    _from_mujoco, ("mj_kinematics", "mj_comPos", "mj_comVel", "mj_crb")
)
mj_rne = _from_mujoco("mj_rne", types.intc, types.uintp)


@compiled
def advance(parts: Parts, bones: Skeletal, state: State, steps: int, motion: Doubles) -> float:
    """One frame in so many steps; with none, it only works out the rates of a given state.

    Fills `motion` as `Simulator.motion` describes it, and gives the sum of squared activations,
    or NaN once the motion has run away.
    """
    values, speeds, accelerations = state.joints[0], state.joints[1], state.joints[2]
    size, step = len(values), FRAME_SECONDS / steps if steps else 0.0
    forces, expected, jacobian = np.empty(size), np.empty(size), np.empty((3, size))
    matrix, wrenches = np.empty((size, size)), np.empty((len(bones.xpos), 6))
    for _ in range(max(steps, 1)):
        for i in range(size):
            values[i] += step * (speeds[i] + step / 2 * accelerations[i])
            expected[i] = speeds[i] + step * accelerations[i]
            speeds[i] += step * (1 - IMPLICIT) * accelerations[i]
        _follow(parts, bones, values, expected)
        mj_kinematics(bones.model, bones.data)
        mj_com_pos(bones.model, bones.data)
        mj_com_vel(bones.model, bones.data)
        forces[:], matrix[:] = 0, 0
        measure(parts, bones, values)
        contract(parts.muscles, state.muscles, state.excitations, step, IMPLICIT)
        pull(parts, bones, wrenches, forces)
        touch_ground(parts, bones, jacobian, forces, matrix)
        restrain(parts, values, forces, matrix)
        for i in range(size):  # (M + γ h D) a = f − D u
            for j in range(i):
                forces[i] -= matrix[i, j] * speeds[j]
                forces[j] -= matrix[i, j] * speeds[i]
                matrix[i, j] *= step * IMPLICIT
            forces[i] -= matrix[i, i] * speeds[i]
            matrix[i, i] *= step * IMPLICIT
        _add_inertia(parts, bones, forces, matrix)
        _solve(matrix, forces)
        for i in range(size):
            accelerations[i] = forces[i]
            speeds[i] += step * IMPLICIT * forces[i]
    _follow(parts, bones, values, speeds)
    mj_com_vel(bones.model, bones.data)
    _read_motion(bones, motion)
    effort = 0.0
    for i, muscle in enumerate(parts.muscles):
        effort += max(state.muscles[i, 0], muscle.least) ** 2
    return effort if np.abs(speeds).max() < MOST_SPEED and np.isfinite(speeds.sum()) else math.nan


@compiled
def _follow(parts: Parts, bones: Skeletal, values: Doubles, speeds: Doubles) -> None:
    """Sets MuJoCo's joints. Its accelerations are those that the curves' bends alone cause."""
    for i, axis in enumerate(parts.axes):
        if axis.coordinate != FIXED:
            value, axis.slope, bend = on_curve(parts.curves, axis.curve, values[axis.coordinate])
            speed = speeds[axis.coordinate]
            bones.qpos[i], bones.qvel[i], bones.qacc[i] = value, axis.slope * speed, bend * speed**2


@compiled
def _add_inertia(parts: Parts, bones: Skeletal, forces: Doubles, matrix: Doubles) -> None:
    """The mass matrix, and the forces of gravity and of the motion."""
    mj_crb(bones.model, bones.data)
    mj_rne(bones.model, bones.data, 1, bones.qfrc_bias.ctypes.data)
    axes = parts.axes
    for i, axis in enumerate(axes):
        if axis.coordinate == FIXED:
            continue
        forces[axis.coordinate] -= axis.slope * bones.qfrc_bias[i]
        for entry in range(bones.M_rowadr[i], bones.M_rowadr[i] + bones.M_rownnz[i]):
            j = bones.M_colind[entry]  # MuJoCo keeps the lower triangle
            other = axes[j].coordinate
            if other != FIXED:
                twice = 2 if other == axis.coordinate and i != j else 1
                mass = twice * axis.slope * axes[j].slope * bones.M[entry]
                matrix[max(axis.coordinate, other), min(axis.coordinate, other)] += mass


@compiled
def _solve(matrix: Doubles, vector: Doubles) -> None:
    """In place, by Lᵀ D L from the last row up, which keeps the zeros between the two legs."""
    size = len(vector)
    for k in range(size - 1, -1, -1):
        for i in range(k - 1, -1, -1):
            if matrix[k, i]:
                share = matrix[k, i] / matrix[k, k]
                for j in range(i + 1):
                    matrix[i, j] -= share * matrix[k, j]
                matrix[k, i] = share
                vector[i] -= share * vector[k]
    for k in range(size):
        vector[k] /= matrix[k, k]
        for i in range(k):
            vector[k] -= matrix[k, i] * vector[i]


@compiled
def _read_motion(bones: Skeletal, motion: Doubles) -> None:
    centre, total, xmat = bones.subtree_com[0], bones.body_mass.sum(), bones.xmat
    motion[-1] = 0
    for row, body in enumerate(bones.order):
        x, c = bones.xpos[body], bones.xipos[body]
        own = velocity_at(bones.cvel, body, (x[0] - centre[0], x[1] - centre[1], x[2] - centre[2]))
        mass = velocity_at(bones.cvel, body, (c[0] - centre[0], c[1] - centre[1], c[2] - centre[2]))
        angles = (
            math.atan2(-xmat[body, 5], xmat[body, 8]),
            math.asin(min(max(xmat[body, 2], -1.0), 1.0)),
            math.atan2(-xmat[body, 1], xmat[body, 0]),
        )
        for k in range(3):
            motion[row, 0, k], motion[row, 1, k] = x[k], own[k]
            motion[row, 2, k], motion[row, 3, k] = angles[k], bones.cvel[body, k]
            motion[-1, 0, k] = centre[k]
            motion[-1, 1, k] += mass[k] * bones.body_mass[body] / total
