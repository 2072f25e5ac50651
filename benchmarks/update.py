"""Updates a second on random batches, with no simulator: needs torch and NumPy alone.

python benchmarks/update.py --algo sac --width 256 --actor-delay 1 --profile
"""

import argparse
import json
import statistics
import time

import torch

from footfall.core.recipe import AlgorithmConfig, CriticConfig, NetworkConfig
from footfall.core.spaces import Spaces
from footfall.learner.algorithms import ALGORITHMS, Algorithm, Batch, build


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algo", choices=ALGORITHMS, default="sac")
    parser.add_argument("--observations", type=int, default=17)
    parser.add_argument("--actions", type=int, default=6)
    parser.add_argument("--batch-size", type=int, default=AlgorithmConfig.batch_size)
    parser.add_argument("--width", type=int, help="of two hidden layers, in actor and critics")
    parser.add_argument("--layer-norm", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--fast-matmul", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--actor-delay", type=int)
    parser.add_argument("--heads", type=int, default=1)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--updates", type=int, default=200, help="in each of five rounds")
    parser.add_argument("--profile", action="store_true", help="also list the costliest operators")
    return parser.parse_args()


def random_batch(size: int, spaces: Spaces, device: torch.device) -> Batch:
    return Batch(
        observation=torch.randn(size, spaces.observation_size, device=device),
        action=torch.rand(size, spaces.action_size, device=device) * 2 - 1,
        reward=torch.randn(size, device=device),
        discount=torch.full((size,), 0.97, device=device),
        next_observation=torch.randn(size, spaces.observation_size, device=device),
    )


def rate(algorithm: Algorithm, batches: list[Batch], updates: int) -> float:
    start = time.perf_counter()
    for index in range(updates):
        algorithm.update(batches[index % len(batches)])
    algorithm.losses()  # waits for the device
    return updates / (time.perf_counter() - start)


def main() -> None:
    args = arguments()
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    hidden = (args.width, args.width) if args.width else None
    config = AlgorithmConfig(
        name=args.algo,
        batch_size=args.batch_size,
        actor=NetworkConfig(hidden=hidden, layer_norm=args.layer_norm),
        critic=CriticConfig(hidden=hidden, layer_norm=args.layer_norm),
        heads=args.heads,
        actor_delay=args.actor_delay,
        fast_matmul=args.fast_matmul,
    )
    spaces = Spaces.flat(args.observations, args.actions)
    algorithm = build(config, spaces, args.device, seed=0)
    batches = [random_batch(args.batch_size, spaces, args.device) for _ in range(16)]

    rate(algorithm, batches, 20)
    rates = [round(rate(algorithm, batches, args.updates)) for _ in range(5)]
    print(json.dumps({"updates_per_second": statistics.median(rates), "rounds": rates}))
    if args.profile:
        with torch.profiler.profile() as profile:
            rate(algorithm, batches, 100)
        print(profile.key_averages().table(sort_by="self_cpu_time_total", row_limit=25))


if __name__ == "__main__":
    main()
