"""Times a whole `footfall train` from outside, and scores its best model on fresh seeds.

    python benchmarks/time_to_score.py --env HalfCheetah-v5 --minutes 5 --seed 0

Every argument goes to `footfall train`. Times count from the launch of the command.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

FOOTFALL = [sys.executable, "-m", "footfall"]
FRESH_EPISODES = 20


def memory(process):
    """The summed resident memory of a process tree, in which shared pages count many times."""
    total = 0
    with suppress(psutil.Error):
        for each in [process, *process.children(recursive=True)]:
            total += each.memory_info().rss
    return total


def watch(arguments, folder):
    command = [*FOOTFALL, "train", *arguments, "--run-dir", folder / "run", "--json"]
    figures = {"first_line_s": None, "first_update_s": None, "peak_memory_mb": 0}
    curve, began = {}, time.monotonic()
    with (folder / "log").open("w") as log:
        process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=log)
    while process.poll() is None:
        now = round(time.monotonic() - began, 1)
        if not figures["first_line_s"] and "steps" in (folder / "log").read_text():
            figures["first_line_s"] = now
        with suppress(FileNotFoundError):
            status = json.loads((folder / "run/status.json").read_text())
            if status["updates"] and not figures["first_update_s"]:
                figures["first_update_s"] = now
            if best := status["best"]:
                curve.setdefault(best["id"], (now, best["steps"], round(best["env_reward"])))
        figures["peak_memory_mb"] = max(figures["peak_memory_mb"], memory(process) // 10**6)
        time.sleep(0.5 if figures["first_update_s"] else 0.05)
    if process.returncode:
        sys.exit((folder / "log").read_text())
    result = json.load(process.stdout)
    figures["command_s"] = round(time.monotonic() - began, 1)
    figures |= {key: result[key] for key in ("stopped_by", "steps", "updates")}
    figures["updates_per_s"] = round(result["updates"] / result["seconds"])
    return figures | {"records_s_steps_return": list(curve.values())}


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        figures = watch(sys.argv[1:], folder)
        model = folder / "best.safetensors"
        subprocess.check_output([*FOOTFALL, "zoo", "fetch", folder / "run", "--out", model])
        evaluate = [*FOOTFALL, "evaluate", model, f"--episodes={FRESH_EPISODES}", "--json"]
        figures["fresh_return"] = round(json.loads(subprocess.check_output(evaluate))["env_reward"])
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
