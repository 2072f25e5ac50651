import json
import os
import signal
import subprocess
import sys
from urllib.request import urlopen

import psutil

# Slow steps and few updates, for most of the test is spent waiting for processes to start.
LIVE = """
env: {{id: "faulty_envs:Faulty-v0", kwargs: {{sleep: 0.004}}, time_limit: 10}}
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


PARTS = """
from gymnasium.envs.classic_control import PendulumEnv

class Swing(PendulumEnv):
    pass
"""

SCRIPT = """
import sys, gymnasium as gym, footfall
sys.path.insert(0, "lib")
from parts import Swing

class Mine(Swing):
    pass

gym.register("Mine-v0", Mine, max_episode_steps=200)
for algo in "td3", "ddpg":
    result = footfall.train(env="Mine-v0", algo=algo, until_return=-200, steps=200_000)
    footfall.load(result.best_model)
    print(algo, result.stopped_by, result.best.env_reward >= -200, result.run_dir.parent.name)
"""


def test_td3_and_ddpg_solve_pendulum_from_a_users_own_program(user):
    """SAC solves it in the chaos test, and with its defaults in `.ci/check-install`."""
    (user.folder / "lib").mkdir()
    (user.folder / "lib/parts.py").write_text(PARTS)
    (user.folder / "script.py").write_text(SCRIPT)
    output = subprocess.check_output([sys.executable, "script.py"], cwd=user.folder, text=True)
    assert output.splitlines() == ["td3 return True runs", "ddpg return True runs"]


def test_an_env_that_only_workers_cannot_import_stops_the_run_with_the_reason(user):
    (user.folder / "picky.py").write_text(
        "import sys, toy_envs\n"
        "if 'footfall.actors.worker' in sys.modules:\n"
        "    raise OSError('no licence on this host')"
    )
    done = user.run("train", "--env", "picky:Clock-v0", "--minutes", 3)
    assert done.returncode == 1
    assert "no licence on this host" in done.stderr.partition("footfall: ")[2]


def test_a_curriculum_ends_stages_by_score_or_by_budget_and_scores_each(user):
    (user.folder / "stages.yaml").write_text("""
        env: toy_envs:Clock-v0
        learner: {warmup_steps: 100, checkpoint_seconds: 0.5}
        curriculum:
          - {env: {kwargs: {reward: 9}}, until: {env_reward: 90}}
          - {env: {kwargs: {reward: 2}}, until: {env_reward: 50}, steps: 600}
          - {env: {kwargs: {reward: 3}}, steps: 300}
    """)
    result = user.json("train", "stages.yaml", "--run-dir", "run")
    assert (result["stopped_by"], result["best"]["stage"]) == ("curriculum", 2)
    holders = [entry for entry in user.json("zoo", "list", "run") if entry["records"]]
    assert [(entry["stage"], entry["env_reward"]) for entry in holders] == [
        (0, 90),
        (1, 20),
        (2, 30),
    ]
    assert 300 <= user.json("status", "run")["replay_size"] < 400
