"""What a served role refuses and says before it meets the others, and how its restarts end."""

import os
import signal
import threading
from pathlib import Path

import gymnasium as gym
import pytest
from gymnasium.envs.classic_control import PendulumEnv

from footfall.core.errors import InputError, RunError
from footfall.services import restarts, serve
from footfall.services.run_directory import RunDirectory
from footfall.services.settings.sources import Sources


@pytest.fixture(autouse=True)
def no_hub(tmp_path, monkeypatch):
    def leave(*_):
        raise RunError("it got as far as the hub")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(serve.RedisHub, "wait_until_reachable", leave)


def start(role, **settings):
    serve.ROLES[role](Sources(None, ({"env": "Pendulum-v1"} | settings,)))


def test_a_learner_that_could_not_resume_is_refused():
    with pytest.raises(InputError, match="needs run_dir"):
        start("learner")
    assert not list(Path().iterdir())


@pytest.mark.parametrize("index", ['["mine"]', '{"mine": 1}', None])
def test_a_folder_that_is_no_zoo_is_left_alone(index):
    Path("zoo").mkdir()
    files = {Path("zoo/100000.safetensors"): "mine"} | {Path("zoo/index.json"): index}
    files = {file: text for file, text in files.items() if text and file.write_text(text)}
    with pytest.raises(InputError, match="is no zoo"):
        start("evaluator", run_dir=".")
    assert {file: file.read_text() for file in Path().rglob("*.*")} == files


def test_a_zoo_has_one_evaluator_which_may_share_the_learners_directory():
    with RunDirectory(Path("run")).zoo_locked():
        with pytest.raises(InputError, match="another process keeps a zoo"):
            start("evaluator", run_dir="run")
        directory, _ = RunDirectory.of(Sources(None, ({"env": "Pendulum-v1", "run_dir": "run"},)))
    with directory.locked(), pytest.raises(RunError, match="as far as the hub"):
        start("evaluator", run_dir="run")


@pytest.mark.parametrize(("limit", "times"), [(None, 1), (50, 0)])
def test_the_default_time_limit_is_said_once(monkeypatch, capsys, limit, times):
    spec = gym.envs.registration.EnvSpec("Endless-v0", PendulumEnv)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    with pytest.raises(RunError, match="as far as the hub"):
        start("actors", env={"id": spec.id, "time_limit": limit})
    assert capsys.readouterr().err.count("no time limit: env.time_limit is 1000 steps") == times


def test_the_tenth_failure_in_a_row_waits_for_the_user(monkeypatch, capsys):
    def fail():
        with pytest.raises(RunError), restarts.giving_up(Path("tally")):
            raise RunError("it diverged")

    waits, wait = [], threading.Event.wait

    def until_restarted(event):
        waits.append(capsys.readouterr().err)
        os.kill(os.getpid(), signal.SIGTERM)
        assert wait(event, 5)

    monkeypatch.setattr(threading.Event, "wait", until_restarted)
    for _ in range(9):
        fail()
    with monkeypatch.context() as long_life:
        long_life.setattr(restarts, "GOOD_LIFE_SECONDS", 0)
        fail()
    for _ in range(8):
        fail()
    assert not waits
    fail()
    fail()  # after the user's restart
    (said,) = waits
    assert "it diverged" in said
