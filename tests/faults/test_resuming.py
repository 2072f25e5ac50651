"""What may be resumed, and with which changes."""

import errno
import fcntl
import shutil
import sys
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import pytest

from footfall.actors.collector import Collector
from footfall.core import machine
from footfall.core.errors import InputError, RunError
from footfall.core.records import Broadcast
from footfall.core.reports import ActorsReport
from footfall.core.spaces import Spaces
from footfall.core.wire import WEIGHTS, Topic, fingerprint
from footfall.learner.memory import Footprint, check_room
from footfall.learner.requests import Requests
from footfall.services.launch import _saying_how_to_resume, launch
from footfall.services.learner_role import LearnerRole
from footfall.services.progress_files import ProgressFiles
from footfall.services.run_directory import RunDirectory
from footfall.services.settings.sources import Sources
from footfall.sims.task import describe

SETTINGS = {
    "env": {"id": "Hopper-v5", "kwargs": {"xml_file": "./robot.xml"}, "shaping": "pay:reward"},
    "learner": {"replay_capacity": 8000, "warmup_steps": 6000},
    "run_dir": "run",
}


@pytest.fixture
def stored(tmp_path, monkeypatch, new_training, stream):
    """A run of 18 steps on the user's own model file and reward, in the working directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    shutil.copy(Path(gym.__file__).parent / "envs/mujoco/assets/hopper.xml", "robot.xml")
    Path("pay.py").write_text("def reward(*step):\n    return 1.0\n")
    directory, config = RunDirectory.of(Sources(None, (SETTINGS,)))
    with directory.locked():
        training = new_training(SETTINGS)
        record = directory.store(training.config, describe(config.stage_envs))
        training.run = training.intake._run = record.id
        training.take_in(islice(stream(training), 1))
        training.save()
    yield training
    del sys.modules["pay"]


def files():
    return {file: file.read_bytes() for file in Path("run").rglob("*") if file.is_file()}


def refusal(attempt):
    before = files()
    with pytest.raises(InputError) as refused:
        attempt()
    assert files() == before
    return str(refused.value)


def resume(**changes):
    launch(Sources(None, ({"run_dir": "run", "steps": 1}, changes)), progress=False)


def resume_as_a_service(hub, **changes):
    """The learner alone, told of the task by actors. It stops at once, its steps being taken."""
    changes |= {"run_dir": "run", "steps": 1, "evaluation.final_seconds": 0}
    directory, config = RunDirectory.of(Sources(None, (changes,)))
    Topic(hub, ActorsReport).post(ActorsReport(describe(config.stage_envs), drained=True))
    role = LearnerRole(config, directory, Requests())
    role.train(hub, None)
    return role.learner.training


@pytest.mark.parametrize(
    ("file", "name"), [("pay.py", "the module pay"), ("robot.xml", "the (file|MuJoCo model)")]
)
def test_an_edited_env_is_refused_with_the_way_to_start_from_the_weights(
    stored, memory_hub, file, name
):
    Path(file).write_text(Path(file).read_text().replace("1.0", "2.0").replace("0.002", "0.004"))
    for attempt in resume, lambda: resume_as_a_service(memory_hub):
        with pytest.raises(InputError, match=f"{name}.* has changed.*start.model=FILE"):
            raise InputError(refusal(attempt))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("env.kwargs.healthy_reward", 2),
        ("env.time_limit", 10),
        ("algorithm.name", "td3"),
        ("algorithm.heads", 2),
        ("evaluation.seed", 5),
    ],
)
def test_a_setting_that_does_not_fit_is_named(stored, key, value):
    assert f"its {key} is" in refusal(lambda: resume(**{key: value}))


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [("learner.device", "cuda:99", "CUDA devices"), ("learner.replay_capacity", 10**13, "GiB")],
)
def test_a_machine_that_cannot_take_the_run_leaves_it_unchanged(
    stored, memory_hub, key, value, words
):
    assert words in refusal(lambda: resume_as_a_service(memory_hub, **{key: value}))


def test_another_actor_count_device_and_capacity_are_accepted(stored, memory_hub, monkeypatch):
    monkeypatch.setattr("footfall.learner.loop.CUT_SECONDS", 0)  # there is no evaluator
    changes = {"actors": 7, "learner.device": "cpu", "learner.replay_capacity": 10}
    training = resume_as_a_service(memory_hub, **changes)
    assert (training.steps, len(training.feed)) == (18, 10)
    assert Topic(memory_hub, Broadcast).read().actors == 7


def test_actors_that_come_back_with_an_edited_env_take_no_step(stored, memory_hub, monkeypatch):
    monkeypatch.setattr("footfall.actors.collector.SHIFT_SECONDS", 0.05)
    envs = stored.config.stage_envs
    memory_hub.post(WEIGHTS, stored.model().encode())
    orders = Broadcast("run", "training", 0, 1, 1, 0, True, 0, 5, {}, {}, (), "")
    Topic(memory_hub, Broadcast).post(replace(orders, task=fingerprint(describe(envs))))

    def steps():
        actor = Collector(memory_hub, envs, 0, 0, fingerprint(describe(envs)))
        return actor.work(leaving=False, retiring=False).steps

    assert steps() > 0
    Path("pay.py").write_text("def reward(*step):\n    return 2.0\n")
    assert steps() == 0


def test_a_file_system_without_locks_is_refused_with_the_cure(stored, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", no_locks)
    assert "has no file locks (No locks available)" in refusal(resume)


@pytest.mark.parametrize(
    ("content", "words"),
    [('{"format": 2}', "run format 2: upgrade"), ("{", "is damaged"), (None, "lost its run.json")],
)
def test_a_run_that_cannot_be_read_is_not_written_over(stored, content, words):
    record = Path("run/run.json")
    record.write_text(content) if content else record.unlink()
    assert words in refusal(resume)


@pytest.mark.parametrize(
    "limits",
    [
        {"cpu.max": "150000 100000", "memory.max": "67108864"},
        {
            "cpu/cpu.cfs_quota_us": "50000",
            "cpu/cpu.cfs_period_us": "100000",
            "memory/memory.limit_in_bytes": "67108864",
        },
    ],
    ids=["cgroup 2", "cgroup 1"],
)
def test_a_containers_limits_count(tmp_path, monkeypatch, limits):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    assert machine.cores(tmp_path) > 1
    for name, text in limits.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert (machine.cores(tmp_path), machine.memory_bytes(tmp_path)) == (1, 2**26)


@pytest.mark.parametrize("key", ["model", "replay", "teacher"])
def test_a_warm_start_is_refused_on_a_run_that_has_begun(stored, key):
    assert f"start.{key}=other: that is for a new run" in refusal(
        lambda: resume(**{f"start.{key}": "other"})
    )


def test_a_run_needs_no_lock_file_but_another_programs_run_json_makes_no_run(stored):
    Path("run/footfall.lock").unlink()
    assert RunDirectory.of(Sources(None, ({"run_dir": "run"},)))[1].env.id == "Hopper-v5"
    Path("run/run.json").write_text('{"mine": 1}')
    assert "is no footfall run" in refusal(resume)


def test_deleting_a_live_runs_lock_lets_no_second_learner_in(stored):
    directory, config = RunDirectory.of(Sources(None, ({"run_dir": "run"},)))
    with directory.locked():
        ProgressFiles(directory.path).write(LearnerRole(config, directory, Requests()).status(), {})
        Path("run/footfall.lock").unlink()
        with pytest.raises(InputError, match="is in use"):
            directory.locked()


def test_a_failed_run_names_the_command_that_resumes_it(stored):
    with pytest.raises(RunError) as failed, _saying_how_to_resume(RunDirectory(Path("run"))):
        raise RunError("the disk is full")
    assert str(failed.value) == "the disk is full. To resume: footfall train --run-dir run"


@pytest.mark.parametrize(
    ("limit", "free", "replay", "fits"),
    [
        (64, 63.9, 63.4, False),
        (64, 8, 10, False),
        (8, 60, 7.9, False),
        (64, 60, 48, True),
        (2, 1, 0.1, True),
    ],
)
def test_a_full_replay_must_leave_room_for_the_rest(monkeypatch, limit, free, replay, fits):
    monkeypatch.setattr(machine, "memory_bytes", lambda: int(limit * 2**30))
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=free * 2**30))
    with nullcontext() if fits else pytest.raises(InputError, match="spare memory has"):
        check_room(
            Footprint.of_replay(int(replay * 2**30 / 36), Spaces.flat(3, 1))
        )  # 9 floats each
