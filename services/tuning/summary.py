"""How a sweep stands, as records and in words."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from shlex import quote
from statistics import fmean
from typing import Any, get_args

from footfall.services.tables import printable, return_style, text_table
from footfall.services.tuning.plan import Plan, Trial
from footfall.services.tuning.trial_record import State

MOST_FAILURES_SHOWN = 10


@dataclass(frozen=True)
class TrialResult:
    setting: str
    values: dict[str, Any]
    seed: int
    state: State
    steps: int | None  # this and the score are of the model with which it last paused or ended
    env_reward: float | None
    error: str | None
    run_dir: Path

    @classmethod
    def of(cls, trial: Trial, error: str | None = None) -> "TrialResult":
        record = trial.record()
        return cls(
            *(trial.setting, trial.values, trial.config.seed),
            "failed" if error else record.state,
            record.last.steps if record.last else None,
            record.last.scores["env_reward"] if record.last else None,
            error or record.error,
            trial.path,
        )

    @property
    def cause(self) -> str:
        """The error's last line: that of a traceback names the exception."""
        return printable((self.error or "").strip().rpartition("\n")[2])


@dataclass(frozen=True)
class SweepResult:
    folder: Path
    finished: int
    stopped: int
    failed: int
    unfinished: int
    trials: tuple[TrialResult, ...]

    @classmethod
    def of(cls, plan: Plan, errors: Mapping[Path, str]) -> "SweepResult":
        trials = tuple(TrialResult.of(trial, errors.get(trial.path)) for trial in plan.trials)
        counts = Counter(trial.state for trial in trials)
        return cls(plan.folder, trials=trials, **{name: counts[name] for name in get_args(State)})

    def in_words(self) -> str:
        failures = [trial for trial in self.trials if trial.state == "failed"]
        lines = [self._table(), ""]
        lines += [f"{t.run_dir.name} failed: {t.cause}" for t in failures[:MOST_FAILURES_SHOWN]]
        count = len(self.trials)
        lines.append(f"{count} trial{'s' * (count > 1)}: {_counts(self.trials)}.")
        if self.failed or self.unfinished:
            lines.append("The same command trains those that have failed or are unfinished.")
        if self.finished:
            folder = printable(quote(str(self.folder)))
            lines.append(f"To compare them: footfall report {folder} --out report.html")
        return "\n".join(lines)

    def _table(self) -> str:
        settings = defaultdict(list)
        for trial in self.trials:
            settings[trial.setting or "-"].append(trial)
        style, means = return_style(trial.env_reward for trial in self.trials), []
        for trials in settings.values():
            scores = [t.env_reward or 0 for t in trials if t.state == "finished"]
            means.append(format(fmean(scores), style) if scores else "-")
        columns = {
            "setting": list(settings),
            "seeds": [_counts(trials) for trials in settings.values()],
            "mean env reward": means,
        }
        return text_table(columns, left=("setting", "seeds"))


def _counts(trials: Sequence[TrialResult]) -> str:
    counts = Counter(trial.state for trial in trials)
    return ", ".join(f"{counts[state]} {state}" for state in get_args(State) if counts[state])
