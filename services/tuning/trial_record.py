"""`trial.json`: what a sweep has asked of one of its runs, and how far that run has come."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from footfall.core.config import Config
from footfall.core.errors import InputError
from footfall.core.files import write_atomically
from footfall.core.scores import Record
from footfall.core.wire import from_json, to_plain

TRIAL_FILE = "trial.json"
LOG_FILE = "trial.log"

# stopped: by early stopping. unfinished: not begun, running, interrupted, or awaiting a comparison.
State = Literal["finished", "stopped", "failed", "unfinished"]


@dataclass(frozen=True)
class Mark:
    """The scores of a trial's newest model, when it paused or ended."""

    steps: int
    stage: int
    scores: dict[Record, float | None]


@dataclass(frozen=True)
class TrialRecord:
    config: Config  # as the sweep gave it, before any default was fitted
    state: State = "unfinished"
    limit: int | None = 0  # the most steps that it has been started for; none: no limit
    rungs: dict[int, Mark] = field(default_factory=dict)  # by the steps of a comparison
    last: Mark | None = None
    error: str | None = None

    @classmethod
    def read(cls, run_dir: Path) -> "TrialRecord | None":
        """None for a run that is no trial."""
        try:
            return from_json(cls, (run_dir / TRIAL_FILE).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValidationError) as error:
            raise InputError(f"{run_dir / TRIAL_FILE} is damaged, or cannot be read") from error

    def write(self, run_dir: Path) -> None:
        write_atomically(run_dir / TRIAL_FILE, json.dumps(to_plain(self), indent=1).encode())
