"""Multi-task SAC, on observations whose last three values are the task's one-hot."""

from dataclasses import replace

import pytest
import torch

from footfall.core.errors import InputError
from footfall.core.recipe import AlgorithmConfig, CriticConfig, NetworkConfig
from footfall.core.spaces import Spaces
from footfall.learner.algorithms import build
from footfall.learner.algorithms.by_task import ByTask
from footfall.learner.algorithms.capture import Captured, CudaRecorder
from footfall.learner.algorithms.reward_scale import RewardScale

from .test_algorithm import assert_identical
from .test_capture import CUDA, TapeRecorder

SPACES = replace(Spaces.flat(5, 3), tasks=("a", "b", "c"))


def sac(device="cpu", **settings):
    small = {"actor": NetworkConfig((16, 16)), "critic": CriticConfig((24, 24))}
    return build(AlgorithmConfig(**small | settings), SPACES, torch.device(device), 0)


def observed(tasks):
    return torch.cat([torch.zeros(len(tasks), 2), torch.eye(3)[tasks]], 1)


@pytest.fixture
def batch_of(make_batch):
    def make(tasks, seed=0, device="cpu"):
        batch = make_batch(seed, device, len(tasks))
        for observation in batch.observation, batch.next_observation:
            observation[:, 2:] = torch.eye(3)[tasks]
        return batch

    return make


def test_each_tasks_rewards_are_divided_by_their_own_root_mean_square():
    scale = RewardScale(AlgorithmConfig(discount=0.9, n_step=1), SPACES)  # so the RMS becomes 1
    first = scale(torch.tensor([1.0, 300, 7]), ByTask(observed([0, 1, 0]), SPACES))
    assert first.tolist() == pytest.approx([1 / 5, 1, 7 / 5])
    # The third task's first batch counts in full, and the absent first task keeps its scale.
    second = scale(torch.tensor([-0.01, 2100]), ByTask(observed([2, 1]), SPACES))
    assert second.tolist() == pytest.approx([-1, 2100 / 1500])
    assert scale.factor.tolist() == pytest.approx([1 / 5, 1 / 1500, 100])


def test_one_tasks_units_of_reward_do_not_change_what_is_learned(batch_of):
    plain, other, tasks = sac(), sac(), [0, 1, 2] * 8
    for seed in range(6):
        plain.update(batch := batch_of(tasks, seed))
        other.update(replace(batch, reward=batch.reward * torch.tensor([1, 1024, 1])[tasks]))
    assert_identical(plain.actor.state_dict(), other.actor.state_dict())


def test_each_temperature_follows_the_entropy_of_its_own_task(batch_of):
    algorithm = sac(task_heads=True, actor_delay=1, temperature=1, temperature_rate=0.01)
    with torch.no_grad():  # 3 × (log σ + 1.42) nats, less a little for tanh, against −1.5
        algorithm.actor.out.weight.zero_()
        algorithm.actor.out.bias.view(2, 3, 3)[1] = torch.tensor([-1.0, -4, -4])
    algorithm.update(batch_of([0, 1] * 64))
    # Adam's first step is its rate, against the gradient's sign.
    assert algorithm.log_temperature[0].tolist() == pytest.approx([-0.01, 0.01, 0], abs=1e-6)


def test_a_row_is_weighed_by_its_own_tasks_temperature(batch_of):
    def learned(log_temperatures):
        algorithm = sac(actor_delay=1)
        algorithm.log_temperature[0] = torch.tensor(log_temperatures)
        algorithm.update(batch_of([1] * 16))
        return algorithm.losses()["critic_loss"], algorithm.losses()["actor_loss"]

    assert learned([3.0, 0, -3]) == learned([0.0, 0, 0]) != learned([0.0, 3, 0])


def test_a_tasks_heads_learn_from_that_task_alone(batch_of):
    algorithm = sac(task_heads=True, actor_delay=1)
    layers = algorithm.actor.out.weight, algorithm.critic.out.weight
    before = [layer.detach().clone() for layer in layers]
    algorithm.update(batch_of([1] * 16))
    for layer, old in zip(layers, before, strict=True):
        assert (layer != old).view(-1, 3).any(0).tolist() == [False, True, False]


def test_a_held_out_task_acts_by_the_mean_of_the_heads():
    policy = sac(task_heads=True).policy
    with torch.no_grad():
        policy.actor.out.weight.zero_()
        policy.actor.out.bias.view(2, 3, 3)[0] = torch.tensor([0.1, 0.2, 0.9])
    actions = policy(torch.cat([observed([2]), torch.zeros(1, 5)]))
    assert actions.atanh().flatten().tolist() == pytest.approx([0.9] * 3 + [0.4] * 3)


def test_statistics_leave_the_one_hot_as_it_is(batch_of):
    policy, raw = sac().policy, batch_of([0, 0, 0, 1] * 50).observation
    policy.observe(raw)
    assert torch.equal(policy.normalise(raw)[:, 2:], raw[:, 2:])
    assert policy.normalise(raw)[:, :2].mean(0).abs().max() < 1e-6


def test_heads_for_tasks_need_tasks(make_algorithm):
    with pytest.raises(InputError, match="task_heads needs a multi-task env"):
        make_algorithm(task_heads=True)


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_a_graph_follows_the_tasks_of_each_batch(device, batch_of):
    eager, twin = (sac(device, task_heads=True, fast_matmul=device == "cuda") for _ in range(2))
    recorder = TapeRecorder(twin) if device == "cpu" else CudaRecorder(twin.device)
    captured = Captured(twin, recorder)
    for seed in range(14):
        batch = batch_of([seed % 3, 0, 1, seed % 2] * 4, seed, device)
        eager.update(batch)
        captured.update(batch)
    assert_identical(twin.state_dict(), eager.state_dict())
