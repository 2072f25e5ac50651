"""Memory and workers' time in `footfall evaluate` over a folder of many models.

    python benchmarks/sweep.py [--models 100 1000] [--episodes 2] [--steps 200]

The models are untrained, with the default network, and play short episodes of HalfCheetah-v5.
"Busy" is the CPU time of all the command's processes, over its seconds on all cores.
"""

import argparse
import json
import tempfile
from pathlib import Path

from evaluate import FOOTFALL
from processes import watch

from footfall.core.env_config import EnvConfig
from footfall.core.machine import cores
from footfall.core.model_file import Model
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig
from footfall.sims.task import describe

MIB = 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--episodes", type=int, default=2)
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()
    env = EnvConfig("HalfCheetah-v5", time_limit=options.steps)
    spaces = describe([env]).spaces
    print("| Models | Files, MiB | Seconds | Busy | Command, MiB | Largest other process, MiB |")
    print("|---|---|---|---|---|---|")
    for count in options.models:
        with tempfile.TemporaryDirectory() as folder:
            size = 0
            for number in range(count):
                data = Model.of(Policy(spaces, AlgorithmConfig()), env).encode()
                size += Path(folder, f"{number}.safetensors").write_bytes(data)
            usage = watch(
                [FOOTFALL, "evaluate", folder, f"--episodes={options.episodes}", "--json"]
            )
        assert sum(bool(row["rank"]) for row in json.loads(usage.stdout)) == count
        busy = usage.cpu_seconds / usage.seconds / cores()
        print(
            f"| {count:,} | {size / MIB:.0f} | {usage.seconds:.1f} | {busy:.0%} "
            f"| {usage.own_bytes / MIB:.0f} | {usage.child_bytes / MIB:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
