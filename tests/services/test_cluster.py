"""`footfall node` and `ray.address`, with each node in a network namespace of its own."""

import json
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from footfall.core.errors import InputError
from footfall.services.progress_files import read_status

ROBOT = """
import time
from pathlib import Path
import gymnasium
from gymnasium.envs.classic_control import PendulumEnv

class Robot(PendulumEnv):
    def step(self, action):
        time.sleep(0.002)
        observation, _, *rest = super().step(action)
        return observation, float(Path("assets/reward.txt").read_text()), *rest

gymnasium.register("Robot-v0", Robot, max_episode_steps=50)
"""

DRIVER = """
import signal, threading
from footfall.core.deployment import RayConfig
from footfall.services.ray_start import ray_session

stop = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stop.set())
with ray_session(RayConfig("{head}", token_file="token")):
    print("joined", flush=True)
    stop.wait()
    print("saved", flush=True)
"""


@pytest.fixture
def node(program, tmp_path):
    """The start of a node's command."""
    (tmp_path / "token").write_text("shared\n")
    return program("footfall"), "node", "--token-file", tmp_path / "token"


def test_two_nodes_train_a_users_env_and_say_what_does_not_fit(network, node, tmp_path, until):
    first, second = network.add("first"), network.add("second")
    head = f"{first.ip}:6380"
    project, run = tmp_path / "project", tmp_path / "run"
    (project / "assets").mkdir(parents=True)
    (project / "assets/reward.txt").write_text("0.5")
    (project / "robot.py").write_text(ROBOT)

    train = first.start(
        *(node[0], "train", "--env", "robot:Robot-v0", "--actors", 3, "--run-dir", run, "--json"),
        *("--set", f"ray.address={head}", "--set", f"ray.token_file={tmp_path / 'token'}"),
        *("--set", "learner.updates_per_step=0.05", "--set", "learner.checkpoint_seconds=2"),
        *("--set", "learner.warmup_steps=200", "--set", "evaluation.episodes=2"),
        cwd=project,
        stdout=subprocess.PIPE,
    )
    # The second host cannot see the project: only what Ray ships reaches it.
    hide = "unshare", "--mount", "sh", "-c", f'mount -t tmpfs none {project} && exec "$@"', "-"
    nodes = [second.start(*hide, *node, "--join", head, "--cpus", 1, cwd="/")]
    for waiting in train, nodes[0]:
        until(lambda waiting=waiting: f"waiting for the Ray head at {head}" in waiting.said())
    nodes.append(first.start(*node, "--host", first.ip, "--cpus", 1, cwd="/"))

    def full_and_scored():
        assert train.poll() is None
        with suppress(InputError):
            status = read_status(run)
            return status.unplaced_actors == 1 and status.updates and status.best and status

    actors = {actor.pid for actor in until(full_and_scored).actors}
    for host in first, second:
        assert len(actors & {process.pid for process in host.processes()}) == 1
    assert "of 3 actors cannot be placed" in train.said()  # one that is slow to start counts too

    first.run(node[0], "stop", run)
    assert json.load(train.stdout)["best"]["env_reward"] == 50 * 0.5
    for process in nodes:
        process.terminate()
    assert [process.wait() for process in (train, *nodes)] == [0, 0, 0]
    for host in first, second:
        assert host.packets_sent_outside() == 0
        assert host.processes() == []


def test_a_node_joins_again_and_a_driver_saves_and_fails_when_the_head_restarts(
    network, node, tmp_path, until
):
    first, second = network.add("first"), network.add("second")
    address = f"{first.ip}:6380"
    head = first.start(*node, "--host", first.ip, "--cpus", 0)
    worker = second.start(*node, "--join", address, "--cpus", 1)
    until(lambda: worker.said().count("offers 1 CPUs") == 1)
    (raylet,) = (p for p in psutil.Process(worker.pid).children(True) if p.name() == "raylet")
    raylet.kill()
    driver = second.start(sys.executable, "-c", DRIVER.format(head=address), cwd=tmp_path)
    until(lambda: worker.said().count("offers 1 CPUs") == 2 and "joined" in driver.said())

    head.kill()
    until(lambda: not first.processes())
    first.start(*node, "--host", first.ip, "--cpus", 0)
    until(lambda: worker.said().count("offers 1 CPUs") == 3, 45)  # Ray alone takes 60 s
    assert driver.wait(45) == 1
    assert "saved\n" in driver.said()
    assert "RunError: this host's Ray node has died" in driver.said()


def test_wrong_input_to_a_node_gets_one_line(lone_host, node, tmp_path):
    head = lone_host.start(*node, "--cpus", 0, "--json", stdout=subprocess.PIPE)
    assert json.loads(head.stdout.readline())["address"] == "127.0.0.1:6380"
    assert lone_host.listening() == {"127.0.0.1"}
    (tmp_path / "other").write_text("other")
    for command, words in {
        (*node[:3], tmp_path / "other", "--join", "localhost:6380"): "refuses this token",
        node: "cannot listen on 127.0.0.1:6380",
        (*node, "--host", "0.0.0.0"): "an address that other nodes can reach",
        (*node, "--join", "head"): "HOST:PORT",
        node[:2]: "needs its token",
    }.items():
        refused = lone_host.run(*command, check=False)
        assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
        assert words in refused.stderr
