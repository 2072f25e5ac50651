"""PPO and its rounds on each device, with no simulator."""

import numpy as np
import pytest
import torch

from footfall.core.config import Config, StartConfig
from footfall.core.exploration import Explorer
from footfall.core.recipe import AlgorithmConfig, CriticConfig, NetworkConfig
from footfall.core.records import Chunk, Label, Transitions
from footfall.core.spaces import Field, Spaces
from footfall.learner.algorithms import build
from footfall.learner.rounds import Rounds

from .test_algorithm import needs_cuda

DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]
CUE, PICTURE = Field(("cue",), (2,)), Field(("picture",), (20, 20, 1), image=True)
SPACES = {
    "continuous": Spaces.flat(2, 1),
    "discrete": Spaces((CUE,), (0, 0), (1, 4), (2,), "int64"),
    "image": Spaces((PICTURE,), (0,), (1,), (), "int64"),
    "both": Spaces((CUE, PICTURE), (-1,), (1,), (1,)),
}


def new(spaces, device="cpu", seed=0, start=None, **settings):
    small = {"actor": NetworkConfig((16,)), "critic": CriticConfig((16,)), "average_over": 1}
    small |= {"round_steps": 128, "batch_size": 64, "epochs": 3, "actor_rate": 0.005}
    recipe = AlgorithmConfig(name="ppo", **small | settings)
    ppo = build(recipe, spaces, torch.device(device), seed)
    return ppo, Rounds(ppo, Config(algorithm=recipe, start=start or StartConfig()))


def cued(spaces, rng, rows):
    """Observations that show one of two sides, in their pixels if they have any."""
    sides = rng.integers(2, size=rows)
    observations = rng.random((rows, spaces.observation_size), np.float32)
    if spaces.images:
        lit = np.arange(400) // 200 == sides[:, None]
        observations[:, spaces.value_size :] = 255 * lit
    else:
        observations[:, 0] = 2 * sides - 1
    return observations, sides


def play(ppo, seed, rows=128):
    """One-step episodes that pay for an action on the side that is shown."""
    spaces, explorer = ppo.policy.spaces, Explorer(ppo.policy, rows, seed, 0)
    observations, sides = cued(spaces, np.random.default_rng(seed), rows)
    actions = explorer.decide(observations)
    rewards = np.float32((actions[:, 0] > 0) == sides)
    ended = np.ones(rows, bool)
    steps = Transitions(np.arange(rows), observations, actions, rewards, observations, ended)
    label = Label("run", "life", seed, 0, 0, 0)
    return Chunk(label, steps.packed(spaces), explorer.log_probs(observations, actions))


def learn(rounds, chunk, done=0):
    rounds.add(chunk, earns=True)
    return len(list(rounds.updates(done, 10_000)))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", SPACES)
def test_it_learns_to_follow_a_cue(kind, device):
    ppo, rounds = new(SPACES[kind], device)
    for seed in range(12):
        assert learn(rounds, play(ppo, seed)) == 6
    observations, sides = cued(SPACES[kind], np.random.default_rng(99), 50)
    np.testing.assert_array_equal(ppo.averaged_policy().decide(observations)[:, 0] > 0, sides)
    assert 0.6 < ppo.losses()["value"] < 1.2  # most episodes earn their 1 by now


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", SPACES)
def test_the_first_update_of_a_round_finds_the_policy_that_played_it(kind, device):
    ppo, rounds = new(SPACES[kind], device, fast_matmul=False)
    ppo.policy.observe(3 * torch.randn(50, SPACES[kind].value_size) + 1)
    learn(rounds, play(ppo, 0))
    assert ppo.losses()["kl"] > 1e-4
    rounds.add(play(ppo, 1), earns=True)
    next(rounds.updates(0, 1))
    assert ppo.losses()["kl"] == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", ["continuous", "image"])
def test_a_restored_one_goes_on_alike(kind, device):
    (first, rounds), (second, its_rounds) = (new(SPACES[kind], device, seed) for seed in (0, 1))
    learn(rounds, play(first, 0))
    second.load_state_dict(first.state_dict())
    chunk = play(first, 1)
    learn(rounds, chunk)
    learn(its_rounds, chunk)
    slack = 0 if device == "cpu" else 1e-3  # cuDNN adds in no fixed order
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=slack)


@needs_cuda
@pytest.mark.parametrize("devices", [("cpu", "cuda"), ("cuda", "cpu")])
def test_training_moves_between_cpu_and_cuda(devices):
    (first, rounds), (second, its_rounds) = (new(SPACES["both"], device) for device in devices)
    learn(rounds, play(first, 0))
    second.load_state_dict(first.state_dict())
    observations, _ = cued(SPACES["both"], np.random.default_rng(0), 8)
    np.testing.assert_allclose(*(p.policy.decide(observations) for p in (first, second)), atol=0.01)
    assert learn(its_rounds, play(second, 1)) == 6


def test_a_warm_started_actor_waits_for_its_critic():
    ppo, rounds = new(SPACES["both"], start=StartConfig(model="given", warmup_updates=6))
    source = build(
        AlgorithmConfig(actor=NetworkConfig((16,))), SPACES["both"], torch.device("cpu"), 1
    )
    ppo.start_from(source.policy)
    observations, _ = cued(SPACES["both"], np.random.default_rng(0), 8)
    given = source.policy.decide(observations)
    learn(rounds, play(ppo, 0))
    np.testing.assert_allclose(ppo.policy.decide(observations), given, atol=1e-6)
    learn(rounds, play(ppo, 1), done=6)
    assert np.abs(ppo.policy.decide(observations) - given).max() > 1e-3


def test_a_step_that_its_policy_all_but_ruled_out_leaves_the_weights_finite():
    ppo, rounds = new(SPACES["continuous"])
    chunk = play(ppo, 0)
    chunk.log_prob[::2] = -1e4
    learn(rounds, chunk)
    assert all(tensor.isfinite().all() for tensor in ppo.state_dict().values())
