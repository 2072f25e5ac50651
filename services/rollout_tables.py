"""A rollout's findings, for a terminal and for a spreadsheet."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from footfall.core.rollouts import Played
from footfall.services.standings import (
    SHOWN,
    Standing,
    best_first,
    score_columns,
)
from footfall.services.tables import estimates, printable, return_style, text_table

_FINDINGS = {
    "action_error": ("action error", ".3g"),
    "predicted_reward": ("predicted return", ",.2f"),
    "reward_error": ("reward error", ".3g"),
    "reward_rmse": ("RMS", ".3g"),
    "parted_rate": ("parted", ".0%"),
    "parted_at": ("at step", ","),
    "video": ("video", ""),
    "saved": ("saved", ""),
}


def worded(standing: Standing) -> Standing:
    """With its findings as the cells of a table."""
    more, cells = standing.more, {}
    if "agreement" in more:
        interval = more["agreement_interval"] or (None, None)
        (cells["agreement"],) = estimates([more["agreement"]], [interval], ".1%")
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
        more |= {f"{part}_{name}": getattr(scores, name) for name in SHOWN}
    return replace(standing, more=more)


def details(standings: Sequence[Standing]) -> Iterator[str]:
    for standing in best_first(standings):
        name = printable(str(standing.model))
        if trial := standing.more.get("trial"):
            numbers = [str(number) for number, _ in enumerate(trial, 1)]
            table = text_table({"episode": numbers} | dict(score_columns(trial)))
            yield f"{name}, by episode of the trial:\n{table}"
        if standing.more.get("replay"):
            played = [each for each in standing.each_episode if isinstance(each, Played)]
            yield f"{name}, replayed open-loop:\n{_replay_table(played)}"


def _replay_table(episodes: Sequence[Played]) -> str:
    style = return_style(each.env_reward for each in episodes)
    rows = [
        {
            "seed": str(each.seed),
            "return": format(each.env_reward, style),
            "length": f"{each.length:,}",
            "replay's return": format(replay.episode.env_reward, style),
            "replay's length": f"{replay.episode.length:,}",
            "parted at step": "never" if replay.parted_at is None else f"{replay.parted_at:,}",
            "largest gap": f"{replay.largest_gap:.3g}",
            "in": replay.compared,
        }
        for each in episodes
        if (replay := each.replay)
    ]
    return text_table({heading: [row[heading] for row in rows] for heading in rows[0]}, left={"in"})
