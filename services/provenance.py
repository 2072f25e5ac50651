"""Which of the user's code a run was started from."""

import subprocess
from dataclasses import dataclass
from datetime import UTC, datetime

# Remotes, branches and differences stay out: a run directory is passed on, and they hold secrets.
_STATUS = "git --no-optional-locks status --porcelain=v2 --branch --untracked-files=no"
GIT_SECONDS = 20


@dataclass(frozen=True)
class Launch:
    """One start of a run. Outside a git repository, or without git, only its time is known."""

    time: str  # ISO 8601
    commit: str | None = None  # of the working directory's repository
    dirty: bool | None = None  # whether a tracked file differs from that commit

    @classmethod
    def now(cls) -> "Launch":
        time = datetime.now(UTC).isoformat(timespec="seconds")
        try:
            status = subprocess.check_output(
                _STATUS.split(),
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=GIT_SECONDS,
            )
        except (OSError, subprocess.SubprocessError):
            return cls(time)
        lines = status.splitlines()
        commit = next(line.split()[-1] for line in lines if line.startswith(b"# branch.oid "))
        if commit == b"(initial)":
            return cls(time)
        return cls(time, commit.decode(), dirty=not all(line.startswith(b"#") for line in lines))
