"""Updates a second on random batches, with no simulator: needs torch and NumPy alone.

python benchmarks/update.py --plain --width 256 --actor-delay 1 --profile
python benchmarks/update.py --device cuda --plain --width 256 --actor-delay 1

On CUDA it times the same update twice, eagerly and as CUDA graphs, and compares what they learned.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable

import torch

from footfall.core.recipe import AlgorithmConfig, CriticConfig, NetworkConfig
from footfall.core.spaces import Spaces
from footfall.learner.algorithms import Batch, build
from footfall.learner.algorithms.capture import Captured
from footfall.learner.algorithms.cpu import tuned_for_updates
from footfall.learner.algorithms.off_policy import OffPolicy

Update = Callable[[Batch], None]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algo", choices=("sac", "td3", "ddpg"), default="sac")
    parser.add_argument("--observations", type=int, default=17)
    parser.add_argument("--actions", type=int, default=6)
    parser.add_argument("--batch-size", type=int, default=AlgorithmConfig.batch_size)
    parser.add_argument("--width", type=int, help="of the hidden layers, in actor and critics")
    parser.add_argument("--depth", type=int, default=2, help="hidden layers, with --width")
    parser.add_argument("--critics", type=int, help="a run on a fast simulator has 1")
    parser.add_argument("--plain", action="store_true", help="as published: no RMS norm or SOAP")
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


def rate(algorithm: OffPolicy, update: Update, batches: list[Batch], updates: int) -> float:
    start = time.perf_counter()
    for index in range(updates):
        update(batches[index % len(batches)])
    algorithm.losses()  # waits for the device
    return updates / (time.perf_counter() - start)


def measure(
    algorithm: OffPolicy, update: Update, batches: list[Batch], args: argparse.Namespace
) -> dict[str, object]:
    rate(algorithm, update, batches, 20 * algorithm.config.actor_delay)  # past every capture
    rates = [round(rate(algorithm, update, batches, args.updates)) for _ in range(5)]
    if args.profile:
        with torch.profiler.profile() as profile:
            rate(algorithm, update, batches, 100)
        order = "self_cpu_time_total" if args.device.type == "cpu" else "self_device_time_total"
        print(profile.key_averages().table(sort_by=order, row_limit=25))
    return {"updates_per_second": statistics.median(rates), "rounds": rates}


def main(args: argparse.Namespace) -> None:
    hidden = (args.width,) * args.depth if args.width else None
    config = AlgorithmConfig(
        name=args.algo,
        batch_size=args.batch_size,
        actor=NetworkConfig(hidden=hidden, rms_norm=not args.plain),
        critic=CriticConfig(hidden=hidden, rms_norm=not args.plain),
        critics=args.critics,
        soap=not args.plain,
        heads=args.heads,
        actor_delay=args.actor_delay,
        fast_matmul=args.fast_matmul,
    )
    spaces = Spaces.flat(args.observations, args.actions)
    algorithm = build(config, spaces, args.device, seed=0)
    batches = [random_batch(args.batch_size, spaces, args.device) for _ in range(16)]

    result = measure(algorithm, algorithm.update, batches, args)
    if args.device.type == "cuda":
        twin = build(config, spaces, args.device, seed=0)
        result["captured"] = measure(twin, Captured(twin).update, batches, args)
        eager, captured = algorithm.state_dict(), twin.state_dict()
        result["same_state"] = all(torch.equal(eager[name], captured[name]) for name in eager)
        result["device"] = torch.cuda.get_device_name(args.device)
    print(json.dumps(result))


if __name__ == "__main__":
    parsed = arguments()
    with tuned_for_updates(parsed.threads):
        main(parsed)
