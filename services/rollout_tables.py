"""The results of a rollout that do not fit in one row for each model."""

from collections.abc import Iterator, Sequence

from footfall.core.rollouts import Played
from footfall.core.scores import Scores
from footfall.services.standings import Standing, best_first
from footfall.services.tables import printable, text_table

_TRIAL_SCORES = {
    "env_reward": ("return", ",.1f"),
    "fall_rate": ("falls", ".0%"),
    "success_rate": ("success", ".0%"),
    "length": ("length", ",.0f"),
}


def details(standings: Sequence[Standing]) -> Iterator[str]:
    for standing in best_first(standings):
        name = printable(str(standing.model))
        if trial := standing.more.get("trial"):
            yield f"{name}, by episode of the trial:\n{_trial_table(trial)}"
        if standing.more.get("replay"):
            played = [each for each in standing.each_episode if isinstance(each, Played)]
            yield f"{name}, replayed open-loop:\n{_replay_table(played)}"


def _trial_table(trial: Sequence[Scores]) -> str:
    columns = {"episode": [str(number) for number, _ in enumerate(trial, 1)]}
    for name, (heading, style) in _TRIAL_SCORES.items():
        if any(getattr(scores, name) is not None for scores in trial):
            columns[heading] = [_estimate(scores, name, style) for scores in trial]
    return text_table(columns)


def _estimate(scores: Scores, name: str, style: str) -> str:
    value, interval = getattr(scores, name), getattr(scores, f"{name}_interval")
    span = f" [{interval[0]:{style}} to {interval[1]:{style}}]" if interval else ""
    return "-" if value is None else f"{value:{style}}{span}"


def _replay_table(episodes: Sequence[Played]) -> str:
    rows = [
        {
            "seed": str(each.seed),
            "return": f"{each.env_reward:,.1f}",
            "length": f"{each.length:,}",
            "replay's return": f"{replay.episode.env_reward:,.1f}",
            "replay's length": f"{replay.episode.length:,}",
            "parted at step": "never" if replay.parted_at is None else f"{replay.parted_at:,}",
            "largest gap": f"{replay.largest_gap:.3g}",
            "in": replay.compared,
        }
        for each in episodes
        if (replay := each.replay)
    ]
    return text_table({heading: [row[heading] for row in rows] for heading in rows[0]}, left={"in"})
