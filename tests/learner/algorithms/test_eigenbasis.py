import torch

from footfall.learner.algorithms.adam import Adam


def fit(inputs, rotate, updates=300):
    """The share of a linear map that is still wrong."""
    generator = torch.Generator().manual_seed(0)
    size = inputs.shape[-1]
    truth, weight = torch.randn(1, size, 4, generator=generator), torch.zeros(1, size, 4)
    optimiser = Adam([weight.requires_grad_()], 0.02, rotate)
    for update in range(1, updates + 1):
        optimiser.adapt(update)
        rows = inputs[:, torch.randint(inputs.shape[1], (32,), generator=generator)]
        optimiser.minimise((rows @ (weight - truth)).square().mean())
    return ((weight - truth).square().sum() / truth.square().sum()).item()


def test_inputs_that_move_together_are_told_apart_sooner_than_by_adam():
    generator = torch.Generator().manual_seed(1)
    shared, own = (torch.randn(1, 1000, n, generator=generator) for n in (1, 8))
    inputs = shared + 0.1 * own
    assert fit(inputs, rotate=True) < 0.05
    assert fit(inputs, rotate=False) > 0.5


def test_a_new_basis_keeps_the_momentum():
    weight = torch.zeros(2, 5, 3)
    optimiser, generator = Adam([weight], 0.1, rotate=True), torch.Generator().manual_seed(0)
    expected = torch.zeros_like(weight)
    for update in range(1, 35):
        optimiser.adapt(update)
        gradient = torch.randn(weight.shape, generator=generator)
        optimiser.step([gradient])
        expected = 0.9 * expected + 0.1 * gradient * (update > 1)  # the first only sets a basis
    state = optimiser.state_dict()
    assert not torch.equal(state["basis.0"][0], torch.eye(5))
    torch.testing.assert_close(state["basis.0"] @ state["mean.0"], expected)


def test_gradients_that_are_not_finite_reach_the_weights_and_raise_nothing():
    weight = torch.zeros(1, 4, 2)
    optimiser = Adam([weight], 0.1, rotate=True)
    for update in range(1, 12):
        optimiser.adapt(update)
        optimiser.step([torch.full_like(weight, torch.nan)])
    assert weight.isnan().all()
