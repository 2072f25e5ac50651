import json
import shutil
from pathlib import Path

import pytest

STORED = Path(__file__).parents[2] / "formats/format-1"


class StoredRun:
    """A copy of the run in tests/formats, to which a test gives settings and a past."""

    def __init__(self, path, **settings):
        self.path = shutil.copytree(STORED, path)
        record = json.loads((path / "run.json").read_text())
        record["config"] |= settings
        (path / "run.json").write_text(json.dumps(record))
        self._status = json.loads((path / "status.json").read_text())
        self._lines = []

    def __fspath__(self):
        return str(self.path)

    def note(self, seconds, steps, *, pid=1, stage=0, running=True, **scores):
        """A line of progress.jsonl, as the format's own release wrote them."""
        counts = {"seconds": seconds, "steps": steps, "updates": steps // 10, "stage": stage}
        entry = {key: value for key, value in self._status["latest"].items() if key != "seeds"}
        scores.setdefault("shaping_reward", scores.get("env_reward"))
        entry |= counts | scores | {"id": f"{len(self._lines) + 2:06d}"}
        latest = entry if scores["shaping_reward"] is not None else None
        rest = {"learner": {"pid": pid, "host": "a"}, "running": running, "best": None}
        self._lines.append(json.dumps(self._status | counts | rest | {"latest": latest}) + "\n")

    def tear(self):
        self._lines[-1] = self._lines[-1][:100]

    def save(self, **status):
        (self.path / "progress.jsonl").write_text("".join(self._lines))
        (self.path / "status.json").write_text(json.dumps(self._status | status))
        return self


@pytest.fixture(scope="session")
def stored_run():
    return StoredRun
