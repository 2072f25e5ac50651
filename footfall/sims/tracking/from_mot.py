"""A reference from a motion that was measured: an OpenSim table of coordinates, with no actions."""

import codecs
import re
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from footfall.core.env_config import TrackingConfig
from footfall.core.errors import InputError, nearest
from footfall.sims.prosthetics.frame import FRAME_SECONDS
from footfall.sims.prosthetics.opensim_package import load_opensim
from footfall.sims.prosthetics.simulator import one_line
from footfall.sims.tracking.body import Body, Values
from footfall.sims.tracking.opensim_body import OpenSimBody
from footfall.sims.tracking.reference import Instant, Reference, ends_early, span

MOST_BYTES = 2**28
_TIME_ROUNDING = 1e-3  # of a decision: files give times to a few digits


def from_mot(path: Path, config: TrackingConfig, body: Body) -> Reference:
    if not isinstance(body, OpenSimBody):
        raise InputError(
            f"{path} is an OpenSim motion: give --env footfall/Prosthetics-v0 or "
            "footfall/LearnToMove-v0"
        )
    walker = body.walker
    times, names, values = _coordinates(path, body)
    seconds = walker.frame_skip * FRAME_SECONDS
    steps = span(config, int((times[-1] - times[0]) / seconds + _TIME_ROUNDING), str(path))
    if (frames := len(steps) * walker.frame_skip) > walker.max_frames:
        raise InputError(
            f"at step {steps.start + walker.max_frames // walker.frame_skip}, {path} goes on past "
            f"the env's last frame: set env.kwargs.max_frames={frames}, or env.tracking.steps"
        )
    at = times[0] + seconds * np.arange(steps.start, steps.stop + 1)
    positions, speeds = (
        np.array([np.interp(at, times, column) for column in each.T]).T
        for each in (values, np.gradient(values, times, axis=0))
    )
    body.reset(seed := config.seed or 0)
    instants = []
    for index, (position, speed) in enumerate(zip(positions, speeds, strict=True)):
        step = steps.start + index
        if len(gaps := np.flatnonzero(~np.isfinite(position + speed))):
            raise InputError(f"at step {step} ({at[index]:g} s), {path} lacks {names[gaps[0]]}")
        coordinates = dict(zip(names, zip(position, speed, strict=True), strict=True))
        try:
            observation = walker.take_pose(index, coordinates)
        except RuntimeError as error:
            cause = f"OpenSim cannot take the pose of {path} ({one_line(error)})"
            raise InputError(f"at step {step}, {cause}") from error
        if walker.simulator.frame.fell:
            cause = f"the pelvis in {path} is so low that it counts as a fall"
            raise ends_early(cause, max(steps.start, step - 1), steps.start)
        instants.append(Instant.of(body, observation))
    return Reference.of(instants, seed=seed)


def _coordinates(path: Path, body: OpenSimBody) -> tuple[Values, list[str], Values]:
    """The times, and the names and values (rad or m) of the model's free coordinates."""
    times, columns, in_degrees = _table(path)
    state, free = body.walker.simulator.state, {}
    for coordinate, is_angle in zip(body.coordinates, body.is_angle, strict=True):
        if coordinate.getLocked(state) or coordinate.isDependent(state):
            continue
        if (name := coordinate.getName()) not in columns:
            unused = {*columns} - {each.getName() for each in body.coordinates}
            raise InputError(f"{path} has no column {name}{nearest(name, unused)}")
        free[name] = np.radians(columns[name]) if in_degrees and is_angle else columns[name]
        if is_angle and not in_degrees and np.ptp(free[name]) > 4 * np.pi:
            raise InputError(f"{name} in {path} is too large for radians: set inDegrees=yes in it")
    return times, list(free), np.array(list(free.values())).T


def _table(path: Path) -> tuple[Values, dict[str, Values], bool]:
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is larger than a motion can be ({MOST_BYTES // 2**20} MiB)")
    data = path.read_bytes()
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = "\n".join(data.decode("utf-16" if is_wide else "utf-8-sig", "replace").splitlines())
    header, *rest = re.split(r"(?im)^\s*endheader\s*$", text, maxsplit=1)
    units = re.search(r"(?im)^\s*inDegrees\s*=\s*(yes|no)\b|Angles are in (deg|rad)", header)
    if not rest:
        raise InputError(f"{path} is no OpenSim table: it has no line `endheader`")
    if not units:
        raise InputError(f"{path} names no units: put inDegrees=yes or inDegrees=no in its header")
    # OpenSim's reader wants tabs and no blank lines, and files of other programs have both.
    rows = ["\t".join(cells) for line in rest[0].splitlines() if (cells := line.split())]
    if len(rows) < 3:  # without labels, OpenSim's reader would never return
        raise InputError(f"{path} needs a row of labels, and two rows of values or more")
    rows[0] = re.sub(r"(?i)^time\b", "time", rows[0])
    filler = ["-"] * (header.count("\n") - 1)  # keeps the numbers of lines in OpenSim's errors
    with TemporaryDirectory() as folder:
        clean = Path(folder, "motion.sto")
        clean.write_text("\n".join(["version=1", *filler, "endheader", *rows, ""]), "utf-8")
        try:
            table = load_opensim().TimeSeriesTable(str(clean))
        except RuntimeError as error:
            cause = one_line(error).replace(str(clean), path.name).partition("Thrown at")[0]
            raise InputError(f"OpenSim cannot read {path}: {cause.strip()}") from error
    times = np.array(table.getIndependentColumn())
    if not np.isfinite(times).all():
        raise InputError(f"a row of {path} has no time")
    # A table of states has paths: /jointset/knee_r/knee_angle_r/value.
    names = [re.sub(r".*/([^/]+)/value$", r"\1", label) for label in table.getColumnLabels()]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path} has two columns {twice[0]}")
    columns = dict(zip(names, table.getMatrix().to_numpy().T, strict=True))
    return times, columns, (units[1] or units[2]).lower() in ("yes", "deg")
