import random
import subprocess
from dataclasses import replace

import pytest

from footfall.core.deployment import ServiceConfig
from footfall.core.errors import InputError
from footfall.core.reports import Process, Status
from footfall.core.scores import TaskScores, ZooEntry
from footfall.services.rpc.client import Client
from footfall.services.rpc.server import serve_rpc


@pytest.fixture
def entry():
    return ZooEntry(
        info={"energy": 2.0, "speed": 0.5},
        info_low={"energy": 1.0},
        info_high={"energy": 3.5},
        id="7",
        stage=0,
        steps=2**53 + 1,  # no float holds it
        updates=900,
        seconds=12.0,
        records=("shaping_reward", "env_reward"),
        episodes=2,
        shaping_reward=-140.1,
        env_reward=0.0,
        fall_rate=None,
        length=200.0,
        success_rate=None,
        faults=0,
        shaping_reward_without_falls=None,
        env_reward_without_falls=1e-300,
        seeds=(0, 2**63),
        contested=("fall_rate",),
        origin="run 0123abcd, model é.safetensors",
        why="shaping_reward, env_reward: the first to qualify",
        shaping_reward_interval=(-150.0, -130.2),
        tasks=(
            TaskScores(name="é", held_out=False, episodes=2, success_rate=None, env_reward=0.0),
            TaskScores(name="", held_out=True, episodes=0, success_rate=0.0, env_reward=None),
        ),
        held_out_success_rate=0.0,
    )


@pytest.fixture
def status(entry):
    return Status(
        running=False,
        activity="",
        steps=1000,
        updates=0,
        seconds=3.5,
        stage=1,
        replay_size=1000,
        steps_per_second=0.0,
        updates_per_second=2.5,
        seconds_left=None,
        actors=(Process(11, "é"), Process(12, "b")),
        unplaced_actors=0,
        faults=0,
        restarts=0,
        learner=Process(0, ""),
        evaluator=None,
        latest=replace(entry, complete=False, records=()),
        best=None,
        address="",
        metrics_url=None,
        time=1.8e9 + 0.123,
    )


class Run:
    """A `RunControl` and a `ZooShelf` that notes its calls."""

    file = random.Random(0).randbytes(5_000_001)  # more than one gRPC message may hold

    def __init__(self, status, entry):
        self.state, self.zoo, self.calls, self.error = status, [entry], [], None

    def _answer(self, answer, *call):
        self.calls.append(call)
        if self.error:
            raise self.error
        return answer

    def status(self):
        return self._answer(self.state, "status")

    def scale(self, actors):
        self._answer(None, "scale", actors)

    def stop(self):
        self._answer(None, "stop")

    def checkpoint(self, id):
        return self._answer(self.file[::-1], "checkpoint", id)

    def entries(self):
        return self._answer(self.zoo, "entries")

    def find(self, by=None, id=None):
        if not self.zoo:
            raise InputError("the zoo is empty")
        return self._answer(self.zoo[-1], "find", by, id)

    def model(self, id):
        return self._answer(self.file, "model", id)


@pytest.fixture
def run(status, entry):
    return Run(status, entry)


@pytest.fixture
def address(run):
    with serve_rpc(ServiceConfig(), run, run) as address:
        yield address


@pytest.fixture
def client(address):
    with Client(address) as client:
        yield client


@pytest.fixture
def token_file(tmp_path):
    path = tmp_path / "token"
    path.write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    return str(path)


@pytest.fixture
def certify(program, tmp_path):
    """Makes a certificate for 127.0.0.1 and its key; self-signed unless it has an issuer."""

    def certify(name, issuer=None):
        certificate, key = str(tmp_path / f"{name}.crt"), str(tmp_path / f"{name}.key")
        command = [program("openssl"), "req", "-x509", "-nodes", "-days", "1", "-newkey", "ec"]
        command += ["-pkeyopt", "ec_paramgen_curve:prime256v1", "-subj", f"/CN={name}"]
        command += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
        command += ["-CA", issuer[0], "-CAkey", issuer[1]] if issuer else []
        subprocess.run(command, check=True, capture_output=True)
        return certificate, key

    return certify
