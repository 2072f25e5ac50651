"""Slurm's variables and signals, without Slurm. `test_real_slurm.py` has the real one."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from footfall.core import machine
from footfall.core.errors import InputError, RunError
from footfall.core.reports import Process
from footfall.learner.requests import Requests
from footfall.services import request_files
from footfall.services.claim import claimed
from footfall.services.job import Job
from footfall.services.learner_role import LearnerRole, has_finished
from footfall.services.lifetime import on_signals
from footfall.services.request_files import Request
from footfall.services.run_directory import RunDirectory
from footfall.services.run_head import serve_run
from footfall.services.settings.sources import Sources
from footfall.services.slurm import requeue_if_warned

RECIPES = Path(__file__).parents[2] / "examples/slurm"
MIB = 2**20


def config_of(settings):
    return Sources(None, ({"env": "Pendulum-v1"}, settings)).config()


@pytest.mark.parametrize(
    ("variables", "cores", "memory"),
    [
        ({"CPUS_ON_NODE": "6", "MEM_PER_NODE": "90", "GTIDS": "0"}, 6, 90 * MIB),
        ({"CPUS_ON_NODE": "6", "MEM_PER_CPU": "10"}, 6, 60 * MIB),
        ({"CPUS_ON_NODE": "6", "MEM_PER_CPU": "10", "GTIDS": "3,4,5"}, 2, 20 * MIB),
        ({"CPUS_ON_NODE": "128", "MEM_PER_NODE": "0"}, 64, None),  # --mem=0 asks for all
        ({"MEM_PER_NODE": "90"}, 64, None),  # salloc's shell on a login node
    ],
)
def test_an_allocation_counts_where_nothing_enforces_it(
    variables, cores, memory, monkeypatch, tmp_path
):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr("os.environ", {f"SLURM_{name}": text for name, text in variables.items()})
    assert machine.cores(tmp_path) == cores
    assert machine.memory_bytes(tmp_path) == (memory or psutil.virtual_memory().total)


def test_the_limit_of_a_cgroup_above_the_processs_own_counts(monkeypatch, tmp_path):
    (tmp_path / "own").write_text("0::/slurm/job_7/step_batch\n")
    monkeypatch.setattr(machine, "OWN_GROUPS", tmp_path / "own")
    (tmp_path / "slurm/job_7/step_batch").mkdir(parents=True)
    (tmp_path / "slurm/job_7/step_batch/memory.max").write_text("max\n")
    (tmp_path / "slurm/job_7/memory.max").write_text(f"{64 * MIB}\n")
    assert machine.memory_bytes(tmp_path) == 64 * MIB


@pytest.mark.parametrize(
    ("settings", "reason", "finished"),
    [
        ({"steps": 9}, "steps", True),
        ({"steps": 9}, "stop", False),
        ({"minutes": 1}, "minutes", True),
        ({"minutes": 1, "steps": 9}, "minutes", False),
        ({"minutes": 1, "until_return": 0}, "minutes", False),
        ({"minutes": 1, "curriculum": [{"until": {"fall_rate": 0}}]}, "minutes", False),
        ({"minutes": 1, "curriculum": [{"steps": 9}, {}]}, "minutes", True),
        ({"minutes": 1, "backward": {}, "env.tracking.reference": "a.npz"}, "minutes", False),
    ],
)
def test_minutes_finish_only_a_run_that_has_no_other_end(settings, reason, finished):
    assert has_finished(config_of(settings), reason) is finished


def test_a_second_host_is_kept_out_until_the_first_has_died(monkeypatch, tmp_path):
    with claimed(tmp_path):
        first = socket.gethostname()
        monkeypatch.setattr("socket.gethostname", lambda: "second")
        with pytest.raises(InputError, match=f"on {first} trains"), RunDirectory(tmp_path).locked():
            pass
        left_by_a_kill = (tmp_path / "footfall.host").read_text()
    (tmp_path / "footfall.host").write_text(left_by_a_kill)
    with claimed(tmp_path, silent_seconds=0.1):
        assert (tmp_path / "footfall.host").read_text().startswith("second ")


def test_a_request_in_the_directory_is_carried_out_refused_or_left_to_its_own_learner(tmp_path):
    requests = Requests()
    role = LearnerRole(config_of({}), RunDirectory(tmp_path), requests)

    def ask(*arguments):
        with ThreadPoolExecutor(1) as thread:
            sent = thread.submit(request_files.send, tmp_path, *arguments)
            while not sent.done():
                request_files.answer(tmp_path, role)
        sent.result()

    ask(Request(machine.this_process(), 7))
    with pytest.raises(InputError, match="must be from 1"):
        ask(Request(machine.this_process(), 0))
    with pytest.raises(RunError, match="on gone does not answer"):
        ask(Request(Process(os.getpid(), "gone"), None), 0.1)
    assert (requests.actors, requests.stop, list(tmp_path.iterdir())) == (7, False, [])
    ask(Request(machine.this_process(), None))
    assert requests.stop


@pytest.mark.parametrize(
    ("job", "settings", "words"),
    [
        (Job(slurm=True), {}, "needs --run-dir"),
        (Job(head=True), {"one_process": True}, "needs Ray"),
        (Job(head=True), {"ray.address": "head:6380"}, "its own cluster"),
        (Job(head=True), {"ray.interface": "ib99"}, "ib99 has no IPv4 address"),
    ],
)
def test_a_job_that_cannot_work_is_refused(job, settings, words):
    with pytest.raises(InputError, match=words):
        job.check(config_of(settings))


def test_a_node_gives_up_on_a_run_without_a_learner(tmp_path, caplog):
    assert not serve_run(tmp_path / "queued", 0, 1, 0, threading.Event(), pytest.fail)
    assert "has no learner" in caplog.text


def test_a_job_that_is_too_short_to_begin_is_not_requeued(monkeypatch, capsys):
    monkeypatch.setattr("os.environ", {"SLURM_JOB_ID": "7", "PATH": ""})
    with on_signals(lambda: None):
        signal.raise_signal(signal.SIGUSR1)
    requeue_if_warned(has_begun=False)
    assert capsys.readouterr().err.startswith("warning: not requeued")


def test_sigusr1_is_a_warning_unless_the_program_uses_it():
    heard = []
    with on_signals(lambda: heard.append("outer")), on_signals(lambda: heard.append("inner")):
        signal.raise_signal(signal.SIGUSR1)
    before = signal.signal(signal.SIGUSR1, lambda *_: heard.append("program"))
    with on_signals(lambda: heard.append("footfall")):
        signal.raise_signal(signal.SIGUSR1)
    signal.signal(signal.SIGUSR1, before)
    assert heard == ["inner", "program"]


def test_a_job_keeps_its_tokens_and_saves_when_all_its_processes_get_sigterm(
    lone_host, tmp_path, until
):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    slurm = {"SLURM_JOB_ID": "7", "SLURM_CPUS_ON_NODE": "1", "SLURM_MEM_PER_NODE": "8000"}
    settings = "learner.checkpoint_seconds=9999", "evaluation.final_seconds=0", "ray.interface=lo"
    job = lone_host.start(
        *("bash", RECIPES / "learner.sbatch", RECIPES / "run.yaml", "--env", "Pendulum-v1"),
        *("--run-dir", tmp_path, "--json", *(f"--set={each}" for each in settings)),
        env=os.environ | slurm | {"PATH": path},
        stdout=subprocess.PIPE,
    )

    def status():
        return json.loads((tmp_path / "status.json").read_text())

    def has_steps():
        assert job.poll() is None
        with suppress(FileNotFoundError):
            return status()["steps"]

    until(has_steps)
    secrets = tmp_path / "head.json", tmp_path / "service.token"
    assert [file.stat().st_mode & 0o777 for file in secrets] == [0o600, 0o600]
    tokens = json.loads(secrets[0].read_text())["token"], secrets[1].read_text()
    seen = job.said() + (tmp_path / "config.yaml").read_text()
    for process in lone_host.processes():
        with suppress(psutil.NoSuchProcess):
            seen += " ".join(process.cmdline())
            process.terminate()
    assert "raylet" in seen
    assert not any(token in seen for token in tokens)

    result = json.load(job.stdout)
    assert (job.wait(), result["stopped_by"], result["finished"]) == (3, "stop", False)
    assert "died" not in job.said()
    assert "queue" not in job.said()  # SIGTERM may be `scancel`
    assert (tmp_path / "checkpoints/000001.safetensors").exists()
    assert not any(file.exists() for file in secrets)
    assert (lone_host.packets_sent_outside(), lone_host.processes()) == (0, [])
