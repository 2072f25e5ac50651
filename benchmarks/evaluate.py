"""`footfall evaluate` beside Stable-Baselines3's `evaluate_policy`, on Hopper-v5.

    python benchmarks/evaluate.py [--model FILE] [--episodes 100] [--repeats 3] [--peer one:1]...

Both play the same weights. Without `--model`, a SAC model with the default network is trained
first, until it hops. Each side is a whole process, timed from launch to exit, on all the cores that
this script has. SB3's time inside `evaluate_policy` alone is given too. Trials take turns, and the
figures are medians.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from processes import Usage, watch

FOOTFALL = str(Path(sys.executable).with_name("footfall"))
PEER = Path(__file__).with_name("peers") / "stable_baselines_evaluate.py"
HOPS = 2500  # standing still for a whole episode earns 1,000
# Counts that divide 100: SB3 keeps stepping an env whose episodes are done.
PEERS = ["one:1", "dummy:10", "dummy:25", "dummy:100", "subproc:2", "subproc:10", "subproc:25"]
SAME_WORK = 0.05  # the sides' resets differ, as SB3 seeds only each env's first


def trained(folder: Path) -> Path:
    run, model = folder / "run", folder / "hopper.safetensors"
    train = ["train", "--env=Hopper-v5", f"--until-return={HOPS}", "--minutes=10"]
    for arguments in ([*train, f"--run-dir={run}"], ["zoo", "fetch", run, f"--out={model}"]):
        subprocess.run([FOOTFALL, *arguments], check=True, stdout=sys.stderr)
    return model


def compare(model: Path, episodes: int, repeats: int, peers: list[str]) -> None:
    commands = {"footfall": [FOOTFALL, "evaluate", model, f"--episodes={episodes}", "--json"]}
    for peer in peers:
        commands[f"SB3 {peer}"] = [sys.executable, PEER, model, episodes, *peer.split(":")]
    trials: dict[str, list[Usage]] = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            trials[name].append(usage := watch(command))
            print(f"{name}: {usage.seconds:.1f} s", file=sys.stderr)

    ours = statistics.median(each.seconds for each in trials["footfall"])
    our_length = json.loads(trials["footfall"][0].stdout)["length"]
    print("| Side | Return | Length | Seconds | CPU seconds | ÷ footfall | Call alone ÷ footfall |")
    print("|---|---|---|---|---|---|---|")
    for name, usages in trials.items():
        results = [json.loads(each.stdout) for each in usages]
        seconds = statistics.median(each.seconds for each in usages)
        cpu = statistics.median(each.cpu_seconds for each in usages)
        call = statistics.median(each.get("call_seconds", ours) for each in results)
        reward, length = results[0]["env_reward"], results[0]["length"]
        print(
            f"| {name} | {reward:,.0f} | {length:.0f} | {seconds:.1f} | {cpu:.1f} "
            f"| {seconds / ours:.2f} | {call / ours:.2f} |"
        )
        if abs(length / our_length - 1) > SAME_WORK:
            print(f"{name} took other steps than footfall: no fair comparison", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", type=Path)
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peer", action="append", metavar="one|dummy|subproc:ENVS")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model = options.model or trained(Path(folder))
        compare(model, options.episodes, options.repeats, options.peer or PEERS)


if __name__ == "__main__":
    main()
