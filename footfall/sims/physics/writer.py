"""Writes parameters' values into a MuJoCo model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from footfall.core.batches import Values
from footfall.core.errors import InputError
from footfall.core.physics_config import Kind
from footfall.sims.physics import contacts
from footfall.sims.physics.parameters import Parameters
from footfall.sims.physics.parts import Ids, find_parts

_JOINT_FIELDS = {
    "damping": "dof_damping",
    "armature": "dof_armature",
    "stiffness": "jnt_stiffness",
    "joint_friction": "dof_frictionloss",
}
_CONTACT_KINDS = ("friction", "restitution")
_PARTS = (
    {"mass": "body", "power": "actuator"}
    | dict.fromkeys(_JOINT_FIELDS, "joint")
    | dict.fromkeys(_CONTACT_KINDS, "geom")
)

Entry = tuple[str, Any, Values]  # an array of the model, a place in it, and each candidate's values
Entries = Callable[[Values], list[Entry]]  # from the parts' amounts, [candidates, parts]


@dataclass(frozen=True)
class _Quantity:
    """One kind of parameter, over all the parts that have one of that kind."""

    own: Values  # [parts]: the model's own amounts
    uses: list[tuple[int, Ids, bool]]  # a parameter, its places in `own`, and if it is a factor
    entries: Entries

    def amounts(self, values: Values) -> Values:
        amounts = np.tile(self.own, (len(values), 1))
        for at, places, is_factor in sorted(self.uses, key=lambda use: use[2]):
            amounts[:, places] = values[:, [at]] * (amounts[:, places] if is_factor else 1)
        return amounts


class Writer:
    """Starts each time from the amounts that the model had at first, so history has no effect."""

    def __init__(self, model: Any, parameters: Parameters) -> None:
        self.model, self._parameters = model, parameters
        self._scratch = mujoco.MjData(model)  # `mj_setConst` overwrites the state that it is given
        targets = [self._targets(at) for at in range(len(parameters))]
        self._extend_to_contacts(targets)
        self._quantities = [
            self._quantity(kind, targets) for kind in dict.fromkeys(parameters.kinds)
        ]

    def write(self, values: Values) -> None:
        """Sets the model's own parameters, [parameters]."""
        stat = self.model.stat
        view = stat.extent, stat.meansize, stat.center.copy()  # an XML may give these, for cameras
        write_row(self.model, self._scratch, self.entries(values[None]), 0)
        stat.extent, stat.meansize, stat.center = view

    def entries(self, values: Values) -> list[Entry]:
        """What `write_row` needs, for each row of `values`, [candidates, parameters]."""
        return [
            entry
            for quantity in self._quantities
            for entry in quantity.entries(quantity.amounts(values))
            if entry[2].size
        ]

    def _targets(self, at: int) -> Ids:
        model, parameters = self.model, self._parameters
        name, kind, names = parameters.names[at], parameters.kinds[at], parameters.settings[at].of
        if names:
            ids = find_parts(
                model, _PARTS[kind], [names] if isinstance(names, str) else names, name
            )
        elif kind in _JOINT_FIELDS:  # not those that only place the body in the world
            ids = np.flatnonzero(_joint_amounts(model, kind))
            if not len(ids):
                ids = np.flatnonzero(model.jnt_type != mujoco.mjtJoint.mjJNT_FREE)
        elif kind == "mass":
            ids = np.flatnonzero(model.body_mass)
        else:
            ids = np.arange(model.nu if kind == "power" else model.ngeom)
        if not len(ids):
            raise InputError(f"env.physics.parameters.{name}: the model has no {_PARTS[kind]}")
        return ids

    def _extend_to_contacts(self, targets: list[Ids]) -> None:
        """Adds the geoms that would have a say in a named one's contacts, and explicit pairs.

        A pair's number follows the geoms'.
        """
        model, kinds = self.model, self._parameters.kinds
        named = {at: ids for at, ids in enumerate(targets) if kinds[at] in _CONTACT_KINDS}
        some = [ids for ids in named.values() if len(ids) < model.ngeom]
        promoted = np.unique(np.concatenate([np.zeros(0, np.intp), *some]))
        if len(promoted):
            contacts.promote(model, promoted)
        taken: dict[Kind, set[int]] = {kinds[at]: set() for at in named}
        for at, ids in named.items():
            taken[kinds[at]].update(ids.tolist())
        for at, ids in named.items():
            rivals = set(promoted[contacts.can_touch(model, ids)[promoted]].tolist())
            paired = np.isin(model.pair_geom1, ids) | np.isin(model.pair_geom2, ids)
            added = {*rivals, *(model.ngeom + np.flatnonzero(paired)).tolist()} - taken[kinds[at]]
            taken[kinds[at]] |= added
            targets[at] = np.array([*ids, *added], np.intp)

    def _quantity(self, kind: Kind, targets: list[Ids]) -> _Quantity:
        parameters = self._parameters
        mine = [at for at, other in enumerate(parameters.kinds) if other == kind]
        ids = np.unique(np.concatenate([targets[at] for at in mine]))
        own, entries = _READERS.get(kind, _joints)(self.model, ids, kind)
        uses, set_by = [], dict[int, str]()
        for at in mine:
            name, is_factor = parameters.names[at], bool(parameters.settings[at].factor)
            places = np.searchsorted(ids, targets[at])
            if is_factor and not own[places].any():
                raise InputError(
                    f"env.physics.parameters.{name} is a factor, and the model's own {kind} is 0"
                )
            for place in () if is_factor else places.tolist():
                if set_by.setdefault(place, name) != name:
                    raise InputError(
                        f"the parameters {set_by[place]} and {name} both set one "
                        f"{_PARTS[kind]}'s {kind}: name other parts, or make one a factor"
                    )
            uses.append((at, places, is_factor))
        return _Quantity(own, uses, entries)


def write_row(model: Any, scratch: Any, entries: list[Entry], row: int) -> None:
    """Gives a writer's model, or a copy, one candidate's values and the constants that follow."""
    for name, place, rows in entries:
        getattr(model, name)[place] = rows[row]
    mujoco.mj_setConst(model, scratch)


def _mass(model: Any, ids: Ids, _: Kind) -> tuple[Values, Entries]:
    """A body keeps its shape, so its inertia follows its mass."""
    own, inertia = model.body_mass[ids], model.body_inertia[ids]
    if not own.all():
        raise InputError(f"the body {model.body(ids[own.argmin()]).name} has no mass to change")
    return own, lambda mass: [
        ("body_mass", ids, mass),
        ("body_inertia", ids, inertia * (mass / own)[..., None]),
    ]


def _joint_amounts(model: Any, kind: Kind) -> Values:
    array: Values = getattr(model, _JOINT_FIELDS[kind])
    return array if kind == "stiffness" else array[model.jnt_dofadr]


def _joints(model: Any, ids: Ids, kind: Kind) -> tuple[Values, Entries]:
    owners = np.arange(model.njnt) if kind == "stiffness" else model.dof_jntid
    rows = np.flatnonzero(np.isin(owners, ids))
    places = np.searchsorted(ids, owners[rows])
    own = _joint_amounts(model, kind)[ids]
    return own, lambda amounts: [(_JOINT_FIELDS[kind], rows, amounts[:, places])]


def _friction(model: Any, ids: Ids, _: Kind) -> tuple[Values, Entries]:
    """Sliding friction. A pair has one for each direction along the surface."""
    geoms, pairs = ids[ids < model.ngeom], ids[ids >= model.ngeom] - model.ngeom
    paired = model.pair_friction[pairs, :2]
    greater = paired.max(axis=1, keepdims=True)
    shares = np.divide(paired, greater, out=np.ones_like(paired), where=greater > 0)
    return np.concatenate([model.geom_friction[geoms, 0], greater[:, 0]]), lambda friction: [
        ("geom_friction", (geoms, 0), friction[:, : len(geoms)]),
        ("pair_friction", (pairs, slice(2)), friction[:, len(geoms) :, None] * shares),
    ]


def _restitution(model: Any, ids: Ids, _: Kind) -> tuple[Values, Entries]:
    geoms, pairs = ids[ids < model.ngeom], ids[ids >= model.ngeom] - model.ngeom
    own = np.concatenate([model.geom_solref[geoms], model.pair_solref[pairs]])

    def entries(restitution: Values) -> list[Entry]:
        solref = contacts.solref_for(restitution, own, model.opt.timestep)
        return [
            ("geom_solref", geoms, solref[:, : len(geoms)]),
            ("pair_solref", pairs, solref[:, len(geoms) :]),
        ]

    return contacts.restitution_of(own), entries


def _power(model: Any, ids: Ids, _: Kind) -> tuple[Values, Entries]:
    """A motor's gear, a servo's gain or a muscle's peak force.

    A gear would also move a servo's target and a muscle's length.
    """
    gear, gain, bias, limits = (
        getattr(model, f"actuator_{name}")[ids]
        for name in ("gear", "gainprm", "biasprm", "forcerange")
    )
    is_muscle = model.actuator_gaintype[ids] == mujoco.mjtGain.mjGAIN_MUSCLE
    is_motor = (model.actuator_biastype[ids] == mujoco.mjtBias.mjBIAS_NONE) & ~is_muscle
    is_servo = ~(is_muscle | is_motor)
    # A negative peak force stands for `scale` over the acceleration that a unit force gives.
    automatic = gain[:, 3] / np.maximum(model.actuator_acc0[ids], mujoco.mjMINVAL)
    peak = np.where(gain[:, 2] < 0, automatic, gain[:, 2])
    own = np.select([is_motor, is_muscle], [np.linalg.norm(gear, axis=1), peak], abs(gain[:, 0]))
    if not own.all():
        raise InputError(f"actuator {ids[own.argmin()]} has no power to change")
    scaled = [
        ("actuator_gear", is_motor, slice(None), gear),
        ("actuator_gainprm", is_servo, slice(3), gain[:, :3]),
        ("actuator_biasprm", is_servo, slice(3), bias[:, :3]),
        ("actuator_forcerange", is_servo, slice(None), limits),
        ("actuator_gainprm", is_muscle, slice(2, 3), peak[:, None]),
    ]
    return own, lambda power: [
        (name, (ids[chosen], columns), (array / own[:, None])[chosen] * power[:, chosen, None])
        for name, chosen, columns, array in scaled
        if chosen.any()
    ]


_READERS = {"mass": _mass, "friction": _friction, "restitution": _restitution, "power": _power}
