"""The recipes on a real Slurm: a login host and two nodes, each with its own network and name.

With `-s` it prints the seconds from each signal to the checkpoint and to the command's end.
"""

import json
import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

pytestmark = pytest.mark.long

RECIPES = Path(__file__).parents[2] / "examples/slurm"

CONFIG = """
ClusterName=test
SlurmctldHost=login
SlurmUser=root
AuthInfo=socket={home}/munge.socket,cred_expire=10
StateSaveLocation={home}/state
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/%n.pid
SlurmdSpoolDir={home}/%n
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
SchedulerParameters=sched_interval=2,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
MessageTimeout=60
GresTypes=gpu
NodeName=gpu CPUs=16 RealMemory=65536 Gres=gpu:1
NodeName=cpu CPUs=16 RealMemory=65536
PartitionName=usual Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
"""

ROBOT = """
import time
from pathlib import Path
import gymnasium
from gymnasium.envs.classic_control import PendulumEnv

class Robot(PendulumEnv):
    def step(self, action):
        time.sleep(float(Path("seconds").read_text()))
        return super().step(action)

gymnasium.register("Robot-v0", Robot, max_episode_steps=10)
"""

RUN = """
env: robot:Robot-v0
steps: 1e6
learner: {warmup_steps: 20, updates_per_step: 0.25, checkpoint_seconds: 9999}
evaluation: {episodes: 2}
"""


class Slurm:
    def __init__(self, network, home, until):
        self.hosts = {name: network.add(name) for name in ("login", "gpu", "cpu")}
        self.home, self.project, self._until = home, home / "project", until
        shutil.copytree(RECIPES, self.project)
        for file, text in {
            "slurm.conf": CONFIG.format(home=home),
            "gres.conf": "NodeName=gpu Name=gpu File=/dev/null\n",
            "cgroup.conf": "CgroupPlugin=cgroup/v1\n",  # version 2 would ask systemd for a scope
            "hosts": "127.0.0.1 localhost\n"
            + "".join(f"{host.ip} {name}\n" for name, host in self.hosts.items()),
            "munge.key": os.urandom(32).hex(),
            "project/robot.py": ROBOT,
            "project/run.yaml": RUN,
            "project/seconds": "0.05",
        }.items():
            (home / file).write_text(text)
        (home / "munge.key").chmod(0o600)
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self._environment = os.environ | {"SLURM_CONF": str(home / "slurm.conf"), "PATH": path}

        files = (
            ("socket", "socket"),
            ("key-file", "key"),
            ("pid-file", "pid"),
            ("seed-file", "seed"),
        )
        options = (f"--{option}={home}/munge.{suffix}" for option, suffix in files)
        self._start("login", "munged", "--foreground", "--force", *options)
        until((home / "munge.socket").exists)
        self._start("login", "slurmctld", "-D")
        for name in "gpu", "cpu":
            self._start(name, "slurmd", "-D")
        until(lambda: self.run("sinfo", "-hNo%t", "-pusual").stdout.split() == ["idle"] * 2)

    def run(self, *command):
        """On the login host."""
        return self.hosts["login"].run(
            *self._named("login"), *command, check=False, cwd=self.project, env=self._environment
        )

    def submit(self, *arguments):
        done = self.run("sbatch", "--parsable", *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def job(self, id):
        words = self.run("scontrol", "show", "job", "--oneliner", id).stdout.split()
        return dict(word.split("=", 1) for word in words if "=" in word)

    def ending(self, id):
        self._until(lambda: self.job(id)["JobState"] not in ("PENDING", "RUNNING", "COMPLETING"))
        return self.job(id)["JobState"], self.job(id)["ExitCode"]

    def status(self, run, condition):
        def met():
            with suppress(FileNotFoundError):
                status = json.loads((self.project / run / "status.json").read_text())
                return condition(status) and status

        return self._until(met, 400)

    def interrupt(self, run, *command):
        """The run's status once the command has made it save and end."""
        folder = self.project / run / "checkpoints"
        before, began = set(folder.glob("*.safetensors")), time.time()
        assert self.run(*command).returncode == 0
        status = self.status(run, lambda status: not status["running"])
        new = set(folder.glob("*.safetensors")) - before
        saved = [round(file.stat().st_mtime - began, 1) for file in sorted(new)]
        print(f"{' '.join(command)}: saved after {saved} s, ended {status['time'] - began:.1f} s")
        assert saved
        assert (status["stopped_by"], status["finished"]) == ("stop", False)
        return status

    def logs(self):
        return "".join(file.read_text() for file in sorted(self.project.glob("slurm-*.out")))

    def _start(self, name, *command):
        self.hosts[name].start(*self._named(name), *command, env=self._environment)

    def _named(self, name):
        script = f'hostname {name} && mount --bind {self.home}/hosts /etc/hosts && exec "$@"'
        return "unshare", "--uts", "--mount", "sh", "-c", script, "-"


@pytest.fixture
def slurm(program, network, tmp_path_factory, until):
    for name in "munged", "slurmctld", "slurmd":
        program(name)
    cluster = Slurm(network, tmp_path_factory.mktemp("s"), until)
    yield cluster
    print(*(line for line in cluster.logs().splitlines() if " | " not in line), sep="\n")
    cluster.run("scancel", "--me")
    until(lambda: not cluster.run("squeue", "-h").stdout)
    assert [host.packets_sent_outside() for host in cluster.hosts.values()] == [0, 0, 0]


def learning(status):
    return status["running"] and status["updates"] > 0 and status["steps_per_second"] > 0


def hosts(status):
    return sorted(actor["host"] for actor in status["actors"])


def test_one_node_is_warned_and_pre_empted_and_goes_on_to_finish(slurm):
    small = "--cpus-per-task=1", "--mem=8G", "--nodelist=cpu", "one_node.sbatch", "run.yaml"
    job, other = (slurm.submit(*small, "--run-dir", run) for run in ("a", "b"))
    assert hosts(slurm.status("a", learning)) == hosts(slurm.status("b", learning)) == ["cpu"]
    assert slurm.run("footfall", "status", "a", "--exit-code").returncode == 4
    assert slurm.run("footfall", "stop", "b").returncode == 0
    assert slurm.ending(other) == ("FAILED", "3:0")

    # Locks work here, so this one's is hidden, as on a file system that has only local ones.
    hidden = "touch own && mount --bind own a/footfall.lock && exec footfall train --run-dir a"
    assert "a process on cpu trains in it" in slurm.run("sh", "-c", hidden).stderr

    stopped = slurm.interrupt("a", "scancel", "--full", "--signal=USR1", job)
    slurm.status("a", lambda status: learning(status) and status["steps"] > stopped["steps"] + 9)
    assert f"resumed at {stopped['steps']:,} steps" in slurm.logs()

    (slurm.project / "seconds").write_text("600")
    urgent = "sbatch", "-purgent", "--nodelist=cpu", "--exclusive", "--wrap=true"
    stopped = slurm.interrupt("a", *urgent)
    (slurm.project / "seconds").write_text("0.05")
    (slurm.project / "run.yaml").write_text(RUN.replace("1e6", str(stopped["steps"] + 50)))
    assert slurm.ending(job) == ("COMPLETED", "0:0")
    assert slurm.job(job)["Restarts"] == "2"
    assert f"resumed at {stopped['steps']:,} steps" in slurm.logs()
    assert slurm.run("footfall", "status", "a", "--exit-code").returncode == 0
    assert "warning" not in slurm.logs().replace("warning: the last checkpoint enters", "")


def test_several_nodes_are_requeued_before_their_time_limit_and_not_when_cancelled(slurm):
    size = "--nodes=2", "--cpus-per-task=1"
    job = slurm.submit(*size, "several_nodes.sbatch", "run.yaml", "--run-dir", "a")
    slurm.status("a", lambda status: learning(status) and hosts(status) == ["cpu", "gpu"])
    stopped = slurm.interrupt("a", "scontrol", "update", f"JobId={job}", "TimeLimit=2:00")
    slurm.run("scontrol", "update", f"JobId={job}", "TimeLimit=60")
    slurm.status("a", lambda status: learning(status) and hosts(status) == ["cpu", "gpu"])
    assert f"resumed at {stopped['steps']:,} steps" in slurm.logs()
    slurm.interrupt("a", "scancel", job)
    assert slurm.ending(job)[0] == "CANCELLED"


def test_actors_come_and_go_and_outlast_their_learners_job(slurm):
    learner = slurm.submit("--cpus-per-task=1", "learner.sbatch", "run.yaml", "--run-dir", "runs/a")
    options = f"--dependency=after:{learner}", "--array=1-2", "--cpus-per-task=1", "--nodelist=cpu"
    actors = slurm.submit(*options, "actors.sbatch", "runs/a")

    def with_actors(*names):
        return slurm.status("runs/a", lambda s: learning(s) and hosts(s) == sorted(names))

    with_actors("gpu", "cpu", "cpu")
    slurm.run("scancel", f"{actors}_1")
    with_actors("gpu", "cpu")
    slurm.run("scancel", "--batch", "--signal=USR1", f"{actors}_2")
    with_actors("gpu")
    with_actors("gpu", "cpu")
    assert slurm.job(f"{actors}_1")["JobState"] == "CANCELLED"

    stopped = slurm.interrupt("runs/a", "scontrol", "requeue", learner)
    (slurm.project / "run.yaml").write_text(RUN.replace("1e6", str(stopped["steps"] + 3000)))
    with_actors("gpu", "cpu")
    assert slurm.run("footfall", "scale", "runs/a", 3).returncode == 0
    (slurm.project / "seconds").write_text("0")
    assert slurm.ending(learner) == slurm.ending(f"{actors}_2") == ("COMPLETED", "0:0")
