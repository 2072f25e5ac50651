"""The learner goes on updating while the hub or the disk is slow, and keeps its promises."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice

import pytest
import torch

from footfall.core.model_file import Model
from footfall.core.records import Broadcast
from footfall.core.wire import WEIGHTS, Topic, from_json
from footfall.learner.loop import Learner
from footfall.learner.requests import Requests

SETTINGS = {
    "env": "toy_envs:Clock-v0",
    "algorithm": {"batch_size": 8, "actor": {"hidden": [4]}, "critic": {"hidden": [4]}},
    "learner": {"warmup_steps": 14, "updates_per_step": 1000},
}


class Gate:
    """Holds up the calls to a function until it is opened."""

    def __init__(self, call):
        self.call, self.reached, self.open = call, threading.Event(), threading.Event()

    def __call__(self, *arguments):
        self.reached.set()
        assert self.open.wait(60)
        return self.call(*arguments)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def open_training(new_training, stream):
    """With more updates owed than a test will make."""

    def opened(**changes):
        training = new_training(SETTINGS | changes)
        training.take_in(islice(stream(training), 10))
        return training

    return opened


@contextmanager
def learning(training, hub):
    requests = Requests(1)
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(Learner(training, hub, requests, "").train)
        try:
            yield run, requests
        finally:
            requests.stop = True


def test_updates_go_on_while_the_hub_hangs_and_two_signals_save_without_another_call(
    open_training, memory_hub
):
    training = open_training()
    memory_hub.post = gate = Gate(memory_hub.post)
    with learning(training, memory_hub) as (run, requests):
        until(lambda: gate.reached.is_set() and training.updates > 20)
        requests.signals = 2
        until(lambda: training.unscored)
        assert not run.done()  # its caller may end the hub, so the call has to be over first
        gate.open.set()
    assert run.result() == "stop"
    assert training.newest.updates == training.updates
    assert list(memory_hub.notices) == [WEIGHTS]


def test_a_broadcast_names_the_weights_that_are_in_the_hub(open_training, memory_hub):
    post, named, found = memory_hub.post, [], []

    def watch(topic, notice):
        if topic != WEIGHTS:
            found.append(Model.decode(memory_hub.read(WEIGHTS)).header.origin.updates)
            named.append(from_json(Broadcast, notice).policy_version)
        post(topic, notice)

    memory_hub.post = watch
    with learning(open_training(), memory_hub) as (run, _):
        until(lambda: len(set(named)) > 1 or run.done())
    assert run.result() == "stop"
    assert named == found


def test_updates_go_on_while_a_checkpoint_is_written_and_it_is_named_only_once_on_disk(
    open_training, memory_hub
):
    training = open_training(**{"learner.checkpoint_seconds": 1e-3})
    training.checkpoints.write = gate = Gate(training.checkpoints.write)
    orders = Topic(memory_hub, Broadcast)
    with learning(training, memory_hub):
        until(gate.reached.is_set)
        updates = training.updates
        until(lambda: training.updates > updates and orders.read().policy_version >= updates)
        assert orders.read().checkpoints == ()
        gate.open.set()
        until(lambda: orders.read().checkpoints)


def test_a_checkpoint_that_cannot_be_written_ends_the_run(open_training, memory_hub):
    training = open_training(**{"learner.checkpoint_seconds": 1e-3, "minutes": 1})
    (training.checkpoints.folder / "000001.safetensors").mkdir()
    with pytest.raises(IsADirectoryError):
        Learner(training, memory_hub, Requests(1), "").train()
    assert training.newest.checkpoint == "000000"


def test_a_checkpoint_holds_the_moment_at_which_it_began(new_training, stream, tmp_path):
    training = new_training(SETTINGS | {"learner.replay_capacity": 64})
    chunks = stream(training, width=1)
    training.take_in(islice(chunks, 20))
    training.update(600, most=3)
    state, segments = training.algorithm.state_dict(), set((tmp_path / "run/replay").iterdir())
    training.checkpoints.write = gate = Gate(training.checkpoints.write)
    training.start_saving()
    training.take_in(islice(chunks, 20))
    training.update(600, most=3)
    training.finish_saving(wait=False)
    assert all(segment.exists() for segment in segments)  # a resume would still count them
    gate.open.set()
    training.finish_saving()
    assert not min(segments).exists()

    resumed = new_training(SETTINGS | {"learner.replay_capacity": 5000})
    assert resumed.checkpoints.newest_whole().counters.received == {"life": 20}
    assert (resumed.updates, resumed.steps) == (3, 280)
    assert resumed.feed.limiter.owed == training.feed.limiter.owed + 3
    saved = resumed.algorithm.state_dict()
    assert all(torch.equal(saved[name], state[name]) for name in state if "statistics" not in name)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_cuda_graph_setting_does_not_change_what_is_learned(new_training, stream, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    states = []
    for graph in (False, True):
        settings = SETTINGS | {"learner.device": device, "learner.cuda_graph": graph}
        training = new_training(settings, folder=str(graph))
        training.take_in(islice(stream(training), 3))
        training.update(600, most=40)
        states.append(training.algorithm.state_dict())
    assert states[0]["updates"] == 40
    torch.testing.assert_close(*states, rtol=0, atol=0)
