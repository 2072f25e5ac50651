"""A user's recorded motion: a saved rollout, an `.npz` or a CSV."""

import logging
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from footfall.core.errors import InputError
from footfall.core.rollout_file import read_rollout, seeds_in_words
from footfall.evaluator.identification.cem import Array
from footfall.evaluator.identification.csv_table import Table, read_table
from footfall.evaluator.identification.windows import Track, motion

log = logging.getLogger(__name__)

NAMES = {
    "positions": ("qpos", "positions", "position", "pos", "q"),
    "velocities": ("qvel", "velocities", "velocity", "vel", "qdot", "dq", "qd", "v"),
    "actions": ("action", "actions", "act", "ctrl", "a", "u"),
    "time": ("time", "t", "times", "timestamp", "seconds"),
}
# By these, a heading's unit becomes MuJoCo's.
UNITS = {"mm": 1e-3, "cm": 1e-2} | dict.fromkeys(("deg", "degree", "degrees", "°"), np.pi / 180)
SECONDS = {"ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9} | dict.fromkeys(("s", "sec"), 1.0)
LATE = 0.25  # of a step, by which a row's time may be off

Place = Callable[[str, int, int], str]  # names a value, by its kind, row and column


@dataclass(frozen=True)
class Body:
    """What a recording must fit."""

    model: Any  # MuJoCo's
    state: Array  # after a reset; it gives all that is not recorded
    seconds: float  # of a step
    low: Array  # of the actions
    high: Array

    @property
    def sizes(self) -> dict[str, int]:
        return {"positions": self.model.nq, "velocities": self.model.nv, "actions": self.low.size}


def read_recording(path: Path, body: Body, seed: int | None = None) -> Track:
    """`seed` picks one of a saved rollout's episodes, whose physics may differ."""
    try:
        if path.suffix.lower() == ".safetensors":
            return _from_rollout(path, body, seed)
        if path.suffix.lower() == ".npz":
            return _from_npz(path, body)
        return _from_table(read_table(path), body)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error


def _from_rollout(path: Path, body: Body, seed: int | None) -> Track:
    episodes = read_rollout(path)
    seeds = seeds_in_words(episodes)
    if seed is None:
        seed = next(iter(episodes))
        if len(episodes) > 1:
            log.info("fitting episode %d; --seed picks one of %s", seed, seeds)
    if seed not in episodes:
        raise InputError(f"--seed is {seed}, and {path} has only the episodes {seeds}")
    states, actions = episodes[seed].states, episodes[seed].actions
    if states is None or states.dtype != np.float64 or states.shape[1] != len(body.state):
        raise InputError(f"{path} holds no MuJoCo states of this env's body")
    if actions[0].size != body.low.size or not np.isfinite(states).all():
        raise InputError(f"{path} is no rollout of this env")
    return Track.sensed(states, actions, np.zeros((len(states), body.model.nq + body.model.nv)))


def _from_npz(path: Path, body: Body) -> Track:
    arrays, keys = {}, {}
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as file:
            known = {key.lower(): key for key in file}
            for kind, names in NAMES.items():
                if name := next((known[each] for each in names if each in known), None):
                    arrays[kind], keys[kind] = np.asarray(file[name]), name
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is cut short, or is no .npz of plain numbers") from error
    for kind in "positions", "actions":
        if kind not in arrays:
            raise InputError(
                f"{path} has no array {NAMES[kind][0]!r}, only {list(known.values())!r:.200}"
            )
    for kind, array in arrays.items():
        size = body.sizes.get(kind, 1)
        if array.dtype.kind not in "iuf":
            raise InputError(f"{path}: {keys[kind]} holds {array.dtype} values, not real numbers")
        if not (array.shape[1:] == (size,) or (array.ndim, size) == (1, 1)):
            raise InputError(
                f"{path}: {keys[kind]} is {list(array.shape)}, and must be [rows, {size}]"
            )
        arrays[kind] = array.astype(np.float64).reshape(-1, size)
    rows = len(arrays["positions"])
    for kind, array in arrays.items():
        if len(array) != rows and not (kind in ("actions", "time") and len(array) == rows - 1):
            raise InputError(
                f"{path}: {keys[kind]} has {len(array)} rows, and {keys['positions']} has {rows}"
            )
    return _track(path, arrays, body, lambda kind, row, at: f"{path}, {keys[kind]}[{row}, {at}]")


def _from_table(table: Table, body: Body) -> Track:
    columns = {kind: found for kind in NAMES if (found := _columns(table, kind, body))}
    arrays = {kind: table.numbers(found) for kind, found in columns.items()}
    units = [_heading(each)[1] for each in table.headings]
    for kind in arrays.keys() & {"positions", "velocities"}:
        arrays[kind] *= [UNITS.get(units[at].split("/")[0], 1) for at in columns[kind]]
    tick = SECONDS.get(units[columns["time"][0]]) if "time" in columns else None
    return _track(
        table.path, arrays, body, lambda kind, row, at: table.place(row, columns[kind][at]), tick
    )


def _heading(text: str) -> tuple[str, str]:
    """Its name, and any unit: from `Q_1 (rad)`, `v1 [deg/s]` or `time_ms`."""
    text = text.lower()
    if match := re.fullmatch(r"(.*?)\s*[(\[](\D*)[)\]]", text):
        return match[1], match[2].strip()
    name, _, unit = text.rpartition("_")
    return (name, unit) if name in NAMES["time"] and unit in SECONDS else (text, "")


def _columns(table: Table, kind: str, body: Body) -> list[int]:
    """Headed `qpos0`, `Q_1 (rad)`, `position[2]` or the like, or `qpos_` and a joint's name."""
    plain = [_heading(each)[0] for each in table.headings]
    if kind == "time":
        return [at for at, each in enumerate(plain) if each in NAMES[kind]][:1]
    size, named = body.sizes[kind], _named_columns(kind, body)
    for name in NAMES[kind]:
        found: dict[int, int] = {}
        by_name = False
        for at, heading in enumerate(plain):
            if match := re.fullmatch(rf"{name}[ _.\[(-]*(\d{{1,6}})[\])]?", heading):
                index = int(match[1])
            elif (rest := re.sub(rf"^{name}[ _.-]|[ _.-]{name}$", "", heading)) != heading:
                if rest not in named:
                    continue
                index, by_name = named[rest], True
            elif heading == name and size == 1:
                index = 0
            else:
                continue
            if found.setdefault(index, at) != at:
                raise InputError(f"{table.path} has the column {table.headings[at]!r:.40} twice")
        if not found:
            continue
        first = int(not by_name and 0 not in found and size in found)
        wanted = range(first, first + size)
        needs = f"the env has {size} {kind}"
        if missing := [index for index in wanted if index not in found]:
            raise InputError(f"{table.path} has no column {name}{missing[0]}: {needs}")
        if extra := [at for index, at in found.items() if index not in wanted]:
            raise InputError(f"{table.path} has a column {table.headings[extra[0]]!r}: {needs}")
        return [found[index] for index in wanted]
    if kind == "velocities":
        return []
    name = NAMES[kind][0]
    raise InputError(f"{table.path} has no {kind}: head their columns {name}0 to {name}{size - 1}")


def _named_columns(kind: str, body: Body) -> dict[str, int]:
    model = body.model
    if kind == "actions":
        return {model.actuator(i).name.lower(): i for i in range(model.nu)}
    places = model.jnt_qposadr if kind == "positions" else model.jnt_dofadr
    return {model.joint(i).name.lower(): int(place) for i, place in enumerate(places)}


def _track(
    path: Path, arrays: dict[str, Array], body: Body, place: Place, tick: float | None = None
) -> Track:
    """`tick` is the times' unit in seconds, if the file names it."""
    positions = arrays["positions"]
    if len(positions) < 3:
        raise InputError(f"{path} is too short: a fit needs 3 rows, and it has {len(positions)}")
    # Row t's action leads to row t + 1, so the last row needs none.
    actions = arrays["actions"] = arrays["actions"][: len(positions) - 1]
    for kind, array in arrays.items():
        if len(wrong := np.argwhere(~(np.abs(array) < 1e19))):
            raise InputError(
                f"{place(kind, *wrong[0].tolist())}: the value is missing, or not finite"
            )
    slack = 1e-3 * (body.high - body.low)
    if len(wrong := np.argwhere((actions < body.low - slack) | (actions > body.high + slack))):
        row, at = wrong[0].tolist()
        raise InputError(
            f"{place('actions', row, at)}: {actions[row, at]:g} is outside the env's actions, "
            f"{body.low[at]:g} to {body.high[at]:g}"
        )
    if "time" in arrays:
        _check_pace(arrays["time"][:, 0], body.seconds, place, tick)
    _keep_quaternions_continuous(positions, body.model)
    velocities = arrays.get("velocities")
    unknown = np.full((len(positions), body.model.nv), np.nan)
    measured = np.hstack([positions, unknown if velocities is None else velocities])
    if velocities is None:  # a first guess, which the fit improves
        velocities = _differences(positions, body)
    states = np.tile(body.state, (len(positions), 1))
    states[:, motion(measured.shape[1])] = np.hstack([positions, velocities])
    return Track(states, measured, actions)


def _check_pace(times: Array, seconds: float, place: Place, tick: float | None) -> None:
    """Times may be rounded. Without a `tick`, they may be in seconds, milliseconds or steps."""
    gaps = np.diff(times)
    usual = np.median(gaps)
    paces = (seconds / tick,) if tick else (seconds, 1000 * seconds, 1.0)
    unit = min(paces, key=lambda each: abs(usual - each) / each)
    drift = abs(gaps.mean() / unit - 1) > LATE / 10 + LATE / len(gaps)
    if len(late := np.flatnonzero(np.abs(gaps - unit) > LATE * unit)) or drift:
        row = int(late[0]) if len(late) else 0
        raise InputError(
            f"{place('time', row + 1, 0)}: {gaps[row]:g} after the row before, and the env's "
            f"step is {seconds:g} s"
        )


def _keep_quaternions_continuous(positions: Array, model: Any) -> None:
    """q and -q are one rotation, and trackers give either."""
    offsets = {int(mujoco.mjtJoint.mjJNT_FREE): 3, int(mujoco.mjtJoint.mjJNT_BALL): 0}
    for kind, first in zip(model.jnt_type.tolist(), model.jnt_qposadr, strict=True):
        if kind in offsets:
            turns = positions[:, first + offsets[kind] :][:, :4]
            turns[1:] *= np.cumprod(np.where((turns[1:] * turns[:-1]).sum(1) < 0, -1, 1))[:, None]


def _differences(positions: Array, body: Body) -> Array:
    velocities = np.empty((len(positions), body.model.nv))
    for row, velocity in enumerate(velocities):
        before, after = max(row - 1, 0), min(row + 1, len(positions) - 1)
        seconds = (after - before) * body.seconds
        mujoco.mj_differentiatePos(
            body.model, velocity, seconds, positions[before], positions[after]
        )
    return velocities
