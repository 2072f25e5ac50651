"""Times a whole `footfall train` from outside, and scores its best model on fresh seeds.

    python benchmarks/time_to_score.py --env HalfCheetah-v5 --minutes 5 --seed 0

Every argument goes to `footfall train`. Times count from the launch of the command.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from peers.referee import FRESH_SEEDS
from trials import Point

from footfall.core.timer import Timer
from footfall.evaluator.zoo import Zoo

FOOTFALL = [sys.executable, "-m", "footfall"]


class TrialError(RuntimeError):
    """A system's process failed. The message is the end of its output."""


def memory(process: psutil.Process) -> int:
    """The summed resident memory of a process tree, in which shared pages count many times."""
    total = 0
    with suppress(psutil.Error):
        for each in [process, *process.children(recursive=True)]:
            total += each.memory_info().rss
    return total


class Watch:
    """Follows a run in `folder`. Its clock runs only while `footfall train` does."""

    def __init__(self, folder: Path) -> None:
        self.run_dir = folder / "run"
        self.models: dict[Path, Point] = {}  # a copy of each, since the zoo drops some
        self.records: dict[str, Point] = {}  # those that were the best when they appeared
        self.seconds = 0.0
        self.figures = {"first_line_s": None, "first_update_s": None, "peak_memory_mb": 0}
        self._folder = folder
        self._log = folder / "log"
        self._memory_timer = Timer(2)  # listing processes takes CPU from the run

    def train(self, arguments: Sequence[str]) -> dict[str, Any]:
        """Run the command, or resume the run, and give what the command prints."""
        command = [*FOOTFALL, "train", *arguments, "--run-dir", self.run_dir, "--json"]
        began = time.monotonic() - self.seconds
        with (
            self._log.open("w") as log,
            psutil.Popen(command, stdout=subprocess.PIPE, stderr=log) as process,
        ):
            try:
                while True:
                    ended = process.poll() is not None
                    self.seconds = round(time.monotonic() - began, 1)
                    self._look(process)
                    if ended:
                        break
                    time.sleep(0.2 if self.figures["first_update_s"] else 0.05)
            finally:
                if process.poll() is None:
                    process.kill()
            if process.returncode:
                raise TrialError(self._log.read_text()[-4000:])
            return json.load(process.stdout)

    def _look(self, process: psutil.Process) -> None:
        figures, zoo = self.figures, Zoo(self.run_dir)
        if not figures["first_line_s"] and "steps" in self._log.read_text():
            figures["first_line_s"] = self.seconds
        with suppress(FileNotFoundError):
            status = self.run_dir / "status.json"
            if not figures["first_update_s"] and json.loads(status.read_text())["updates"]:
                figures["first_update_s"] = self.seconds
        if self._memory_timer.due():
            figures["peak_memory_mb"] = max(figures["peak_memory_mb"], memory(process) // 10**6)
        for entry in zoo.entries():
            copy = self._folder / f"{entry.id}.safetensors"
            if copy not in self.models and entry.env_reward is not None:
                shutil.copy(zoo.file(entry.id), copy)
                self.models[copy] = Point(self.seconds, entry.steps, round(entry.env_reward, 2))
                if zoo.find().id == entry.id:
                    self.records[entry.id] = self.models[copy]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        watch = Watch(Path(name))
        try:
            result = watch.train(sys.argv[1:])
        except TrialError as error:
            sys.exit(str(error))
        model = Path(name) / "best.safetensors"
        subprocess.check_output([*FOOTFALL, "zoo", "fetch", watch.run_dir, "--out", model])
        evaluate = [*FOOTFALL, "evaluate", model, f"--episodes={len(FRESH_SEEDS)}", "--json"]
        fresh = json.loads(subprocess.check_output(evaluate))["env_reward"]
    figures = watch.figures | {
        "command_s": watch.seconds,
        **{key: result[key] for key in ("stopped_by", "steps", "updates")},
        "updates_per_s": round(result["updates"] / result["seconds"]),
        "records_s_steps_return": [(s, n, round(r, 2)) for s, n, r in watch.records.values()],
        "fresh_return": round(fresh, 2),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
