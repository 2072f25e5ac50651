"""The left-right symmetry of MyoSuite's walk on flat ground, which heads along the y axis."""

from typing import Any

from footfall.core.errors import InputError
from footfall.core.mirror import Mirror, Reflection

# The mirror negates the world's x and the pelvis's own y, so a quaternion (w, x, y, z) becomes
# (−z, y, x, −w). A left joint's axis is the image of the right one's, so no joint changes sign.
_TURNED = {"w": "-{}.z", "x": "{}.y", "y": "{}.x", "z": "-{}.w"}
_NEGATED = ("velocity.x", "spin.x", "spin.z", "com.x")
_IMAGES = {
    **{f"{body}.{a}": b.format(body) for body in ("root", "torso") for a, b in _TURNED.items()},
    **{name: f"-{name}" for name in _NEGATED},
    "foot_l.x": "-foot_r.x",
    "foot_r.x": "-foot_l.x",
}


def walk_mirror(env: Any) -> Mirror:
    if env.target_x_vel or env.target_rot is not None or env.hip_period % 2:
        raise InputError(
            "env.mirror needs a symmetric task: no target_x_vel or target_rot, and an even "
            "hip_period"
        )
    model = env.model
    joints = [model.joint(index).name for index in range(1, model.njnt)]
    muscles = [model.actuator(index).name for index in range(model.nu)]
    parts = {
        "qpos_without_xy": ["root.height", *_of("root", "wxyz"), *joints],
        "qvel": [*_of("velocity", "xyz"), *_of("spin", "xyz"), *_of("speed", joints)],
        "com_vel": _of("com", "xy"),
        "torso_angle": _of("torso", "wxyz"),
        "feet_heights": _of("foot_height", "lr"),
        "feet_rel_positions": [*_of("foot_l", "xyz"), *_of("foot_r", "xyz")],
        **{key: [key] for key in ("height", "phase_var", "t", "time")},
        **{
            key: _of(key, muscles)
            for key in ("muscle_length", "muscle_velocity", "muscle_force", "act")
        },
    }
    names = [name for key in env.obs_keys for name in parts[key]]
    images = {name: _IMAGES[name] for name in names if name in _IMAGES}
    return Mirror(Reflection.of(names, images, {"phase_var"} & {*names}), Reflection.of(muscles))


def _of(whole: str, parts: str | list[str]) -> list[str]:
    return [f"{whole}.{part}" for part in parts]
