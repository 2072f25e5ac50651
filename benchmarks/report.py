"""What `footfall report` costs over many runs, as a whole command.

    python benchmarks/report.py [--runs 100 1000] [--evaluations 200] [--run DIR]

The runs are copies of one short Pendulum run, or of `--run`, in groups of five seeds. Each gets a
made-up history of `--evaluations` lines; 200 are those of a run of 7 minutes.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import footfall
from footfall.services.report.final_scores import FINAL_FILE, store_final_scores

SEEDS = 5


def copies(source: Path, folder: Path, count: int, evaluations: int) -> None:
    record = json.loads((source / "run.json").read_text())
    status = json.loads((source / "status.json").read_text())
    last, rng = status["latest"], np.random.default_rng(0)
    for index in range(count):
        group, seed = divmod(index, SEEDS)
        run = folder / f"{group:03d}-seed{seed}"
        shutil.copytree(source, run, ignore=shutil.ignore_patterns("replay"), copy_function=os.link)
        record["config"]["seed"] = seed
        record["config"]["algorithm"]["discount"] = 1 - (group + 1) / 1000
        lines, pace = [], rng.uniform(3, 6) + group % 8
        for line in range(1, evaluations + 1):
            share = line / (evaluations + 1)
            reward = last["env_reward"] - 1000 * np.exp(-pace * share) + rng.normal(0, 15)
            counts = {key: int(share * last[key]) for key in ("steps", "updates")}
            counts["seconds"] = share * last["seconds"]
            scores = {"id": f"9{line:05d}", "env_reward": reward, "shaping_reward": reward}
            entry = last | counts | scores
            now = status | counts | {"running": True, "latest": entry, "best": entry}
            lines.append(json.dumps(now) + "\n")
        for name, text in ("run.json", json.dumps(record)), ("progress.jsonl", "".join(lines)):
            (run / name).unlink()  # a link to the source's
            (run / name).write_text(text)


def measure(case: str, folder: Path, *suffixes: str) -> None:
    outs = [f"--out={folder / 'report'}{suffix}" for suffix in suffixes]
    command = [sys.executable, "-m", "footfall", "report", folder, "--force", *outs]
    before, began = os.times(), time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    seconds, cpu = time.perf_counter() - began, sum(os.times()[2:4]) - sum(before[2:4])
    size = (folder / "report.html").stat().st_size / 1000
    print(f"| {folder.name} | {case} | {seconds:.1f} | {cpu:.1f} | {size:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--evaluations", type=int, default=200)
    parser.add_argument("--most-scored", type=int, default=100, help="runs without stored scores")
    parser.add_argument("--run", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        source = Path(temporary, "source")
        if options.run:
            shutil.copytree(options.run, source, ignore=shutil.ignore_patterns(FINAL_FILE))
        else:
            footfall.train(
                "pendulum", steps=3000, run_dir=str(source), one_process=True, progress=False
            )
        print("| Runs | Case | Seconds | CPU seconds | Page, kB |\n|---|---|---|---|---|")
        for count in options.runs:
            copies(source, folder := Path(temporary, str(count)), count, options.evaluations)
            if count <= options.most_scored:
                measure("no stored final scores", folder, ".html")
            else:
                store_final_scores(first := next(folder.iterdir()))
                for run in set(folder.iterdir()) - {first}:
                    shutil.copy(first / FINAL_FILE, run)
            measure("stored, as after a sweep", folder, ".html")
            measure("stored; with SVG, PDF and CSV", folder, ".html", ".svg", ".pdf", ".csv")


if __name__ == "__main__":
    main()
