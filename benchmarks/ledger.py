"""Compares the steps that `faulty_envs.Faulty` wrote down with those in a run's journal."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from footfall.core.spaces import Spaces
from footfall.learner.journal import Journal

ROW = np.dtype("V32")  # observation, action, reward and next observation, as 8 float32s


@dataclass(frozen=True)
class Audit:
    taken: int
    stored: int
    surplus: int  # stored more often than taken
    holes: int  # missing, although a later step of the same simulator is stored
    lost: dict[int, int]  # for each process that lost any


def audit(ledgers: Path, run_dir: Path) -> Audit:
    stored: Counter[bytes] = Counter()
    for _, chunk in Journal(run_dir).read(Spaces.flat(3, 1)):
        steps = chunk.transitions
        columns = steps.observation, steps.action, steps.reward, steps.next_observation
        stored.update(np.column_stack(columns).view(ROW).ravel().tolist())
    taken: Counter[bytes] = Counter()
    lost: Counter[int] = Counter()
    holes = 0
    for file in ledgers.glob("*.steps"):
        rows = np.fromfile(file, ROW).tolist()
        taken.update(rows)
        found = [row in stored for row in rows]
        lost[int(file.name.partition("-")[0])] += found.count(False)
        holes += found[: sum(found)].count(False)
    return Audit(taken.total(), stored.total(), (stored - taken).total(), holes, dict(+lost))
