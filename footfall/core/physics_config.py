"""The settings that name a MuJoCo body's physical parameters."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

from footfall.core.errors import InputError, nearest
from footfall.core.setting import Section, setting

Kind = Literal[
    "mass", "damping", "armature", "stiffness", "joint_friction", "friction", "restitution", "power"
]
KINDS: tuple[Kind, ...] = get_args(Kind)


@dataclass(frozen=True)
class ParameterConfig(Section):
    kind: Kind | None = setting(
        None, f"One of {', '.join(f'`{kind}`' for kind in KINDS)}. Unset: the parameter's name."
    )
    of: tuple[str, ...] | str | None = setting(
        None, "The bodies, joints, geoms or actuators, by name, pattern or number. Unset: all."
    )
    range: tuple[float, float] | None = setting(
        None, "The lowest and the highest value, which are scaled to 0 and 1."
    )
    factor: bool | None = setting(None, "Values multiply the model's own. Unset: they replace it.")
    draw: tuple[float, float] | None = setting(
        None, "Each episode's value is drawn evenly between these. Unset: from the `range`."
    )
    value: float | None = setting(None, "The value in every episode, in place of a draw.")

    def over(self, declared: "ParameterConfig") -> "ParameterConfig":
        """A parameter keeps its scale, which a policy may rely on: a new range moves its draws."""
        given = {key: value for key, value in vars(self).items() if value is not None}
        if self.factor is not None and self.factor != bool(declared.factor):  # other units
            declared = replace(declared, range=None, draw=None, value=None)
        if declared.range and "range" in given:
            given.setdefault("draw", given.pop("range"))
        if "draw" in given or "range" in given:
            given.setdefault("value", None)
        return replace(declared, **given)

    def edited_from(self, declared: "ParameterConfig") -> "ParameterConfig":
        """As `over`, where these are `declared`'s settings with some of them edited."""
        edits = {key: value for key, value in vars(self).items() if value != vars(declared)[key]}
        unset = {key: value for key, value in edits.items() if value is None}
        return ParameterConfig(**edits).over(replace(declared, **unset))


@dataclass(frozen=True)
class PhysicsConfig(Section):
    parameters: dict[str, ParameterConfig] = setting({}, "The parameters, by names of your choice.")
    observe: bool | None = setting(
        None, "The scaled values join the observation. Unset: only in `footfall/HopperParams-v0`."
    )
    observation_noise: float | None = setting(
        None, "σ of the noise on the env's own observation, in its units. Unset: none.", ge=0
    )

    def over(self, declared: "PhysicsConfig | None") -> "PhysicsConfig":
        """`declared`, with the settings that these give."""
        if declared is None:
            return self
        parameters = declared.parameters | {
            name: own.over(declared.parameters.get(name, ParameterConfig()))
            for name, own in self.parameters.items()
        }
        given = {key: value for key, value in vars(self).items() if value is not None}
        return replace(replace(declared, **given), parameters=parameters)

    def edited_from(self, declared: "PhysicsConfig") -> "PhysicsConfig":
        parameters = {
            name: own.edited_from(declared.parameters.get(name, own))
            for name, own in self.parameters.items()
        }
        return replace(self, parameters=parameters)

    def kind_of(self, name: str) -> Kind:
        for kind in KINDS:
            if kind == (self.parameters[name].kind or name):
                return kind
        known = [*KINDS, *(other for other, own in self.parameters.items() if own.kind)]
        raise InputError(
            f"env.physics.parameters.{name} needs a kind ({', '.join(KINDS)}){nearest(name, known)}"
        )
