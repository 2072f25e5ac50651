import pytest
import torch

from footfall.core.recipe import AlgorithmConfig, CriticConfig, NetworkConfig
from footfall.core.spaces import Spaces
from footfall.learner.algorithms import Batch, build

OBSERVATIONS, ACTIONS = 5, 3


@pytest.fixture(autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(params=["sac", "td3", "ddpg"])
def name(request):
    return request.param


@pytest.fixture
def make_algorithm():
    def make(name="sac", *, seed=0, device="cpu", observations=OBSERVATIONS, **settings):
        small = {"actor": NetworkConfig((16, 16)), "critic": CriticConfig((24, 24))}
        config = AlgorithmConfig(name=name, **small | settings)
        return build(config, Spaces.flat(observations, ACTIONS), torch.device(device), seed)

    return make


@pytest.fixture
def make_batch():
    def make(seed=0, device="cpu", size=32):
        generator = torch.Generator().manual_seed(seed)

        def normal(*shape):
            return torch.randn(size, *shape, generator=generator).to(device)

        return Batch(
            observation=normal(OBSERVATIONS),
            action=normal(ACTIONS).tanh(),
            reward=normal(),
            discount=torch.where(normal() > 0, 0.99, 0.99**3) * (normal() > -1),
            next_observation=normal(OBSERVATIONS),
        )

    return make
