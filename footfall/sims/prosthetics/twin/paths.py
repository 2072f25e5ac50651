"""Muscles as straight lines between points: their lengths, and the forces of their tensions."""

import math

from footfall.sims.prosthetics.frame import Doubles
from footfall.sims.prosthetics.twin.parts import (
    FIXED,
    Parts,
    Skeletal,
    compiled,
    cross,
    on_curve,
    turned,
)


@compiled
def measure(parts: Parts, bones: Skeletal, values: Doubles) -> None:
    """Places each point, from the mass centre, and sets each muscle's length."""
    curves, points, xmat, xpos = parts.curves, parts.points, bones.xmat, bones.xpos
    centre = bones.subtree_com[0]
    for muscle in parts.muscles:
        muscle.length, last = 0.0, FIXED
        for i in range(muscle.first, muscle.end):
            point = points[i]
            at = point.at[0], point.at[1], point.at[2]
            if point.coordinate != FIXED:
                value = values[point.coordinate]
                point.is_on = point.low <= value <= point.high
                if not point.is_on:
                    continue
                if point.curve != FIXED:
                    x = on_curve(curves, point.curve, value)
                    y = on_curve(curves, point.curve + 1, value)
                    z = on_curve(curves, point.curve + 2, value)
                    drift = turned(xmat, point.body, (x[1], y[1], z[1]))
                    point.drift[0], point.drift[1], point.drift[2] = drift
                    # OpenSim holds the point at its coordinate's range, but not its drift.
                    held = min(max(value, point.least), point.most)
                    at = (
                        on_curve(curves, point.curve, held)[0],
                        on_curve(curves, point.curve + 1, held)[0],
                        on_curve(curves, point.curve + 2, held)[0],
                    )
            offset = turned(xmat, point.body, at)
            for k in range(3):
                point.world[k] = xpos[point.body, k] + offset[k] - centre[k]
            if last != FIXED:
                before = points[last]
                point.span = math.sqrt(
                    (point.world[0] - before.world[0]) ** 2
                    + (point.world[1] - before.world[1]) ** 2
                    + (point.world[2] - before.world[2]) ** 2
                )
                muscle.length += point.span
            last = i


@compiled
def pull(parts: Parts, bones: Skeletal, wrenches: Doubles, forces: Doubles) -> None:
    """Adds the tensions' forces on the coordinates. `wrenches`, [bodies, 6], is for its work."""
    points, parents, cdof = parts.points, bones.body_parentid, bones.cdof
    wrenches[:] = 0
    for muscle in parts.muscles:
        last = FIXED
        for i in range(muscle.first, muscle.end):
            point = points[i]
            if not point.is_on:
                continue
            if last != FIXED:
                before, scale = points[last], muscle.tension / point.span
                force = (
                    scale * (point.world[0] - before.world[0]),
                    scale * (point.world[1] - before.world[1]),
                    scale * (point.world[2] - before.world[2]),
                )
                torque = cross((point.world[0], point.world[1], point.world[2]), force)
                for end, sign in (before, 1.0), (point, -1.0):
                    for k in range(3):
                        wrenches[end.body, k] += sign * torque[k]
                        wrenches[end.body, 3 + k] += sign * force[k]
                        if end.curve != FIXED:  # the work of a point that slides
                            forces[end.coordinate] += sign * force[k] * end.drift[k]
            last = i
    for body in range(len(parents) - 1, 0, -1):
        for k in range(6):
            wrenches[parents[body], k] += wrenches[body, k]
    for i, axis in enumerate(parts.axes):
        if axis.coordinate != FIXED:
            for k in range(6):
                forces[axis.coordinate] += axis.slope * cdof[i, k] * wrenches[axis.body, k]
