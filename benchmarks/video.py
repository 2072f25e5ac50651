"""Times `footfall rollout --video` on Hopper, from its launch to its exit, with no display.

    python benchmarks/video.py [--steps N]... [--format mp4|gif] [--repeats N]

The model is untrained and carries on past its fall, so every video has all its steps. Memory is the
peak of the command's process, its workers and the encoder, without Ray's own services.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import imageio_ffmpeg
import psutil
from timings import FOOTFALL, model_file


def held_megabytes(command: psutil.Process) -> float:
    total = 0
    with suppress(psutil.Error):
        for process in (command, *command.children(recursive=True)):
            if process is command or process.name().startswith(("ray::Worker", "ffmpeg")):
                total += process.memory_info().rss
    return total / 2**20


def film(model: Path, video: Path, steps: int) -> tuple[float, float]:
    """Seconds and megabytes."""
    words = [FOOTFALL, "rollout", model, "--video", video, "--max-steps", str(steps)]
    words += ["--past-termination", "--force", "--json"]
    environment = {k: v for k, v in os.environ.items() if k not in ("DISPLAY", "MUJOCO_GL")}
    started, peak = time.perf_counter(), 0.0
    with psutil.Popen(words, env=environment, stdout=subprocess.PIPE) as command:
        while command.poll() is None:
            peak = max(peak, held_megabytes(command))
            with suppress(psutil.TimeoutExpired):
                command.wait(0.25)
        seconds = time.perf_counter() - started
        assert json.load(command.stdout)["length"] == steps
    return seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--steps", type=int, action="append", help="Default: 1000.")
    parser.add_argument("--format", choices=["mp4", "gif"], default="mp4")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Steps | Frames | Seconds (median) | Range | Memory (MB) | File (MB) |")
    print("|---:|---:|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        model, video = model_file(Path(folder), "Hopper-v5"), Path(folder, f"a.{options.format}")
        for steps in options.steps or [1000]:
            runs = [film(model, video, steps) for _ in range(options.repeats)]
            seconds, peaks = zip(*runs, strict=True)
            frames, _ = imageio_ffmpeg.count_frames_and_secs(video)
            print(
                f"| {steps:,} | {frames:,} | {statistics.median(seconds):.1f} "
                f"| {min(seconds):.1f} to {max(seconds):.1f} | {max(peaks):,.0f} "
                f"| {video.stat().st_size / 2**20:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
