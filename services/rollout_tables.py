"""A rollout's findings, for a terminal and for a spreadsheet."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from footfall.core.rollouts import Played
from footfall.core.scores import Interval, Scores
from footfall.services.standings import Standing, best_first
from footfall.services.tables import printable, text_table

_FINDINGS = {
    "action_error": ("action error", ".3g"),
    "predicted_reward": ("predicted return", ",.1f"),
    "reward_error": ("reward error", ".3g"),
    "reward_rmse": ("RMS", ".3g"),
    "parted_rate": ("parted", ".0%"),
    "parted_at": ("at step", ","),
    "video": ("video", ""),
    "saved": ("saved", ""),
}
_SCORES = {
    "env_reward": ("return", ",.1f"),
    "shaping_reward": ("shaping", ",.1f"),
    "fall_rate": ("falls", ".0%"),
    "success_rate": ("success", ".0%"),
    "length": ("length", ",.0f"),
}


def worded(standing: Standing) -> Standing:
    """With its findings as the cells of a table."""
    more, cells = standing.more, {}
    if "agreement" in more:
        cells["agreement"] = _estimate(more["agreement"], more["agreement_interval"], ".1%")
    for name, (heading, style) in _FINDINGS.items():
        if more.get(name) is not None:
            cells[heading] = format(more[name], style)
    return replace(standing, more=cells)


def flattened(standing: Standing) -> Standing:
    """With one number for each column of a CSV file."""
    more = dict(standing.more)
    if "agreement" in more:
        more["agreement_low"], more["agreement_high"] = more["agreement_interval"] or (None, None)
    parts = {f"episode_{n}": scores for n, scores in enumerate(more.pop("trial", ()), 1)}
    parts |= {"replay": more.pop("replay")} if "replay" in more else {}
    more.pop("agreement_interval", None)
    for part, scores in parts.items():
        more |= {f"{part}_{name}": getattr(scores, name) for name in _SCORES}
    return replace(standing, more=more)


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
    for name, (heading, style) in _SCORES.items():
        values = [getattr(scores, name) for scores in trial]
        repeats = name == "shaping_reward" and values == [scores.env_reward for scores in trial]
        if not repeats and any(value is not None for value in values):
            intervals = [getattr(scores, f"{name}_interval") for scores in trial]
            columns[heading] = [
                _estimate(*each, style) for each in zip(values, intervals, strict=True)
            ]
    return text_table(columns)


def _estimate(value: float | None, interval: Interval | None, style: str) -> str:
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
