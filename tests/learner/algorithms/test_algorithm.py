import subprocess
import sys
from dataclasses import replace

import pytest
import safetensors.torch
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from footfall.core.recipe import CriticConfig, NetworkConfig, TowerConfig
from footfall.learner.algorithms.adam import Adam

TOWERS = (TowerConfig(stop=-2, hidden=(8,)), TowerConfig(start=-2, hidden=(4,)))
ENSEMBLE = {
    "heads": 3,
    "actor": NetworkConfig((8,), TOWERS, "tanh", rms_norm=False),
    "critic": CriticConfig((8,), TOWERS, "selu", rms_norm=False, action_tower=(4,)),
    "actor_rate_spread": -0.25,
    "critic_rate_spread": 0.5,
}
SHAPES = pytest.mark.parametrize("shape", [{}, ENSEMBLE], ids=["plain", "ensemble"])
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def saved(algorithm):
    return safetensors.torch.load(safetensors.torch.save(algorithm.state_dict()))


def assert_identical(left, right):
    torch.testing.assert_close(left, right, rtol=0, atol=0)


def weights(network):
    return {name: tensor.clone() for name, tensor in network.state_dict().items()}


@SHAPES
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_a_restored_algorithm_goes_on_bit_for_bit(name, shape, device, make_algorithm, make_batch):
    original, restored = (make_algorithm(name, seed=s, device=device, **shape) for s in (0, 1))
    batches = [make_batch(seed, device) for seed in range(7)]
    original.policy.observe(batches[0].observation)
    original.imitate(batches[0].observation, batches[0].action)
    for batch in batches[:3]:  # an odd number, so the actor's turn has to be remembered
        original.update(batch)
    restored.load_state_dict(saved(original))

    for algorithm in (original, restored):
        for batch in batches[3:]:
            algorithm.update(batch)
    assert restored.losses() == original.losses()
    for algorithm in (original, restored):
        algorithm.imitate(batches[1].observation, batches[1].action)
    assert_identical(restored.policy.state_dict(), original.policy.state_dict())
    assert_identical(restored.state_dict(), original.state_dict())


def test_a_state_is_a_snapshot(make_algorithm, make_batch):
    algorithm = make_algorithm()
    state, copy = algorithm.state_dict(), saved(algorithm)
    algorithm.update(make_batch())
    assert_identical(state, copy)


def test_a_state_from_another_type_of_device_loads(make_algorithm, make_batch):
    original, restored = make_algorithm(), make_algorithm(seed=1)
    original.update(make_batch())
    state = saved(original)
    del state["noise.cpu"]
    restored.load_state_dict(state | {"noise.cuda": torch.zeros(16, dtype=torch.uint8)})
    assert_identical(restored.critic.state_dict(), original.critic.state_dict())


@needs_cuda
@pytest.mark.parametrize("devices", [("cpu", "cuda"), ("cuda", "cpu")])
def test_training_moves_between_cpu_and_cuda(devices, make_algorithm, make_batch):
    first, second = (make_algorithm("ddpg", device=d, fast_matmul=False) for d in devices)
    first.update(make_batch(0, devices[0]))
    second.load_state_dict(saved(first))
    for algorithm, device in zip((first, second), devices, strict=True):
        algorithm.update(make_batch(1, device))
    assert second.losses() == pytest.approx(first.losses(), rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_adam_moves_small_and_large_tensors_as_torchs_does(device):
    generator = torch.Generator().manual_seed(0)
    shapes = [(2, 1, 7), (2, 300, 301), (1, 64, 128)]
    ours = [torch.randn(shape, generator=generator).to(device) for shape in shapes]
    theirs = [tensor.to("cpu", copy=True) for tensor in ours]
    adam, reference = Adam(ours, 0.01), torch.optim.Adam(theirs, 0.01)
    for _ in range(5):
        for tensor in theirs:
            tensor.grad = torch.randn(tensor.shape, generator=generator)
        adam.step([tensor.grad.to(device) for tensor in theirs])
        reference.step()
    torch.testing.assert_close(ours, theirs, check_device=False)


def test_the_seed_alone_decides_weights_and_noise(make_algorithm, make_batch):
    def trained(seed):
        algorithm = make_algorithm(seed=seed)
        algorithm.update(make_batch())
        return algorithm.losses()

    before = torch.get_rng_state()
    first = trained(0)
    assert_identical(torch.get_rng_state(), before)
    torch.rand(1)
    assert trained(0) == first != trained(1)


@SHAPES
def test_an_update_reads_nothing_on_the_host_and_repeats_its_shapes(
    name, shape, make_algorithm, make_batch
):
    class Operators(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            self.seen.append((str(operator), [a.shape for a in args if torch.is_tensor(a)]))
            return operator(*args, **kwargs or {})

    algorithm, traces = make_algorithm(name, **shape), []
    for batches in ([make_batch(0), make_batch(1)], [make_batch(2), make_batch(3)]):
        mode = Operators()
        mode.seen = []
        for batch in batches:
            algorithm.take_turn()  # the host's part
            with mode:
                algorithm.learn(batch, train_actor=True)
        traces.append(mode.seen)
    operators = {operator.split(".")[1] for operator, _ in traces[0]}
    assert traces[0] == traces[1]
    assert "_fused_adam_" in operators
    assert not operators & {"_local_scalar_dense", "nonzero", "masked_select", "equal"}


def test_a_critic_warm_up_moves_critics_and_their_targets_only(name, make_algorithm, make_batch):
    algorithm = make_algorithm(name)
    before = algorithm.state_dict()
    for seed in range(2):
        algorithm.update(make_batch(seed), train_actor=False)
    after = algorithm.state_dict()
    moved = {key.split(".")[0] for key in before if not torch.equal(before[key], after[key])}
    counters = {"updates", "noise", "reward_scale"}
    assert moved - counters == {"critic", "target_critic", "critic_optimiser"}


def test_each_head_learns_at_its_own_rate(make_algorithm, make_batch):
    algorithm = make_algorithm("ddpg", actor_rate=0.01, critic_rate=0.02, **ENSEMBLE)
    before = weights(algorithm.policy)
    algorithm.update(make_batch())
    after = weights(algorithm.policy)

    def steps(key):  # Adam's first step is the rate itself
        return (after[key] - before[key]).abs().flatten(1).amax(1).tolist()

    assert steps("actor.hidden.0.weight") == pytest.approx([0.01, 0.0075, 0.005], rel=0.01)
    assert steps("critic.out.bias") == pytest.approx([0.02, 0.03, 0.04], rel=0.01)
    assert steps("actor.towers.0.0.weight") == pytest.approx([0.01], rel=0.01)
    assert steps("critic.action_tower.0.weight") == pytest.approx([0.02], rel=0.01)


def test_each_head_learns_from_its_own_critics_alone(make_algorithm, make_batch):
    def trained(disturb):
        algorithm = make_algorithm("sac", heads=2)
        algorithm.target_critic.network.out.bias[2:] += disturb  # both twins of head 1
        for seed in range(4):
            algorithm.update(make_batch(seed))
        return algorithm.actor.out.weight

    calm, disturbed = trained(0), trained(-5)
    assert torch.equal(calm[0], disturbed[0])
    assert not torch.equal(calm[1], disturbed[1])


@pytest.mark.parametrize("reward_scale", [None, 0.04])
def test_q_reaches_the_discounted_sum_in_the_envs_units(reward_scale, make_algorithm, make_batch):
    algorithm = make_algorithm(
        "ddpg", discount=0.8, n_step=1, tau=0.5, critic_rate=0.01, reward_scale=reward_scale
    )
    constant = {"reward": torch.full((32,), 50.0), "discount": torch.full((32,), 0.8)}
    for seed in range(300):
        algorithm.update(replace(make_batch(seed), **constant), train_actor=False)
    assert algorithm.losses()["q"] == pytest.approx(50 / (1 - 0.8), rel=0.03)


def test_the_units_of_reward_do_not_change_what_is_learned(name, make_algorithm, make_batch):
    def trained(unit):
        algorithm = make_algorithm(name)
        for batch in map(make_batch, range(6)):
            algorithm.update(replace(batch, reward=batch.reward * unit))
        return algorithm.policy.state_dict()

    torch.testing.assert_close(trained(2**-12), trained(2**12))


def test_the_first_reward_after_none_is_of_a_bounded_size(make_algorithm, make_batch):
    algorithm = make_algorithm()
    batch = replace(make_batch(), reward=torch.zeros(32))
    for _ in range(20):
        algorithm.update(batch)
    batch.reward[0] = 1000
    algorithm.update(batch)
    assert algorithm.losses()["critic_loss"] < 100


def test_the_actor_finds_the_best_action_of_a_bandit(name, make_algorithm, make_batch):
    algorithm = make_algorithm(
        name, actor_rate=1e-3, actor_delay=2, critic_rate=0.003, critic=CriticConfig((64, 64))
    )
    best = torch.tensor([0.5, -0.5, 0.0])
    for seed in range(600):
        batch = make_batch(seed, size=64)
        reward = -(batch.action - best).abs().sum(1)
        bandit = replace(batch, reward=reward, discount=torch.zeros(64))
        algorithm.update(bandit, train_actor=seed >= 400)
    actions = algorithm.policy.decide(batch.observation.numpy())
    assert abs(actions - best.numpy()).sum(1).mean() < 0.5  # an untrained actor is 1 away


def test_an_update_leaves_the_precision_of_other_matrix_products_alone(make_algorithm, make_batch):
    before = torch.backends.mkldnn.matmul.fp32_precision
    make_algorithm(fast_matmul=True).update(make_batch())
    assert torch.backends.mkldnn.matmul.fp32_precision == before != "bf16"


def test_learning_needs_neither_simulators_nor_services_nor_the_compiler():
    script = """
import sys
from dataclasses import replace

for absent in "gymnasium mujoco pydantic ray redis grpc ruamel typer rich psutil".split():
    sys.modules[absent] = None

import torch
import footfall.core.exploration
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig
from footfall.core.spaces import Spaces
from footfall.learner.algorithms import Batch, build

algorithm = build(AlgorithmConfig(actor_delay=1), Spaces.flat(1, 1), torch.device("cpu"), 0)
column, row = torch.ones(4, 1), torch.ones(4)
algorithm.update(Batch(column, column, row, row, column))
assert "torch._dynamo" not in sys.modules, "importing the compiler delays the first update"

choices = replace(Spaces.flat(1, 2, 0, 2), action_dtype="int64")
with torch.device("meta"):  # as a model file is checked
    Policy(choices, AlgorithmConfig(name="ppo"))
assert "torch._dynamo" not in sys.modules, "importing the compiler delays the first score"
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_saved_actor_is_a_running_mean_and_the_live_one_is_not(make_algorithm, make_batch):
    algorithm = make_algorithm(actor_delay=1, average_over=4)
    biases = [algorithm.actor.out.bias.detach().clone()]
    for seed in range(2):
        algorithm.policy.observe(make_batch(seed).observation)
        algorithm.update(make_batch(seed))
        biases.append(algorithm.actor.out.bias.detach().clone())
    averaged = algorithm.averaged_policy()
    expected = (9 * biases[0] + 3 * biases[1] + 4 * biases[2]) / 16
    torch.testing.assert_close(averaged.actor.out.bias, expected, rtol=0, atol=1e-6)
    assert_identical(averaged.statistics.state_dict(), algorithm.policy.statistics.state_dict())
    assert torch.equal(algorithm.policy.actor.out.bias, biases[2])
