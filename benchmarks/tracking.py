"""What tracking costs: a load, a reset at three steps, and a step beside the bare simulator's.

    python benchmarks/tracking.py [--json]

Times are of the CPU, in one process. A simulator that is not installed is left out. Each reference
is a `.npy` of actions, whose load is a whole replay; `walk` is a saved rollout.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import footfall

Case = tuple[str, str, str | Path, dict[str, Any]]  # name, env, reference, settings
COLUMNS = ("load", "next build", "first reset", "middle reset", "last reset", "step", "bare step")


def cases(folder: Path) -> Iterator[Case]:
    def saved(name: str, actions: Any) -> Path:
        np.save(path := folder / f"{name}.npy", actions)
        return path

    yield "Walker2d, `walk`", "Walker2d-v5", "walk", {}
    walk = footfall.track("Walker2d-v5", "walk").reference.actions
    endless = {"kwargs": {"terminate_when_unhealthy": False}}
    for times in (1, 10):
        yield "Walker2d", "Walker2d-v5", saved("walk", np.tile(walk, (times, 1))), endless
    if find_spec("dm_control"):
        # The shipped clips last under half a second, for which it will do to hold the first pose.
        humanoid, clip = "footfall/CMUHumanoid-v0", {"clip": "cmuv2019_002"}
        env = footfall.track(humanoid, **clip)
        env.reset()
        model, data = env.unwrapped.model, env.unwrapped.data
        joints = model.actuator_trnid[:, 0]
        low, high = model.jnt_range[joints].T
        held = np.clip(2 * (data.qpos[model.jnt_qposadr[joints]] - low) / (high - low) - 1, -1, 1)
        yield "CMU humanoid", humanoid, saved("cmu", np.tile(held, (9, 1))), clip | {"max_error": 1}
    if find_spec("opensim"):
        yield "OpenSim", "footfall/Prosthetics-v0", saved("stand", np.full((12, 19), 0.1)), {}


def seconds_of(call: Callable[[], object]) -> float:
    started = time.process_time()
    call()
    return time.process_time() - started


def median_seconds(*calls: Callable[[], float]) -> list[float]:
    """They take turns, so that a busy machine slows them alike."""
    rows: list[list[float]] = []
    deadline = time.process_time() + 1
    while len(rows) < 3 or (len(rows) < 200 and time.process_time() < deadline):
        rows.append([call() for call in calls])
    return [statistics.median(column) for column in zip(*rows, strict=True)]


def measure(env_id: str, reference: str | Path, settings: dict[str, Any]) -> dict[str, float]:
    footfall.make(env_id).close()  # imports are no part of a load
    build = partial(footfall.track, env_id, reference, **settings)
    load, again, env = seconds_of(build), seconds_of(build), build()
    steps = len(env.reference)
    resets = [partial(env.reset, options={"reset_step": at}) for at in (0, steps // 2, steps - 1)]

    def replay(step: Callable[[Any], object]) -> float:
        env.reset()
        actions = env.reference.actions
        return seconds_of(lambda: [step(action) for action in actions]) / steps

    times = median_seconds(*(partial(seconds_of, reset) for reset in resets))
    times += median_seconds(partial(replay, env.step), partial(replay, env.env.step))
    return {"steps": steps} | dict(zip(COLUMNS, [load, again, *times], strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--json", action="store_true", help="print one list, in seconds")
    as_json = parser.parse_args().json
    footfall.track("Walker2d-v5", "walk", steps=1).close()  # imports the loaders
    with tempfile.TemporaryDirectory() as folder:
        rows = [{"name": name} | measure(*case) for name, *case in cases(Path(folder))]
    if as_json:
        print(json.dumps(rows))
        return
    print("| Reference | Steps |", " | ".join(f"{each}, ms" for each in COLUMNS), "|")
    print("|---" * (2 + len(COLUMNS)) + "|")
    for row in rows:
        cells = (f"{1000 * row[each]:,.{3 if row[each] < 0.01 else 0}f}" for each in COLUMNS)
        print(f"| {row['name']} | {row['steps']:,} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
