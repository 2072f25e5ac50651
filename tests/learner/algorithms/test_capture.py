"""A captured update against an eager one. On a host with only torch, NumPy, safetensors and pytest:

python -m pytest --confcutdir tests/learner/algorithms tests/learner/algorithms/test_capture.py
"""

import threading
from copy import deepcopy

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from footfall.learner.algorithms import Batch
from footfall.learner.algorithms.capture import Captured, CudaRecorder

from .test_algorithm import SHAPES, assert_identical, needs_cuda, saved

CUDA = pytest.param("cuda", marks=needs_cuda)


class Tape(TorchDispatchMode):
    """Like a CUDA graph, it repeats operators on the same memory with the same host arguments."""

    def __init__(self):
        super().__init__()
        self.names, self.calls, self.replays = [], [], 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        results = operator(*args, **kwargs or {})
        self.names.append(str(operator))
        if not operator.is_view:
            self.calls.append((operator, args, kwargs or {}, results))
        return results

    @torch.no_grad()
    def __call__(self):
        self.replays += 1
        for operator, args, kwargs, results in self.calls:
            fresh = operator(*args, **kwargs)
            for buffer, value in zip(tree_leaves(results), tree_leaves(fresh), strict=True):
                if buffer is not None and buffer.data_ptr() != value.data_ptr():
                    buffer.data.copy_(value)


class TapeRecorder:
    def __init__(self, algorithm):
        self.algorithm, self.tapes = algorithm, []

    def rehearse(self, work):
        work()

    def record(self, work, generator):
        before = self.algorithm.state_dict()
        with Tape() as tape:
            work()
        self.algorithm.load_state_dict(before)  # CUDA records without running
        for operator, _, kwargs, _ in tape.calls:
            if torch.Tag.nondeterministic_seeded in operator.tags:
                assert kwargs["generator"]._cdata == generator._cdata
        self.tapes.append(tape)
        return tape


@pytest.fixture
def pair(make_algorithm):
    """Two equal algorithms, and the second one's captured update."""

    def make(name, device, **settings):
        settings.setdefault("fast_matmul", device == "cuda")  # a tape does not keep the precision
        eager, twin = (make_algorithm(name, device=device, **settings) for _ in range(2))
        recorder = TapeRecorder(twin) if device == "cpu" else CudaRecorder(twin.device)
        return eager, twin, Captured(twin, recorder), recorder

    return make


@SHAPES
@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_a_captured_update_learns_what_an_eager_one_does(name, shape, device, pair, make_batch):
    """From a teacher's warm-up into training, while the statistics move."""
    eager, twin, captured, recorder = pair(name, device, **shape)
    for step in range(40):
        batch, warming_up = make_batch(step, device), step < 12
        eager.update(batch, train_actor=not warming_up)
        captured.update(batch, train_actor=not warming_up)
        for algorithm in (eager, twin):
            algorithm.policy.observe(batch.observation)
            if warming_up:
                algorithm.imitate(batch.observation, batch.action)
        assert twin.losses() == eager.losses()
    assert_identical(twin.state_dict(), eager.state_dict())
    if device == "cpu":
        assert len(recorder.tapes) == (2 if name == "ddpg" else 4)
        assert sum(tape.replays for tape in recorder.tapes) == 40 - 3 * len(recorder.tapes)


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_a_state_loaded_after_capture_reaches_the_graphs(
    name, device, pair, make_algorithm, make_batch
):
    eager, twin, captured, _ = pair(name, device, actor_delay=3)
    other = make_algorithm(name, seed=1, device=device)
    other.update(make_batch(0, device))
    for step in range(15):
        captured.update(make_batch(step, device))
    for algorithm in (eager, twin):
        algorithm.load_state_dict(saved(other))
    for step in range(6):
        eager.update(make_batch(step, device))
        captured.update(make_batch(step, device))
    assert_identical(twin.state_dict(), eager.state_dict())


def test_a_tape_misses_state_that_is_not_changed_in_place(pair, make_batch, monkeypatch):
    """So the tests above can fail as a CUDA graph would."""
    eager, twin, captured, _ = pair("ddpg", "cpu")

    def follow(target, tau):
        target.network = deepcopy(target.network)
        for own, leader in zip(target.network.parameters(), target._leaders, strict=True):
            own.lerp_(leader, tau)

    monkeypatch.setattr(type(eager.target_critic), "follow", follow)
    for step in range(8):
        eager.update(make_batch(step))
        captured.update(make_batch(step))
    assert twin.losses() != eager.losses()


def test_a_batch_of_another_size_is_refused(pair, make_batch):
    _, _, captured, _ = pair("sac", "cpu")
    captured.update(make_batch())
    with pytest.raises(ValueError, match="a batch of 1, where the graphs take 32"):
        captured.update(make_batch(size=1))


def traced(work, batch):
    """The operators that `work` calls, on tensors that have shapes and no values."""
    with FakeTensorMode(allow_non_fake_inputs=True) as mode, Tape() as tape:
        work(Batch(*map(mode.from_tensor, vars(batch).values())))
    return tape.names


@SHAPES
def test_an_update_is_one_graph_with_no_host_read_or_host_tensor(
    name, shape, make_algorithm, make_batch
):
    algorithm = make_algorithm(name, actor_delay=1, **shape)
    operators = traced(algorithm.update, make_batch())
    assert sum("_fused_adam_" in each for each in operators) == (3 if name == "sac" else 2)
    assert not [each for each in operators if "lift_fresh" in each or "local_scalar" in each]


def test_a_trace_shows_a_host_tensor_and_fails_on_a_host_read(make_batch):
    """So the test above can fail."""
    assert "lift_fresh" in str(traced(lambda batch: batch.reward * torch.tensor(2.0), make_batch()))
    with pytest.raises(RuntimeError, match="local_scalar"):
        traced(lambda batch: float(batch.reward.sum()), make_batch())


@needs_cuda
def test_another_thread_may_use_cuda_during_capture(pair, make_batch, monkeypatch):
    eager, twin, captured, _ = pair("ddpg", "cuda")
    learn, found = twin.learn, []

    def allocate():
        found.append(torch.empty(2**26, device="cuda").numel())

    def interrupted(*arguments):
        if torch.cuda.is_current_stream_capturing():
            (thread := threading.Thread(target=allocate)).start()
            thread.join()
        learn(*arguments)

    monkeypatch.setattr(twin, "learn", interrupted)
    for step in range(6):
        eager.update(make_batch(step, "cuda"))
        captured.update(make_batch(step, "cuda"))
    assert found == [2**26]
    assert_identical(twin.state_dict(), eager.state_dict())


def test_sacs_targets_move_only_at_their_interval_in_a_graph_too(pair, make_batch):
    _, twin, captured, _ = pair("sac", "cpu", target_every=3, actor_delay=1)
    moves = []
    for step in range(1, 17):
        before = twin.target_critic.network.out.weight.clone()
        captured.update(make_batch(step))
        if not torch.equal(before, twin.target_critic.network.out.weight):
            moves.append(step)
    assert moves == [3, 6, 9, 12, 15]
