"""Runs without Ray: what a seed repeats, callbacks, and debugging."""

import itertools
import os
import signal
import subprocess
import sys
import threading
import time
import traceback

import numpy as np
import pytest
import seeded_envs
import torch

import footfall
from footfall.evaluator.zoo import Zoo
from footfall.learner.checkpoints import Checkpoints
from footfall.services.progress_files import read_status

SMALL = {
    "env": "seeded_envs:Sloppy-v0",
    "steps": 160,
    "actors.envs": 2,
    "learner.replay_capacity": 1000,
    "learner.checkpoint_steps": 50,
    "algorithm.batch_size": 16,
    "evaluation.episodes": 2,
    "evaluation.duel_episodes": 0,
    "evaluation.cpu_share": 1,
}
OFF_POLICY = {"learner.warmup_steps": 32, "learner.head_start": 2}
ON_POLICY = {"algorithm.round_steps": 32, "algorithm.epochs": 1}
STAGES = [{"until": {"env_reward": -99}}, {"steps": 64}, {}]
CASES = {
    "sac": OFF_POLICY | {"curriculum": STAGES},
    "td3": OFF_POLICY,
    "ddpg": OFF_POLICY,
    "ppo": ON_POLICY | {"curriculum": STAGES},
    "te-ppo": ON_POLICY | {"env": "footfall/FourGoals-v0", "env.time_limit": 5},
}


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.setattr("footfall.learner.in_turn.TURN_UPDATES", 4)

    def run(name, settings=OFF_POLICY, **options):
        options |= {"run_dir": tmp_path / name, "one_process": True, "progress": False}
        return footfall.train(set=SMALL | settings, **options)

    return run


def state(run_dir):
    """The bytes of the last checkpoint's networks, optimisers and statistics."""
    checkpoint = Checkpoints(run_dir).newest_whole()
    arrays = checkpoint.tensors | checkpoint.model.weights
    return {name: array.tobytes() for name, array in arrays.items()}


def scores(run_dir):
    return [(e.id, e.stage, e.steps, e.updates, e.env_reward) for e in Zoo(run_dir).entries()]


@pytest.mark.parametrize("algo", CASES)
def test_a_seed_repeats_a_run_whatever_the_clock_says(train, monkeypatch, algo):
    first = train("first", CASES[algo], algo=algo)
    with monkeypatch.context() as patch:  # a minute passes between any two looks at the clock
        patch.setattr(time, "monotonic", itertools.count(time.monotonic(), 60).__next__)
        patch.setattr(time, "perf_counter", time.monotonic)
        patch.setattr("socketserver.time", time.time)
        again = train("again", CASES[algo], algo=algo)
    assert first.updates > 4
    assert state(again.run_dir) == state(first.run_dir)
    assert scores(again.run_dir) == scores(first.run_dir)
    assert first.best.stage == len(CASES[algo].get("curriculum", [{}])) - 1


def test_another_seed_plays_other_episodes_and_so_does_a_resumed_run(train):
    seeds = []
    first = train("first", on_episode=lambda episode: seeds.append(episode.seed))
    other = train("other", seed=1, on_episode=lambda episode: seeds.append(episode.seed))
    assert state(first.run_dir) != state(other.run_dir)
    more, news = OFF_POLICY | {"steps": 240}, []
    resumed = train(
        "first", more, on_episode=lambda e: seeds.append(e.seed), on_evaluation=news.append
    )
    assert len(set(seeds)) == len(seeds) > (160 + 160 + 80) / 5 - 6
    assert resumed.updates == (resumed.steps - 32) // 8
    assert min(entry.steps for entry in news) > first.steps


def test_callbacks_get_each_episode_and_score_on_the_callers_thread(train):
    threads, episodes, entries = set(), [], []

    def on_episode(episode):
        threads.add(threading.current_thread())
        episodes.append(episode)
        return True

    before = np.random.get_state()[1].tobytes(), torch.get_num_threads()
    settings = OFF_POLICY | {"env": "toy_envs:Clock-v0", "actors.envs": 1}
    result = train("run", settings, on_episode=on_episode, on_evaluation=entries.append)
    assert threads == {threading.current_thread()}
    assert [(each.env_reward, each.length) for each in episodes] == [(10, 10)] * 16
    assert episodes[-1].steps == result.steps == 160
    # Turns end at each 32nd step: these are the first past each multiple of 50.
    assert [(each.steps, each.env_reward) for each in entries] == [(64, 10), (128, 10), (160, 10)]
    assert (np.random.get_state()[1].tobytes(), torch.get_num_threads()) == before
    assert torch.is_grad_enabled()


def test_a_callback_stops_the_run_at_the_checkpoint_that_it_has_seen(train):
    def enough(entry):
        seen.append(entry.steps)
        raise footfall.StopTraining

    seen = []
    result = train("run", on_evaluation=enough)
    assert (result.stopped_by, [result.steps], result.best.steps) == ("stop", seen, result.steps)
    assert result.steps < 100


def test_a_callbacks_error_is_raised_once_the_run_is_saved(train, tmp_path):
    def broken(episode):
        if episode.steps > 40:
            seen.append(episode.steps)
            raise KeyError("typo")

    seen = []
    with pytest.raises(KeyError, match="typo"):
        train("run", on_episode=broken)
    assert [Checkpoints(tmp_path / "run").newest_whole().model.header.origin.steps] == seen
    status = read_status(tmp_path / "run")
    assert (status.running, status.finished) == (False, False)
    with pytest.raises(footfall.InputError, match="on_episode must be a function"):
        train("run", on_episode=[])


def test_an_envs_error_is_raised_as_itself_or_else_counted(train):
    buggy = OFF_POLICY | {"env": "seeded_envs:Buggy-v0", "env.kwargs": {"bug": "raise"}}
    with pytest.raises(FileNotFoundError, match="no gait file") as raised:
        train("run", buggy)
    assert traceback.extract_tb(raised.tb)[-1].filename == seeded_envs.__file__
    result = train("run", buggy | {"workers.raise_errors": False})
    assert read_status(result.run_dir).faults > 0


def test_a_constructors_error_is_raised_as_itself_and_a_wrong_argument_in_one_line(train):
    buggy = {"env": "seeded_envs:Buggy-v0", "env.kwargs": {"bug": "build"}}
    with pytest.raises(FileNotFoundError, match="no body file") as raised:
        train("run", buggy)
    assert traceback.extract_tb(raised.tb)[-1].filename == seeded_envs.__file__
    with pytest.raises(footfall.InputError, match="unexpected keyword argument 'bgu'"):
        train("run", buggy | {"env.kwargs": {"bgu": "build"}})


@pytest.mark.parametrize(("envs", "is_advised"), [(8, True), (4, False)])
def test_a_slow_env_gets_advice_unless_its_settings_were_chosen(train, caplog, envs, is_advised):
    slow = {"env": "seeded_envs:Heavy-v0", "actors.envs": envs, "steps": 64}
    train("run", OFF_POLICY | slow)
    assert ("--set learner.updates_per_step=0.5" in caplog.text) is is_advised


PROGRAM = """
import atexit, sys
from footfall.services.cli.main import main
atexit.register(lambda: print("Ray was imported:", "ray" in sys.modules))
sys.exit(main())
"""


def test_a_breakpoint_has_the_terminal_and_three_interrupts_end_a_hang(user):
    def read_until(text):
        seen = b""
        while text not in seen:
            seen += os.read(terminal, 4096)
        return seen.decode()

    command = [sys.executable, "-c", PROGRAM, "train", "--one-process", "--run-dir=run"]
    command += ["--env=seeded_envs:Buggy-v0", "--set=env.kwargs.bug=break", "--set=actors.envs=1"]
    terminal, its_end = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), its_end)
    with subprocess.Popen(command, cwd=user.folder, **streams) as process:
        os.close(its_end)
        watchdog = threading.Timer(200, process.kill)
        watchdog.start()
        try:
            assert "\x1b[?25l" not in read_until(b"(Pdb)")  # a live display hides the cursor
            os.write(terminal, b"p 1000 + self.age\n")
            read_until(b"1030")
            assert read_status(user.folder / "run").running
            os.write(terminal, b"continue\n")
            read_until(b"hanging")
            for _ in range(3):
                process.send_signal(signal.SIGTERM)
                time.sleep(0.3)
            said = read_until(b"Ray was imported: False")
            process.wait()
        finally:
            watchdog.cancel()
            process.kill()
            os.close(terminal)
    assert "time.sleep(600)" in said
    assert process.returncode != 0
