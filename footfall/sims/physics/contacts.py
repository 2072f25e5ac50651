"""How friction and restitution reach a MuJoCo contact, which mixes its two geoms' settings."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.core.batches import Values
from footfall.sims.physics.parts import Ids

# A contact is a spring and a damper that cannot pull. At the damping ratio ζ, it gives back
# exp(-2 ζ arccos(ζ) / √(1 - ζ²)) of a body's speed. The table ends at a restitution of 0.01.
_RATIOS = np.geomspace(4.8, 1e-3, 4096)
_BOUNCES = np.exp(-2 * _RATIOS * np.abs(np.arccos(_RATIOS + 0j) / np.sqrt(1 - _RATIOS**2 + 0j)))


def restitution_of(solref: Values) -> Values:
    return np.asarray(np.interp(_spring(solref)[1], _RATIOS[::-1], _BOUNCES[::-1]))


def solref_for(restitution: Values, own: Values, timestep: float) -> Values:
    """Keeps the stiffness of `own`, unless the time step cannot follow so strong a damper."""
    ratio = np.interp(restitution, _BOUNCES, _RATIOS)
    return np.stack([np.maximum(_spring(own)[0] / ratio, 2 * timestep), ratio], axis=-1)


def _spring(solref: Values) -> Values:
    """1/ω and ζ, from (time constant, damping ratio) or from (-stiffness, -damping)."""
    first, second = np.abs(solref).T
    is_direct, period = solref[:, 0] < 0, 1 / np.sqrt(first)
    return np.where(is_direct, [period, second * period / 2], [first * second, second])


def can_touch(model: Any, geoms: Ids) -> NDArray[np.bool_]:
    """Which of the model's geoms can touch one of these."""
    kinds, affinities = model.geom_contype, model.geom_conaffinity
    bodies = model.body_weldid[model.geom_bodyid]
    found = np.zeros(model.ngeom, np.bool_)
    for geom in geoms:
        is_match = (kinds & affinities[geom]) | (affinities & kinds[geom]) != 0
        found |= is_match & (bodies != bodies[geom])
    return found


def promote(model: Any, geoms: Ids) -> None:
    """Lets these geoms decide their contacts, where MuJoCo would take the greater friction.

    Each starts from what MuJoCo made of its contact with the ground, or else with any geom.
    """
    names = ("geom_priority", "geom_condim", "geom_friction", "geom_solref", "geom_solimp")
    own = {name: getattr(model, name).copy() for name in names}
    priorities, is_moving = own["geom_priority"], model.body_weldid[model.geom_bodyid] != 0
    for geom in geoms:
        partners = np.flatnonzero(can_touch(model, np.array([geom]))).tolist()
        pair = np.array([geom, min(partners, key=is_moving.item, default=geom)])
        pair = pair[priorities[pair] == priorities[pair].max()]
        for name in "geom_condim", "geom_friction":
            getattr(model, name)[geom] = own[name][pair].max(axis=0)
        for name in "geom_solref", "geom_solimp":
            getattr(model, name)[geom] = own[name][pair].mean(axis=0)
        if (own["geom_solref"][pair, 0] <= 0).any():
            model.geom_solref[geom] = own["geom_solref"][pair].min(axis=0)
    model.geom_priority[geoms] = priorities.max() + 1
