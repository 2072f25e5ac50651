"""The ground, joint limits and springs. Each adds to `forces` − `damping` @ speeds.

Their damping is too stiff for an explicit step, so it is handed over as a matrix, of which the
lower triangle is filled.
"""

import math

from footfall.sims.prosthetics.frame import Doubles
from footfall.sims.prosthetics.twin.parts import (
    FIXED,
    Parts,
    Skeletal,
    compiled,
    inlined,
    turned,
    velocity_at,
)


@compiled
def touch_ground(
    parts: Parts, bones: Skeletal, jacobian: Doubles, forces: Doubles, damping: Doubles
) -> None:
    """Simbody's Hunt-Crossley force on each sphere. `jacobian`, [3, coordinates], is for work."""
    axes, centre = parts.axes, bones.subtree_com[0]
    released = FIXED
    for sphere in parts.spheres:
        body = sphere.body
        arm = turned(bones.xmat, body, (sphere.at[0], sphere.at[1], sphere.at[2]))
        depth = sphere.radius - bones.xpos[body, 1] - arm[1]
        sphere.force[0] = sphere.force[1] = sphere.force[2] = 0.0
        if depth <= 0 or sphere.foot == released:
            continue
        offset = (  # the force acts in the middle of the overlap
            bones.xpos[body, 0] + arm[0] - centre[0],
            -depth / 2 - centre[1],
            bones.xpos[body, 2] + arm[2] - centre[2],
        )
        velocity = velocity_at(bones.cvel, body, offset)
        elastic = sphere.hertz * depth * math.sqrt(depth)
        sinking = elastic * 1.5 * sphere.dissipation
        normal = elastic - sinking * velocity[1]
        if normal <= 0:
            # Simbody then skips the foot's other spheres, so a heel that lifts fast frees the toes.
            released = sphere.foot
            continue
        slip = math.sqrt(velocity[0] ** 2 + velocity[2] ** 2)
        extra = 2 * (sphere.static - sphere.dynamic) / (1 + (slip / sphere.slip) ** 2)
        sliding = normal * ((sphere.dynamic + extra) / max(slip, sphere.slip) + sphere.viscous)
        sphere.force[0], sphere.force[2] = -sliding * velocity[0], -sliding * velocity[2]
        sphere.force[1] = normal

        jacobian[:] = 0
        link = sphere.axis
        for i in range(sphere.axis, -1, -1):
            if i == link:
                axis, column = axes[i], velocity_at(bones.cdof, i, offset)
                link = axis.parent
                if axis.coordinate != FIXED:
                    for k in range(3):
                        jacobian[k, axis.coordinate] += axis.slope * column[k]
        for i in range(len(forces)):
            x, y, z = sliding * jacobian[0, i], sinking * jacobian[1, i], sliding * jacobian[2, i]
            if x or y or z:
                forces[i] += elastic * jacobian[1, i]
                for j in range(i + 1):
                    damping[i, j] += x * jacobian[0, j] + y * jacobian[1, j] + z * jacobian[2, j]


@compiled
def restrain(parts: Parts, values: Doubles, forces: Doubles, damping: Doubles) -> None:
    """OpenSim's `CoordinateLimitForce` and `SpringGeneralizedForce`."""
    for limit in parts.limits:
        i = limit.coordinate
        over, under = values[i] - limit.high, limit.low - values[i]
        high, low = _onset(over / limit.transition), _onset(under / limit.transition)
        forces[i] += low * limit.low_stiffness * under - high * limit.high_stiffness * over
        damping[i, i] += (low + high) * limit.damping
    for spring in parts.springs:
        i = spring.coordinate
        forces[i] -= spring.stiffness * (values[i] - spring.rest)
        damping[i, i] += spring.damping


@inlined
def _onset(x: float) -> float:
    """The smooth step of fifth degree."""
    x = min(max(x, 0.0), 1.0)
    return x**3 * (10 + x * (6 * x - 15))
