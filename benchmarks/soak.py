"""Memory and disk use of a long run whose replay is full.

python benchmarks/soak.py [--layout embedded|redis|cluster] [--minutes 30]

Memory is the sum of the unique set sizes (USS) of the run's processes. The disk is the run
directory and Ray's temporary one. Each line gives the means of one tenth of the time, sampled every
5 s.
"""

import argparse
import re
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from statistics import fmean

import psutil
from supervisor import LAYOUTS, Supervisor

CAPACITY, SAMPLE_SECONDS = 20_000, 5
SETTINGS = {
    "env": "faulty_envs:Faulty-v0",
    "env.kwargs.sleep": 0.002,
    "evaluation.env.kwargs.sleep": 0,
    "actors": {"count": 2, "envs": 4},
    "learner": {"replay_capacity": CAPACITY, "updates_per_step": 0.03, "checkpoint_seconds": 5},
}


def size(folder: Path) -> int:
    total = 0
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += file.stat().st_size if file.is_file() else 0
    return total


def sample(run: Supervisor) -> dict[str, float]:
    memory, ray_folders = 0, set()
    for process in run.family():
        with suppress(psutil.NoSuchProcess):
            memory += process.memory_full_info().uss
            ray_folders.update(re.findall(r"--temp_dir=(\S+)", " ".join(process.cmdline())))
    used = {
        "unique": memory,
        "learner": run.processes["learner"].memory_info().rss,
        "replay": size(run.run_dir / "replay"),
        "checkpoints": size(run.run_dir / "checkpoints"),
        "zoo": size(run.zoo_dir / "zoo"),
        "progress": size(run.run_dir / "tensorboard")
        + (run.run_dir / "progress.jsonl").stat().st_size,
        "Ray's logs": sum(size(Path(folder)) for folder in ray_folders),
    }
    return {name: value / 1e6 for name, value in used.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layout", choices=LAYOUTS, default="embedded")
    parser.add_argument("--minutes", type=float, default=30)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Supervisor(Path(folder), options.layout, SETTINGS)) as run,
    ):
        run.until("a full replay", lambda: (now := run.status()) and now.replay_size == CAPACITY)
        print(f"{'minute':>6}{'steps':>12}", *(f"{name + ' MB':>15}" for name in sample(run)))
        for _ in range(10):
            samples = []
            for _ in range(max(1, round(6 * options.minutes / SAMPLE_SECONDS))):
                run.wait(SAMPLE_SECONDS)
                samples.append(sample(run))
            status = run.until("the status", run.status)
            means = (f"{fmean(each[name] for each in samples):15.2f}" for name in samples[0])
            print(f"{status.seconds / 60:6.1f}{status.steps:12,}", *means, flush=True)
        print(f"{status.updates:,} updates, {status.faults} faults, {status.restarts} restarts")
        run.finish()


if __name__ == "__main__":
    main()
