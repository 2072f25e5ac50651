"""A peer's updates a second: SAC with two layers of 256, batch 256, on HalfCheetah's sizes.

    python benchmarks/peers/update.py sbx

These are the maths of `benchmarks/update.py --plain --width 256 --actor-delay 1`. The
peers cannot update without sampling their replay, so that is timed too. An update a call is the
published setting; SBX is faster with many.
"""

import argparse
import json
import os
import statistics
import sys
import time

from launch import launch

UPDATES_IN_A_CALL = (1, 50)


def measure(library: str, updates: int) -> None:
    from stable_baselines import build

    model = build("HalfCheetah-v5", 0, {"library": library, "model": {"learning_starts": 2000}})
    model.learn(2000)
    for size in UPDATES_IN_A_CALL:
        model.train(size, 256)  # compiles
        calls, rates = max(1, updates // size), []
        for _ in range(5):
            began = time.perf_counter()
            for _ in range(calls):
                model.train(size, 256)  # reads its losses, and so waits for the work
            rates.append(round(calls * size / (time.perf_counter() - began)))
        figures = {"updates_per_second": statistics.median(rates), "rounds": rates}
        print(json.dumps({"library": library, "updates_in_a_call": size} | figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=("stable_baselines3", "sbx"))
    parser.add_argument("--updates", type=int, default=200, help="in each of five rounds")
    parser.add_argument("--pinned", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.pinned:
        measure(args.library, args.updates)
    else:
        core = max(os.sched_getaffinity(0))
        sys.exit(launch("update.py", [*sys.argv[1:], "--pinned"], [core]).wait())


if __name__ == "__main__":
    main()
