import json
import os
import signal
import subprocess
import sys
from urllib.request import urlopen

import psutil
import pytest

# Slow steps and few updates, for most of the test is spent waiting for processes to start.
LIVE = """
env: {{id: "faulty_envs:Faulty-v0", kwargs: {{sleep: 0.004}}, time_limit: 10}}
algorithm: {{batch_size: 16, soap: false}}
learner: {{warmup_steps: 100, updates_per_step: 0.125, checkpoint_seconds: 1}}
evaluation: {{episodes: 2, duel_episodes: 0}}
actors: {actors}
run_dir: run
"""


def test_a_live_run_is_watched_scaled_stopped_resumed_and_interrupted(user):
    (config := user.folder / "run.yaml").write_text(LIVE.format(actors=1))
    process = user.start("train", "run.yaml", "--json")
    address = user.wait_for("run", lambda status: status["best"])["address"]
    assert "in use" in user.refused("train", "run.yaml")
    status = user.json("status", address)
    assert status["running"]
    with urlopen(status["metrics_url"]) as metrics:
        assert b"footfall_" in metrics.read()
    user.json("zoo", "fetch", address, "--out", "best.safetensors")

    user.json("scale", "run", 2)
    user.wait_for("run", lambda status: len(status["actors"]) == 2)
    config.write_text(LIVE.format(actors=3))
    user.wait_for("run", lambda status: len(status["actors"]) == 3)
    user.json("scale", address, 2)
    user.wait_for("run", lambda status: len(status["actors"]) == 2)
    config.write_text(LIVE.format(actors=1))
    user.wait_for("run", lambda status: len(status["actors"]) == 1)

    user.json("stop", "run")
    first = json.loads(process.communicate(timeout=90)[0])
    assert first["stopped_by"] == "stop"

    process = user.start("train", "--run-dir", "run", "--json")
    live = user.wait_for("run", lambda now: (now["latest"] or first)["steps"] > first["steps"])
    children = process.children(recursive=True)
    assert live["actors"][0]["pid"] in [child.pid for child in children]
    os.killpg(process.pid, signal.SIGINT)
    second = json.loads(process.communicate(timeout=90)[0])
    assert (process.returncode, second["stopped_by"]) == (0, "stop")
    left = psutil.wait_procs(children, timeout=2)[1]
    assert [child for child in left if child.status() != psutil.STATUS_ZOMBIE] == []

    last = user.json("zoo", "list", "run")[-1]
    assert (last["steps"], last["updates"]) == (second["steps"], second["updates"])
    assert first["updates"] < second["updates"] <= (second["steps"] - 100) / 8
    assert second["seconds"] > first["seconds"]
    assert user.json("status", "run")["replay_size"] == second["steps"]
    assert second["best"]["env_reward"] >= first["best"]["env_reward"]


@pytest.mark.long
@pytest.mark.parametrize("algo", ["td3", "ddpg"])
def test_it_solves_pendulum_with_its_defaults(user, algo):
    """SAC does so in `.ci/check-install`."""
    options = "--algo", algo, "--until-return", -200, "--steps", 200_000
    result = user.json("train", "--env", "Pendulum-v1", *options)
    assert result["stopped_by"] == "return"
    assert result["best"]["env_reward"] >= -200


def test_an_env_that_only_workers_cannot_import_stops_the_run_with_the_reason(user):
    (user.folder / "picky.py").write_text(
        "import sys, toy_envs\n"
        "if 'footfall.actors.worker' in sys.modules:\n"
        "    raise OSError('no licence on this host')"
    )
    done = user.run("train", "--env", "picky:Clock-v0", "--minutes", 3)
    assert done.returncode == 1
    assert "no licence on this host" in done.stderr.partition("footfall: ")[2]


PARTS = """
import time, toy_envs

class Part(toy_envs.Clock):
    def step(self, action):
        time.sleep(0.004)  # leaves the cores to the evaluator's start
        return super().step(action)
"""

SCRIPT = """
import sys, gymnasium as gym, footfall
sys.path.insert(0, "lib")
from parts import Part

class Mine(Part):
    pass

gym.register("Mine-v0", Mine, max_episode_steps=10)
episodes, entries = [], []
callbacks = {"on_episode": episodes.append, "on_evaluation": entries.append}
result = footfall.train("stages.yaml", env="Mine-v0", algo="td3", **callbacks)
assert {episode.env_reward for episode in episodes} == {90, 20, 30}
assert {(entry.stage, entry.env_reward) for entry in entries} == {(0, 90), (1, 20), (2, 30)}
assert [entry.id for entry in entries] == sorted({entry.id for entry in entries})
footfall.load(result.best_model)
print(result.stopped_by, result.best.stage)
"""


def test_a_users_own_program_trains_stages_that_end_by_score_or_by_budget(user):
    (user.folder / "lib").mkdir()
    (user.folder / "lib/parts.py").write_text(PARTS)
    (user.folder / "script.py").write_text(SCRIPT)
    (user.folder / "stages.yaml").write_text("""
        learner: {warmup_steps: 100, updates_per_step: 0.125, checkpoint_seconds: 0.5}
        actors: 1
        evaluation: {episodes: 2, duel_episodes: 2}
        curriculum:
          - {env: {kwargs: {reward: 9}}, until: {env_reward: 90}}
          - {env: {kwargs: {reward: 2}}, until: {env_reward: 50}, steps: 600}
          - {env: {kwargs: {reward: 3}}, steps: 300}
    """)
    command = [sys.executable, "script.py"]
    output = subprocess.check_output(command, cwd=user.folder, text=True, timeout=240)
    assert output == "curriculum 2\n"
    (run,) = (user.folder / "runs").iterdir()
    holders = [entry for entry in user.json("zoo", "list", run) if entry["records"]]
    assert [(entry["stage"], entry["env_reward"]) for entry in holders] == [
        (0, 90),
        (1, 20),
        (2, 30),
    ]
    assert 300 <= user.json("status", run)["replay_size"] < 400


INTERRUPTED = """
import footfall
from footfall.learner.checkpoints import Checkpoints
from pathlib import Path

def raising(error):
    def callback(news):
        seen.append(news.steps)
        raise error
    return callback

seen = []
usual = {"env": "toy_envs:Clock-v0", "run_dir": "run", "actors": 1, "minutes": 3}
usual["set"] = {"learner.warmup_steps": 100, "evaluation.episodes": 2}
try:
    footfall.train(on_episode=raising(KeyError("typo")), **usual)
except KeyError:
    saved = Checkpoints(Path("run")).newest_whole().model.header.origin.steps
    print("calls:", len(seen), "saved:", saved >= seen[0])
result = footfall.train(on_evaluation=raising(footfall.StopTraining), **usual)
print(result.stopped_by, result.steps > saved)
"""


@pytest.mark.long
def test_a_callback_fails_a_run_on_ray_and_another_stops_it_once_resumed(user):
    command = [sys.executable, "-c", INTERRUPTED]
    output = subprocess.check_output(command, cwd=user.folder, text=True, timeout=500)
    assert output == "calls: 1 saved: True\nstop True\n"
