"""One Pendulum run under seeded random faults, audited against the simulators' own records.

python benchmarks/chaos.py [--layout embedded|redis|cluster] [--faults 100] [--seed 0]

A share of the faults is followed by the next within 3 s, before the run has recovered. After the
others, recovery is timed: until the learner takes steps in, every actor steps and, where the
fault reached evaluation, a new score has come. It exits with 1 if a promise was broken.
"""

import argparse
import random
import re
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from math import nan
from pathlib import Path

import psutil
from ledger import audit
from supervisor import LAYOUTS, Supervisor, is_alive

from footfall.core.model_file import Model
from footfall.core.reports import Status
from footfall.core.spaces import Spaces
from footfall.core.timer import Timer
from footfall.evaluator.zoo import Zoo
from footfall.learner.checkpoints import Checkpoints
from footfall.learner.journal import Journal

ACTORS, ENVS, RATIO, CHECKPOINT_SECONDS, HANG_SECONDS = 2, 4, 0.25, 2, 10
BOUND = 512 / RATIO + ENVS  # steps that a killed actor may lose: see docs/guarantees.md
WRITE_SECONDS = 1  # allowed for the round in which a checkpoint falls due, and for its write
CAPACITY = 10_000  # small, so that segments are deleted among the faults
STEP_SECONDS = 0.008  # so that the run leaves the cores to whatever is starting again
SOLVED = -200
ENV_FAULTS = ("exception", "nan", "infinity", "nan-reward", "leak", "segfault", "hang")
# Over `settings`, for a run that need not solve its task: updates and scores cost a third as much.
LIGHT = {
    "algorithm": {"batch_size": 16, "critics": 1, "soap": False},
    "evaluation.episodes": 2,
    "evaluation.duel_episodes": 4,
}


def settings(folder: Path) -> dict[str, object]:
    for name in "training", "evaluation":
        (folder / name).mkdir()
    return {
        "env": "faulty_envs:Faulty-v0",
        "env.kwargs": {"folder": str(folder / "training"), "ledger": True, "sleep": STEP_SECONDS},
        "evaluation.env.kwargs": {
            "folder": str(folder / "evaluation"),
            "ledger": False,
            "sleep": 0,
        },
        "evaluation.cpu_share": 0.4,  # a recovery waits out its rests, which grow with the load
        "actors": {"count": ACTORS, "envs": ENVS},
        "workers": {"hang_seconds": HANG_SECONDS, "memory_limit_mb": 600},
        "learner": {
            "updates_per_step": RATIO,
            "warmup_steps": 1000,
            "checkpoint_seconds": CHECKPOINT_SECONDS,
            "replay_capacity": CAPACITY,
        },
    }


class Chaos:
    def __init__(self, run: Supervisor, rng: random.Random, goal: float = SOLVED) -> None:
        self.run, self.rng, self.goal = run, rng, goal
        self.recoveries: dict[str, list[float]] = defaultdict(list)
        self.killed: set[int] = set()  # the processes that may have lost steps
        self.doomed: list[psutil.Process] = []  # those that must end before it has recovered
        self.seconds_lost = [0.0]  # of updates, at each kill of the learner
        self.owed_at_resume: dict[int, int] = {}  # updates, by the number of the resume
        self.records: list[tuple[int, float]] = []  # as the zoo ranks them
        self.seen: list[Status] = []
        self.events = [(time.time(), "the start")]
        self.archive = Journal(run.folder / "archive")  # hard links, which outlast a deletion
        self.archive.folder.mkdir(parents=True)
        timer = Timer(0.2)
        run.watch = lambda: self._take_notes() if timer.due() else None
        self.struck, self.evaluation_hit = 0.0, True

        self.faults: dict[str, Callable[[], None]] = {
            "actor": self._kill_actor,
            "evaluator": lambda: self._kill_evaluator(self._evaluator()),
            "evaluator in a zoo write": self._kill_in_zoo_write,
            "learner": partial(self._kill_command, "learner"),
            "learner in a checkpoint": self._kill_in_checkpoint,
            "Ray node": self._kill_node,
            "everything": self._kill_everything,
        }
        if "redis" in run.commands:
            self.faults["Redis"] = partial(self._kill_command, "redis")
            self.faults["actors' service"] = partial(self._kill_command, "actors")
            self.faults["actors' service, SIGTERM"] = self._stop_actors
        else:
            self.faults["hub"] = lambda: self._kill([self._named("ray::HubActor")])
        for fault in ENV_FAULTS:
            self.faults[fault] = partial(self._order, "training", fault)
        for fault in "nan", "segfault", "hang":
            self.faults[f"{fault} in evaluation"] = partial(self._order, "evaluation", fault)

    def strike(self, fault: str, *, overlap: bool = False) -> None:
        alone = not self.struck
        self.events.append((time.time(), f'the fault "{fault}"'))
        self.faults[fault]()
        self.struck = time.time()
        if not overlap:
            seconds = self.recover()
            self.recoveries[fault if alone else "several at once"].append(seconds)
            print(f"{time.strftime('%X')} {fault}: {seconds:.1f} s", flush=True)
        self.run.wait(self.rng.uniform(0, 3 if overlap else 1))

    def recover(self) -> float:
        run = self.run
        first = run.until("the learner", lambda: self._status_after(self.struck + 0.5))
        run.until("the run to recover", lambda: self._has_gone_on_since(first))
        seconds = time.time() - self.struck
        run.until("orphans to end", lambda: not any(map(is_alive, self.doomed)))
        self.struck, self.doomed, self.evaluation_hit = 0.0, [], False
        zoo = Zoo(run.zoo_dir)
        holder = zoo.find("env_reward")
        if not holder.contested:  # a duel may yet take it back
            self.records.append((-holder.faults, holder.env_reward or 0))
        for entry in zoo.entries():
            if entry.records:
                Model.read(zoo.file(entry.id))
        return seconds

    def fill_replay(self) -> None:
        segments = Journal(self.run.run_dir).segments
        self._hurry_until("a segment's deletion", lambda: any(int(s.stem) for s in segments()[:1]))

    def broken_promises(self) -> list[str]:
        """Ends the run once it has solved its task, and prints its figures."""
        run, zoo = self.run, Zoo(self.run.zoo_dir)
        journal = Journal(run.run_dir)
        self.fill_replay()
        steps = run.until("the learner", run.status).steps
        self._hurry_until("the task to be solved", partial(self._is_solved, 0))
        run.until("a new score", partial(self._is_solved, steps))  # sooner, without the hurry
        self.events.append((time.time(), "the last stop"))
        run.finish()
        self._take_notes()
        found = audit(run.folder / "training", self.archive.folder.parent)
        last = zoo.find(id="last")
        kept = sum(len(chunk.transitions) for _, chunk in journal.read(Spaces.flat(3, 1)))
        most = max(found.lost.values(), default=0)
        print(
            f"{found.taken:,} steps taken, {found.stored:,} stored, {found.surplus} doubled; "
            f"{sum(found.lost.values()):,} lost by {len(found.lost)} actors, at most {most:,} each "
            f"(bound: {BOUND:,.0f})\n"
            f"at most {max(self.seconds_lost):.1f} s of updates lost at "
            f"{len(self.seconds_lost) - 1} learner kills (interval: {CHECKPOINT_SECONDS} s)\n"
            f"return: best {zoo.find().env_reward:.0f}, last {last.env_reward or nan:.0f}"
        )
        resumes = self._resumes()
        spared = [self._fate(pid, n) for pid, n in found.lost.items() if pid not in self.killed]
        promises = {
            "nothing is stored twice": not found.surplus,
            "only an actor's last steps are lost": not found.holes,
            f"only killed actors lose steps, but {' and '.join(spared)}": not spared,
            "the loss is within its bound": most <= BOUND,
            "the run counts the steps that it stored": last.steps == found.stored,
            "no segment of the replay is deleted": kept >= CAPACITY,
            "one interval of updates is lost at most": max(self.seconds_lost)
            <= CHECKPOINT_SECONDS + WRITE_SECONDS,
            "the last checkpoint solves the task": last.env_reward is not None
            and last.env_reward >= self.goal,
            "the zoo's record never falls": self.records == sorted(self.records),
            "each resume starts from the newest checkpoint": all(
                resumes[number] >= updates for number, updates in self.owed_at_resume.items()
            ),
        }
        return [promise for promise, holds in promises.items() if not holds]

    # Faults

    def _kill_actor(self) -> None:
        def actors() -> list[psutil.Process]:
            status = self.run.status()
            return self._living([actor.pid for actor in status.actors]) if status else []

        self._kill([self.rng.choice(self.run.until("an actor", actors))])

    def _kill_evaluator(self, process: psutil.Process) -> None:
        self.evaluation_hit = True
        if "evaluator" in self.run.commands:
            self._kill_command("evaluator")
        else:
            self._kill([process])

    def _kill_in_zoo_write(self) -> None:
        self._kill_evaluator(self._caught_writing(self._evaluator, self.run.zoo_dir / "zoo"))

    def _kill_in_checkpoint(self) -> None:
        self._caught_writing(lambda: self._command("learner"), self.run.run_dir / "checkpoints")
        self._kill_command("learner")

    def _kill_node(self) -> None:
        name = next(name for name in ("node", "actors", "learner") if name in self.run.commands)
        self.run.until("a node that is up", lambda: self._has_gone_on_since(None))
        raylet = self._named("raylet", name)
        self.killed |= {process.pid for process in self.run.family(name)}
        self.evaluation_hit |= name != "actors"
        if name != "node":  # which joins again by itself
            self.run.may_end.add(name)
        self._kill([raylet])

    def _kill_everything(self) -> None:
        for name in self.run.commands:
            self._command(name)
        status, self.evaluation_hit = self.run.status(), True
        self.run.may_end |= self.run.commands.keys()
        self._kill(self.run.family())
        self._note_learner_killed(status)

    def _kill_command(self, name: str) -> None:
        """Only its first process: the rest must follow unaided."""
        process, status = self._command(name), self.run.status()
        family = self.run.family(name)
        self.doomed += family
        if name == "actors" and "node" in self.run.commands:
            family += self.run.family("node")
        self.killed |= {each.pid for each in family}
        self.evaluation_hit |= len(self.run.commands) == 1
        self.run.may_end.add(name)
        self._kill([process])
        if name == "learner":
            self._note_learner_killed(status)

    def _stop_actors(self) -> None:
        """Nothing may be lost, so long as the learner can be reached."""
        self.run.until("a run that is up", lambda: self._has_gone_on_since(None))
        self.run.may_end.add("actors")
        (process := self._command("actors")).terminate()
        self.run.until("the actors to stop", lambda: not is_alive(process))

    def _order(self, where: str, fault: str) -> None:
        folder = self.run.folder / where
        (folder / "draft").write_text(fault)
        (folder / "draft").replace(folder / "order")
        (took,) = self.run.until("a simulator to obey", lambda: list(folder.glob("*.took")))
        took.unlink()
        self.evaluation_hit |= where == "evaluation"
        if fault in ("leak", "segfault", "hang"):
            self.doomed += self._living([int(took.stem)])
        if fault in ("segfault", "hang"):
            self.killed.add(int(took.stem))

    def _kill(self, victims: Sequence[psutil.Process]) -> None:
        for victim in victims:
            with suppress(psutil.NoSuchProcess):
                victim.kill()
        self.killed |= {victim.pid for victim in victims}
        self.doomed += victims
        while any(map(is_alive, victims)):
            time.sleep(0.01)

    def _caught_writing(self, find: Callable[[], psutil.Process], folder: Path) -> psutil.Process:
        """The process, frozen between opening a new file and giving it its name."""
        process, began = find(), time.time()

        def is_writing() -> bool:
            with suppress(FileNotFoundError):
                return any(file.stat().st_mtime > began for file in folder.glob(".*.partial"))
            return False

        def freeze() -> bool:
            if is_writing():
                process.suspend()
                while process.status() != psutil.STATUS_STOPPED:
                    time.sleep(0.001)
                if is_writing():
                    return True
                process.resume()
            return False

        self.run.until("a write", freeze, pause=0.0005)
        return process

    def _note_learner_killed(self, before: Status | None) -> None:
        checkpoints = Checkpoints(self.run.run_dir)
        newest = checkpoints.model(checkpoints.ids()[-1]).header.origin
        self.owed_at_resume[len(self._resumes())] = newest.updates
        # From its first unsaved update: a learner that waits for actors has nothing to save.
        life = [each for each in self.seen if before and each.learner == before.learner]
        unsaved = [each.seconds for each in life if each.updates > newest.updates]
        self.seconds_lost.append(before.seconds - unsaved[0] if before and unsaved else 0)

    # Looking at the run

    def _hurry_until(self, what: str, probe: Callable[[], bool]) -> None:
        (hurry := self.run.folder / "training/hurry").touch()
        self.run.until(what, probe)
        hurry.unlink()

    def _take_notes(self) -> None:
        if status := self.run.status():
            self.seen.append(status)
        for segment in Journal(self.run.run_dir).segments():
            with suppress(FileExistsError, FileNotFoundError):
                (self.archive.folder / segment.name).hardlink_to(segment)

    def _is_solved(self, since: int) -> bool:
        """By the last three evaluations, for one may be luck.

        The last is from step `since` on: an evaluator that has just started reports an old score
        before it can make a new one, and a signal leaves it little time.
        """
        recent = list({each.latest.id: each.latest for each in self.seen if each.latest}.values())
        solved = [e for e in recent[-3:] if e.env_reward is not None and e.env_reward >= self.goal]
        return len(solved) == 3 and solved[-1].steps >= since

    def _fate(self, pid: int, lost: int) -> str:
        last = self._last_step(pid)
        moment, event = max(each for each in self.events if each[0] <= last)
        following = next((name for when, name in self.events if when > last), "the end")
        log = self.run.log("actors" if "actors" in self.run.commands else "learner")
        return (
            f"the actor in process {pid} lost {lost}, and last stepped {last - moment:.1f} s after "
            f"{event}, before {following} (logged: {re.findall(r'.*replacing.*', log)})"
        )

    def _resumes(self) -> list[int]:
        found = re.findall(r"resumed at \S+ steps and (\S+) updates", self.run.log("learner"))
        return [int(updates.replace(",", "")) for updates in found]

    def _living(self, pids: Sequence[int]) -> list[psutil.Process]:
        """Victims come from here, so they are always this benchmark's own descendants."""
        return [each for each in self.run.family() if each.pid in pids and each not in self.doomed]

    def _command(self, name: str) -> psutil.Process:
        return self.run.until(name, lambda: self._living([self.run.processes[name].pid]))[0]

    def _evaluator(self) -> psutil.Process:
        def found() -> list[psutil.Process]:
            status = self.run.status()
            return self._living([status.evaluator.pid]) if status and status.evaluator else []

        return self.run.until("the evaluator", found)[0]

    def _named(self, title: str, *commands: str) -> psutil.Process:
        def found() -> psutil.Process | None:
            for process in self.run.family(*commands):
                with suppress(psutil.NoSuchProcess):
                    if process.name().startswith(title) and process not in self.doomed:
                        return process
            return None

        return self.run.until(title, found)

    def _status_after(self, moment: float) -> Status | None:
        status = self.run.status()
        return status if status and status.time > moment else None

    def _has_gone_on_since(self, then: Status | None) -> bool:
        """Whether every role is up and, if `then` is given, has made progress since."""
        if not (now := self.run.status()) or not (now.evaluator and now.latest):
            return False
        actors = [actor.pid for actor in now.actors]
        if len(self._living([*actors, now.evaluator.pid, now.learner.pid])) < ACTORS + 2:
            return False
        if then is None:
            return now.time > self.struck + 1 and now.steps_per_second > 0
        scored = now.latest.id != (then.latest or now.latest).id or (
            then.latest is None and now.latest.steps >= then.steps
        )
        stepped = all(self._last_step(pid) > then.time for pid in actors)
        return stepped and now.steps > then.steps and (scored or not self.evaluation_hit)

    def _last_step(self, pid: int) -> float:
        with suppress(FileNotFoundError):
            ledgers = (self.run.folder / "training").glob(f"{pid}-*.steps")
            return max((file.stat().st_mtime for file in ledgers), default=0)
        return 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layout", choices=LAYOUTS, default="redis")
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--only", nargs="+", help="Draw from these faults alone.")
    parser.add_argument("--overlap", type=float, default=0.25, help="The share that overlap.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, help="Keeps the run and its logs.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.folder or Path(temporary)).absolute()
        folder.mkdir(exist_ok=True)
        config = settings(folder) | {"seed": options.seed}
        with closing(Supervisor(folder, options.layout, config)) as run:
            chaos, rng = Chaos(run, random.Random(options.seed)), random.Random(options.seed)
            kinds, plan = options.only or list(chaos.faults), []
            while len(plan) < options.faults:  # each kind comes up before any comes again
                plan += rng.sample(kinds, min(len(kinds), options.faults - len(plan)))
            chaos.recover()
            for number, fault in enumerate(plan, 1):
                chaos.strike(fault, overlap=rng.random() < options.overlap and number < len(plan))
            broken = chaos.broken_promises()
    print(f"{'fault':28}{'struck':>7}{'timed':>7}{'median s':>10}{'longest s':>10}")
    for fault, times in sorted(chaos.recoveries.items()):
        figures = f"{len(times):7}{statistics.median(times):10.1f}{max(times):10.1f}"
        print(f"{fault:28}{Counter(plan)[fault] or '':7}{figures}")
    if broken:
        raise SystemExit(f"broken: {'; '.join(broken)}")


if __name__ == "__main__":
    main()
