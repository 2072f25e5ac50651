import threading
from itertools import islice

import pytest

from ..services.conftest import (  # noqa: F401, TID252
    lone_host,
    namespaces,
    network,
    program,
    redis_server,
    until,
)

SETTINGS = {
    "env": "toy_envs:Clock-v0",
    "algorithm": {"batch_size": 16, "n_step": 1},
    "learner": {"warmup_steps": 14, "updates_per_step": 0.5, "replay_capacity": 400},
}


@pytest.fixture
def within():
    """Makes a stop that is set after some seconds, for a loop that might never end."""

    def stop_after(seconds):
        stop = threading.Event()
        timer = threading.Timer(seconds, stop.set)
        timer.daemon = True
        timer.start()
        return stop

    return stop_after


@pytest.fixture
def reopen(new_training):
    """Opens, or resumes, a small run in `tmp_path / "run"`."""
    return lambda **changes: new_training(SETTINGS | changes)


@pytest.fixture
def training(reopen, stream):
    """With checkpoints 1 to 6 to be scored."""
    training = reopen(minutes=1)
    for chunk in islice(stream(training), 6):
        training.take_in([chunk])
        training.save(must_be_scored=True)
    return training
