"""Runs footfall and its peers on the same cores, and writes the table and the learning curves.

    pip install -c constraints.txt '.[benchmarks]'
    python benchmarks/compare.py                   # everything; hours, and it resumes
    python benchmarks/compare.py --systems footfall --long
    python benchmarks/compare.py --tasks Pendulum-v1=-200 --results /tmp/trials.jsonl
    python benchmarks/compare.py --report          # from the results file alone

Each trial is a process whose clock starts at launch. It reaches the score with the first model
that does so on 10 screening seeds and then on 20 fresh ones. footfall runs alone on every core,
with its evaluation on its clock. Each peer is pinned to a core, with evaluation off its clock.
A trial that the results file holds, with the same settings, is not run again. Linux only.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

import footfall_trial
import trials
from compare_plot import plot
from compare_table import markdown
from peers.launch import launch
from peers.settings import settings_of
from time_to_score import TrialError
from trials import LONG_GOALS, SCORES, SYSTEMS, Plan, Trial

from footfall import InputError

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "benchmarks/results/trials.jsonl"
PLOT = ROOT / "docs/images/time_to_score.png"
PACKAGES = {
    "footfall": ("torch", "ray"),
    "sbx-recipe": ("sbx-rl", "jax", "stable-baselines3"),
    "sbx": ("sbx-rl", "jax", "stable-baselines3"),
    "sb3": ("stable-baselines3", "torch"),
    "rllib": ("ray", "torch"),
}
HUNG_SECONDS = 600  # a peer that prints nothing for this long, and a tenth of its limit, is ended


def task(text: str) -> tuple[str, float, float | None]:
    env, _, goals = text.partition("=")
    if not goals and env not in SCORES:
        raise argparse.ArgumentTypeError(f"{env} has no usual score: write {env}=SCORE")
    score, _, long_goal = goals.partition(",")
    return env, float(score or SCORES[env]), float(long_goal) if long_goal else LONG_GOALS.get(env)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    usual = list(map(task, SCORES))
    add("--tasks", nargs="+", type=task, default=usual, metavar="ENV[=SCORE[,LONG_GOAL]]")
    add("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    add("--seeds", nargs="+", type=int, help="default: 0 1 2 for footfall, and 0 for a peer")
    add("--minutes", type=float, help="a trial's limit; default: 15 for footfall, 45 for a peer")
    add("--long", action="store_true", help="footfall goes on to SAC's million-step returns")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="changes the recipe")
    add("--peer-cores", type=int, default=1, help="for each peer; default: 1")
    add("--results", type=Path, default=RESULTS, help="the table goes beside it, as .md")
    add("--plot", type=Path, help="default: in the docs, or beside other results, as .png")
    add("--report", action="store_true", help="run nothing")
    args = parser.parse_args()
    if not 1 <= args.peer_cores <= len(os.sched_getaffinity(0)):
        parser.error("--peer-cores needs at least one core, and no more than there are")
    if args.minutes is not None and args.minutes <= 0:
        parser.error("--minutes must be above 0")
    if args.long and (lacking := [env for env, _, goal in args.tasks if goal is None]):
        parser.error(f"--long needs a goal: write {lacking[0]}=SCORE,LONG_GOAL")
    return args


def plans(args: argparse.Namespace) -> list[Plan]:
    """In the order of `--systems`, and then seed by seed."""
    settings = {env: settings_of(env, args.set) for env, _, _ in args.tasks}
    found = []
    for system in args.systems:
        ours = system == "footfall"
        limit = 60 * (args.minutes or (15 if ours else 45))
        cores = len(os.sched_getaffinity(0)) if ours else args.peer_cores
        for seed in args.seeds or ((0, 1, 2) if ours else (0,)):
            for env, score, long_goal in args.tasks:
                own = json.loads(json.dumps(settings[env][system] | {"cores": cores}))
                goal = long_goal if ours and args.long else None
                found.append(Plan(system, env, score, seed, limit, own, goal))
    return found


def machine(system: str) -> dict[str, str]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next((line.partition(": ")[2] for line in lines if "model name" in line), "unknown")
    names = ("footfall", "gymnasium", "mujoco", "numpy", *PACKAGES[system])
    facts = {"cpu": cpu, "date": time.strftime("%F %R"), "python": sys.version.split()[0]}
    with suppress(OSError, subprocess.CalledProcessError):
        describe = ["git", "-C", ROOT, "describe", "--always", "--dirty"]
        facts["commit"] = subprocess.check_output(describe, text=True).strip()
    return facts | {name: metadata.version(name) for name in names}


class PeerTrial:
    def __init__(self, plan: Plan, cores: Sequence[int]) -> None:
        self.plan, self.machine = plan, machine(plan.system)
        self._folder = tempfile.TemporaryDirectory(
            prefix=f"{plan.system}-{plan.env}-".replace("/", "-")
        )
        self.log, self._out = (Path(self._folder.name, name) for name in ("log", "outcome.json"))
        orders = {key: getattr(plan, key) for key in ("env", "score", "seed", "limit", "settings")}
        orders |= {"out": str(self._out), "launched": time.monotonic()}
        script = "rllib_sac.py" if plan.system == "rllib" else "stable_baselines.py"
        # The peers leave folders for logs in these places.
        places = {"HOME": self._folder.name, "SB3_LOGDIR": self._folder.name}
        with self.log.open("w") as log:
            self._process = launch(
                script, [json.dumps(orders)], cores, env=places, stdout=log, stderr=log
            )

    def outcome(self) -> dict[str, Any] | None:
        """None while it runs."""
        if self._process.poll() is None:
            if time.time() - self.log.stat().st_mtime < HUNG_SECONDS + self.plan.limit / 10:
                return None
            self._process.kill()
        if not self._out.exists():
            raise TrialError(f"{self.log.read_text()[-4000:]}\nexit status {self._process.wait()}")
        return json.loads(self._out.read_text())

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()


class Session:
    """Runs plans and records their trials. One that fails is reported, and the rest go on."""

    def __init__(self, results: Path) -> None:
        self.failures = 0
        self._results = results

    def run_footfall(self, plan: Plan) -> None:
        say(plan, "begins")
        facts = machine(plan.system)
        with tempfile.TemporaryDirectory() as folder:
            try:
                self._record(plan, facts, footfall_trial.run(plan, Path(folder)))
            except TrialError as error:
                self._fail(plan, error)

    def run_peers(self, queue: deque[Plan], width: int) -> None:
        cores = sorted(os.sched_getaffinity(0))
        free = [tuple(cores[i : i + width]) for i in range(0, len(cores) - width + 1, width)]
        running: dict[tuple[int, ...], PeerTrial] = {}
        with ExitStack() as stack:
            while queue or running:
                while queue and free:
                    slot = free.pop()
                    running[slot] = stack.enter_context(closing(PeerTrial(queue.popleft(), slot)))
                    say(running[slot].plan, f"begins; its progress is in {running[slot].log}")
                time.sleep(0.5)
                for slot, peer in list(running.items()):
                    try:
                        if (outcome := peer.outcome()) is None:
                            continue
                        self._record(peer.plan, peer.machine, outcome)
                    except TrialError as error:
                        self._fail(peer.plan, error)
                    running.pop(slot).close()
                    free.append(slot)

    def _record(self, plan: Plan, facts: dict[str, str], outcome: dict[str, Any]) -> None:
        trial = Trial.from_plain(asdict(plan) | outcome | {"machine": facts})
        trials.append(self._results, trial)
        if trial.reached:
            say(plan, f"reached {plan.score:g} in {trial.reached.seconds} s")
        else:
            say(plan, f"had not reached {plan.score:g} after {trial.seconds} s")

    def _fail(self, plan: Plan, error: TrialError) -> None:
        self.failures += 1
        say(plan, f"FAILED, and is not recorded:\n{error}")


def say(plan: Plan, news: str) -> None:
    trial = f"{plan.system}, {plan.env}, seed {plan.seed}"
    print(time.strftime("%T"), trial, news, file=sys.stderr, flush=True)


def main() -> None:
    args = arguments()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that trials end with this process
    session = Session(args.results)
    if not args.report:
        done = trials.read(args.results)
        waiting = [plan for plan in plans(args) if not any(each.answers(plan) for each in done)]
        for plan in waiting:
            if plan.system == "footfall":
                session.run_footfall(plan)
        session.run_peers(deque(p for p in waiting if p.system != "footfall"), args.peer_cores)
    if not (done := trials.read(args.results)):
        sys.exit(f"{args.results} holds no trial")
    table = markdown(done)
    args.results.with_suffix(".md").write_text(table)
    usual = args.results.resolve() == RESULTS
    plot(done, args.plot or (PLOT if usual else args.results.with_suffix(".png")))
    print(table, end="")
    if session.failures:
        sys.exit(f"trials that failed: {session.failures}")


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
