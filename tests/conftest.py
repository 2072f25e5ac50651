import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import settings

from footfall.actors.stepping import Stepper, random_actions
from footfall.core.records import Chunk, Label, Transitions
from footfall.core.wire import encode_chunk
from footfall.learner import defaults
from footfall.learner.training import Training
from footfall.services.hubs.memory_hub import MemoryHub
from footfall.services.settings.sources import Sources
from footfall.sims.prosthetics.opensim_package import load_opensim
from footfall.sims.task import describe

# Peers' optimisers load Triton if they find it, which crashes once a test has drawn through Mesa.
sys.modules.setdefault("triton", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
settings.load_profile("seeded")

FOOTFALL = str(Path(sys.executable).with_name("footfall"))
ENVS = Path(__file__).parent / "envs"


@pytest.fixture(scope="session")
def opensim():
    if not (find_spec("opensim") and find_spec("osim")):
        pytest.skip("needs the opensim extra, on Python 3.13")
    # The reference trace is matched to 1e-12, and AVX-512 kernels round otherwise.
    os.environ.setdefault("OPENBLAS_CORETYPE", "Haswell")
    return load_opensim()


def pytest_itemcollected(item):
    if "opensim" in item.fixturenames:
        item.add_marker("opensim")


def pytest_collection_modifyitems(items):
    """Files that start programs come first, so that short ones fill the end of a parallel run."""
    starters = {"user", "lasting_user", "program", "rllib"}
    slow = {item.path for item in items if starters & {*item.fixturenames}}
    items.sort(key=lambda item: item.path not in slow)


class User:
    """Runs the installed command in a folder of their own, which holds the test envs' modules."""

    def __init__(self, folder):
        self.folder = folder
        self.started = []
        shutil.copytree(ENVS, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__*"))

    def run(self, *arguments, timeout=240):
        command = [FOOTFALL, *map(str, arguments)]
        return subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, timeout=timeout
        )

    def json(self, *arguments):
        done = self.run(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def refused(self, *arguments):
        """The one line with which the command refuses its input."""
        done = self.run(*arguments)
        assert (done.returncode, done.stdout) == (2, ""), done.stderr
        (line,) = done.stderr.splitlines()
        return line

    def start(self, *arguments):
        """The command in a session of its own. Its `log` is the file that takes its stderr."""
        log = self.folder / f"stderr-{len(self.started)}.log"
        with log.open("w") as stderr:
            process = psutil.Popen(
                [FOOTFALL, *map(str, arguments)],
                cwd=self.folder,
                stdout=subprocess.PIPE,
                stderr=stderr,
                text=True,
                start_new_session=True,
            )
        process.log = log
        self.started.append(process)
        return process

    def wait_for(self, run_dir, condition, seconds=180):
        """The run's status, once it meets the condition."""
        deadline, status = time.monotonic() + seconds, None
        while time.monotonic() < deadline:
            with suppress(FileNotFoundError):
                status = json.loads((self.folder / run_dir / "status.json").read_text())
                if condition(status):
                    return status
            time.sleep(0.1)
        logs = "\n".join(process.log.read_text()[-3000:] for process in self.started)
        pytest.fail(f"the run never got there: {status}\n{logs}")

    def leave(self):
        for process in self.started:
            with suppress(psutil.NoSuchProcess):
                process.kill()
            process.wait()
            process.stdout.close()


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path / "a user's földer")
    yield user
    user.leave()


@pytest.fixture(scope="module")
def lasting_user(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("user"))
    yield user
    user.leave()


@pytest.fixture
def memory_hub():
    return MemoryHub()


@pytest.fixture
def new_training(tmp_path):
    """Opens, or resumes, the learner's state for the settings given."""

    def open_training(settings, folder="run", run="a-run"):
        config = Sources(None, ({"learner.replay_capacity": 5000}, settings)).config()
        task = describe(config.stage_envs)
        (tmp_path / folder).mkdir(exist_ok=True)
        fitted = defaults.fit(config, task)
        return Training(fitted, run, task.spaces, tmp_path / folder, task.course)

    return open_training


@pytest.fixture
def stream():
    """Encoded chunks of random steps in a training's env, as one life of an actor sends them."""

    def chunks(training, life="life", rounds=7, width=3):
        stage = training.curriculum.stage
        stepper = Stepper(training.env, training.spaces, width)
        decide, seeds = random_actions(training.spaces, np.random.default_rng(0)), count()
        for sequence in count():
            steps = Transitions.join([stepper.step(decide, seeds)[0] for _ in range(rounds)])
            yield encode_chunk(Chunk(Label(training.run, life, sequence, 0, stage, 0), steps))

    return chunks
