"""How well the zoo picks among checkpoints of known quality, and how many episodes it plays.

    python benchmarks/zoo_selection.py [--trials 100] [--seed 0] [--episodes 10]

A table holds each checkpoint's result on many seeds, and stands in for the simulator. A trial draws
its seeds from the table's, so a row's mean is that checkpoint's true quality. Checkpoints arrive in
order and go through the evaluator's own `Selection`. The tables of real runs are from zoo_table.py.

"In full" scores every checkpoint on as many seeds as a challenger can play, fixed and fresh, and
keeps the best mean. Regret is how far a record's holder is below the best checkpoint so far, as a
mean over the run's second half. It is in % of the range of the run's returns, or points of a rate.
A blunder gives a record to a checkpoint that is worse than its holder.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from footfall.core.evaluation_config import EvaluationConfig, ZooConfig
from footfall.core.scores import RECORDS, Episode, Record
from footfall.evaluator.selection import Player, Selection

TABLES = Path(__file__).parent / "results" / "zoo"
CONFIG = ZooConfig()
CHECKPOINTS, SEEDS = 60, 1000  # of a synthetic table


@dataclass(frozen=True)
class Table:
    env_reward: NDArray  # [checkpoints, seeds], as are the others
    fell: NDArray | None = None
    success: NDArray | None = None

    @cached_property
    def quality(self) -> dict[Record, NDArray]:
        """Higher is better. A model over the limit on falls is worth as little as the worst."""
        returns = self.env_reward.mean(1, float)
        returns = (returns - returns.min()) / np.ptp(returns)
        found = {"shaping_reward": returns}
        if self.fell is not None:
            found["env_reward"] = returns * (self.fell.mean(1) < CONFIG.max_fall_rate)
            found["fall_rate"] = -self.fell.mean(1)
        if self.success is not None:
            found["success_rate"] = self.success.mean(1)
        return found

    def episode(self, row: int, column: int, seed: int) -> Episode:
        value = float(self.env_reward[row, column])
        fell, success = (
            None if flags is None else bool(flags[row, column])
            for flags in (self.fell, self.success)
        )
        return Episode(seed, value, value, 1, fell, success)


def synthetic(kind: str, rng: np.random.Generator) -> Table:
    """Skill rises from 0 to 1 and then wanders. Half of an episode's luck is its seed's."""
    time = np.linspace(0, 1, CHECKPOINTS)[:, None]
    rise = time if kind == "steady climb" else 1 - np.exp(-6 * time)
    skill = rise + 0.08 * rng.normal(size=rise.shape)
    if kind == "collapses":
        skill *= np.where(rng.random(rise.shape) < 0.3, rng.random(rise.shape), 1)

    def luck() -> NDArray:
        return (rng.normal(size=SEEDS) + rng.normal(size=(CHECKPOINTS, SEEDS))) / 2**0.5

    if kind == "falls":
        fell = luck() > 3.2 * skill - 2
        return Table((skill + 0.05 * luck()) * np.where(fell, rng.random(fell.shape), 1), fell)
    if kind == "successes":
        success = luck() < 3.2 * skill - 2.4
        return Table(skill + 0.2 * luck() + success, success=success)
    return Table(skill + (0.5 if kind == "loud noise" else 0.2) * luck())


SYNTHETIC = ("plateau", "steady climb", "collapses", "loud noise", "falls", "successes")


def trial(table: Table, settings: EvaluationConfig, key: int) -> dict[str, float]:
    """Each record's regret and blunders, and the episodes for each checkpoint."""
    rows, columns = table.env_reward.shape
    drawn = np.random.default_rng(key).integers(columns, size=2**16).tolist()
    selection, played = Selection(settings, CONFIG), 0
    holders: dict[Record, Player] = {}
    regrets, blunders = defaultdict(list), Counter[Record]()

    def play(row: int, seeds: Sequence[int]) -> list[Episode]:
        nonlocal played
        played += len(seeds)
        return [table.episode(row, drawn[seed % len(drawn)], seed) for seed in seeds]

    for row in range(rows):
        challenger = Player(str(row), partial(play, row))
        screening = selection.screen(challenger, holders, must_finish=(row == rows - 1).__bool__)
        results = {**screening.results, **selection.duel(challenger, holders, screening.contested)}
        taken = [record for record, result in results.items() if result.won]
        for record in table.quality.keys() & taken & holders.keys():
            quality = table.quality[record]
            blunders[record] += int(quality[row] < quality[int(holders[record].id)])
        holders |= dict.fromkeys(taken, challenger)
        if row >= rows // 2:
            for record, quality in table.quality.items():
                # Until an env mentions a fall or a success, its rates are all equal.
                held = quality[int(holders[record].id)] if record in holders else 0
                regrets[record].append(100 * (quality[: row + 1].max() - held))
    figures = {"episodes": played / rows}
    for record, each in regrets.items():
        figures |= {record: np.mean(each), f"{record} blunders": blunders[record]}
    return figures


def rules(episodes: int) -> dict[str, EvaluationConfig]:
    zoo = EvaluationConfig(episodes=episodes)
    plain = partial(EvaluationConfig, screen=False, duel_episodes=0)
    return {
        "zoo": zoo,
        "fixed seeds only": plain(episodes=episodes),
        "in full": plain(episodes=episodes + zoo.most_duel_episodes(episodes)),
    }


def compare(
    tables: Callable[[np.random.Generator], Table], trials: int, seed: int, episodes: int = 10
) -> dict[str, dict[str, NDArray]]:
    """For each rule and figure, its value in each trial. The rules share tables and seeds."""
    rng = np.random.default_rng(seed)
    found = defaultdict(partial(defaultdict, list))
    for _ in range(trials):
        table, key = tables(rng), rng.integers(2**32)
        for name, settings in rules(episodes).items():
            for figure, value in trial(table, settings, key).items():
                found[name][figure].append(value)
    return {name: {k: np.array(v) for k, v in figures.items()} for name, figures in found.items()}


@cache
def real(file: Path) -> Table:
    return Table(**np.load(file))


def cases() -> Iterator[tuple[str, Callable[[np.random.Generator], Table]]]:
    for file in sorted(TABLES.glob("*.npz")):
        yield file.stem, lambda _, file=file: real(file)
    for kind in SYNTHETIC:
        yield kind, partial(synthetic, kind)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--episodes", type=int, default=10, help="fixed seeds")
    options = parser.parse_args()
    print(
        "| Checkpoints | Record | Zoo's episodes | Share of full | Regret: zoo | fixed seeds only "
        "| in full | Zoo less full | Blunders: zoo | fixed seeds only |\n" + "|---" * 10 + "|"
    )
    for name, tables in cases():
        found = compare(tables, options.trials, options.seed, options.episodes)
        zoo, fixed, full = found.values()
        cost = zoo["episodes"].mean()
        for record in (each for each in RECORDS if each in zoo):
            gap = zoo[record] - full[record]
            cells = [
                *(name, record, f"{cost:.1f}", f"{cost / full['episodes'].mean():.0%}"),
                *(f"{figures[record].mean():.2f}" for figures in found.values()),
                f"{gap.mean():+.2f} ± {1.96 * gap.std(ddof=1) / len(gap) ** 0.5:.2f}",
                *(f"{each[f'{record} blunders'].mean():.1f}" for each in (zoo, fixed)),
            ]
            print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
