"""Whole sweeps, in a network namespace that counts what is sent out."""

import json
import os
import signal
import struct
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from footfall.core.errors import InputError
from footfall.services.progress_files import read_status
from footfall.services.run_directory import RunDirectory

EXAMPLE = Path(__file__).parents[3] / "examples/paper/pendulum.yaml"
# The first trial's process dies before it has loaded torch, but not the sweep's, which checks it.
FRAGILE = """
import os, sys
import gymnasium as gym

class Fragile(gym.Wrapper):
    def __init__(self, env, dies=False, api_key=None):
        super().__init__(env)
        if dies and sys.argv[1:2] != ["sweep"]:
            os.kill(os.getpid(), 9)
"""


@pytest.fixture
def start(lone_host, program, tmp_path):
    (home := tmp_path / "home").mkdir()
    variables = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}

    def start(*settings, command=("sweep", EXAMPLE, "--run-dir", "a user's földer", "--json")):
        return lone_host.start(
            *(program("footfall"), *command, *(f"--set={each}" for each in settings)),
            cwd=tmp_path,
            env=variables | {"HOME": str(home), "WANDB_CACHE_DIR": str(tmp_path / "cache")},
            stdout=subprocess.PIPE,
        )

    return start


def outcome(process):
    result = json.loads(process.communicate(timeout=900)[0])
    return process.returncode, [trial["state"] for trial in result["trials"]], result


def sent_to_wandb(run_dir):
    """For each start, what `wandb sync` would upload: records in LevelDB's log format."""
    from wandb.proto.wandb_internal_pb2 import Record

    for file in sorted(run_dir.glob("wandb/offline-run-*/*.wandb")):
        data, records, at = file.read_bytes(), [], 7
        while at + 7 <= len(data):
            _, size, kind = struct.unpack_from("<IHB", data, at)
            records += [b""] * (kind in (1, 2))  # a whole record, or a first part
            records[-1] += data[at + 7 : at + 7 + size]
            at += 7 + size
            at += -at % 2**15 if -at % 2**15 < 7 else 0
        yield list(map(Record.FromString, records))


def history(records):
    return [
        {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in row.item}
        for row in (record.history for record in records if record.HasField("history"))
    ]


def running(folder):
    for run in folder.glob("*/"):
        with suppress(InputError):
            if (status := read_status(run)).running:
                yield run, status


def test_the_example_goes_on_after_a_trial_dies_contacts_nothing_and_leaves_home_alone(
    start, lone_host, tmp_path, until
):
    pytest.importorskip("wandb")
    (tmp_path / "fragile.py").write_text(FRAGILE)
    sweep = start(
        *("steps=200", "sweep.seeds=1", "sweep.grid.algo=[sac]", "sweep.parallel=1"),
        *("actors.envs=1", "evaluation.episodes=1", "env.wrappers=[fragile:Fragile]"),
        "sweep.grid={env.wrappers.0.kwargs.dies: [true, false]}",
        *("wandb.mode=offline", "env.wrappers.0.kwargs.api_key=hunter2"),
    )
    addresses = set()
    until(lambda: addresses.update(lone_host.listening()) or sweep.poll() is not None, 600)
    status, states, result = outcome(sweep)

    assert (status, states) == (1, ["failed", "finished"])
    assert "signal 9" in result["trials"][0]["error"]
    run_dir = Path(result["trials"][1]["run_dir"])
    assert read_status(run_dir).steps == 200
    (records,) = sent_to_wandb(run_dir)
    run = next(record.run for record in records if record.HasField("run"))
    assert (run.run_group, run.job_type) == ("a user's földer", "algo=sac,dies=false")
    assert history(records)[-1]["learner/steps"] == 200
    assert "api_key" in str(records)
    assert "hunter2" not in str(records)
    assert addresses == {"127.0.0.1"}
    assert list((tmp_path / "home").iterdir()) == []
    assert lone_host.processes() == []
    assert lone_host.packets_sent_outside() == 0


@pytest.mark.long
def test_a_sweep_survives_a_kill_and_a_ctrl_c_and_gives_the_grouped_figure(
    start, lone_host, tmp_path, until
):
    folder = tmp_path / "a user's földer"
    settings = "steps=3000", "sweep.seeds=2", "sweep.grid.algo=[sac, td3]", "sweep.parallel=2"

    def is_in_a_later_trial():
        now = dict(running(folder))
        assert len(now) <= 2
        return any(run.name.endswith("seed=1") and now[run].updates for run in now)

    first = start(*settings)
    until(is_in_a_later_trial, 900)
    first.kill()
    until(lambda: not lone_host.processes(), 30)
    done = [run for run in folder.glob("*/") if RunDirectory(run).is_run()]
    done = {run: (run / "run.json").read_text() for run in done if read_status(run).finished}
    assert 0 < len(done) < 4

    second = start(*settings, "sweep.seeds=3")
    until(lambda: any(status.updates for _, status in running(folder)), 900)
    os.killpg(second.pid, signal.SIGINT)
    status, states, _ = outcome(second)
    assert (status, set(states)) == (1, {"finished", "unfinished"})
    assert lone_host.processes() == []

    assert outcome(start(*settings))[:2] == (0, ["finished"] * 4)
    assert {run: (run / "run.json").read_text() for run in done} == done
    records = [RunDirectory(run).read_record() for run in folder.glob("*seed=1")]
    assert max(len(record.starts) for record in records) > 1

    report = start(command=("report", folder, "--out", "figure.svg", "--episodes", 1, "--json"))
    groups = json.loads(report.communicate(timeout=900)[0])["groups"]
    assert [group["label"] for group in groups] == ["algo=sac", "algo=td3"]


@pytest.mark.long
def test_a_trial_with_actors_runs_on_a_ray_of_its_own(start, lone_host):
    sweep = start("steps=1200", "sweep.seeds=1", "sweep.grid.algo=[sac]", "actors=1")
    assert outcome(sweep)[:2] == (0, ["finished"])
    assert lone_host.processes() == []
    assert lone_host.packets_sent_outside() == 0


@pytest.mark.long
def test_a_sweep_runs_on_a_cluster_and_stops_a_setting_early(
    start, lone_host, program, tmp_path, until
):
    (token := tmp_path / "token").write_text("a" * 64)
    head = lone_host.start(program("footfall"), "node", "--cpus", 2, "--token-file", token)
    until(lambda: "offers" in head.said())
    sweep = start(
        *("steps=400", "sweep.seeds=1", "sweep.grid.algo=[sac]", "sweep.early_stopping.at=200"),
        *("ray.address=127.0.0.1:6380", "ray.token_file=token", "evaluation.episodes=1"),
        "sweep.grid.env.time_limit=[200, 1]",  # every reward is negative
    )
    assert outcome(sweep)[:2] == (0, ["stopped", "finished"])
    assert lone_host.packets_sent_outside() == 0


@pytest.mark.long
def test_a_resumed_run_logs_to_the_same_wandb_run_with_its_videos(start, lone_host, tmp_path):
    pytest.importorskip("wandb")
    command = "train", "--env", "Pendulum-v1", "--one-process", "--run-dir", "run"
    settings = "wandb.mode=offline", "evaluation={videos: 2, video_steps: 5, episodes: 1}"
    for steps in 200, 400:
        assert start(f"steps={steps}", "actors.envs=1", *settings, command=command).wait(900) == 0

    first, second = sent_to_wandb(run_dir := tmp_path / "run")
    ids = [record.run.run_id for record in (*first, *second) if record.HasField("run")]
    assert set(ids) == {RunDirectory(run_dir).read_record().id}
    assert [history(each)[-1]["learner/steps"] for each in (first, second)] == [200, 400]
    made = {file.read_bytes() for file in run_dir.glob("zoo/videos/*.mp4")}
    sent = [file.read_bytes() for file in run_dir.glob("wandb/offline-*/files/media/**/*.mp4")]
    assert sorted(made) == sorted(sent) != []
    assert lone_host.packets_sent_outside() == 0
