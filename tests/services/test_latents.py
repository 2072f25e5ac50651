"""A task-embedding model at a latent of the user's choice, and as an ONNX file."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from typer.testing import CliRunner

import footfall
from footfall.actors.player import Jobs
from footfall.actors.rollout import RolloutPlayer
from footfall.actors.shift import Shift
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.latents import latents_of
from footfall.core.model_file import Model
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig, EmbeddingConfig, NetworkConfig
from footfall.services.cli.main import app
from footfall.services.rollout_request import Request
from footfall.sims.task import describe

ENV = EnvConfig("footfall/FourGoals-v0", time_limit=3)
MEANS = [[0.5, 0], [0, 0.5], [-0.5, 0], [0, -0.5]]


@pytest.fixture(scope="module")
def model():
    """Its tasks' latents are `MEANS`, and its action is tanh(latent), with next to no noise."""
    embedding = EmbeddingConfig(latents=2, encoder=(), gain=4)
    config = AlgorithmConfig(name="te-ppo", actor=NetworkConfig(()), embedding=embedding)
    policy = Policy(describe([ENV]).spaces, config).requires_grad_(False)
    policy.task_encoder.network.out.weight[0, :, :2] = torch.tensor(MEANS).atanh()
    policy.actor.out.weight.zero_()[0, 2:, :2] = torch.eye(2) / 4
    policy.actor.out.bias.zero_()
    policy.actor.log_std.fill_(-99)
    return Model.of(policy, ENV)


def latents_played(model, seeds=range(4), **options):
    """[episode, step, latent]"""
    request, shift = Request(**options), Shift()
    rollout = replace(request.rollout(ENV), keep=True, latent=request.latent_for(lambda: model))
    player = RolloutPlayer(ENV, model.header.spaces, rollout, {})
    player.accept(Jobs(b"", ENV, tuple(seeds), rollout), model.exact_policy())
    while player.unfinished:
        player.step(shift)
    player.stepper.close()
    episodes = sorted(shift.episodes, key=lambda episode: episode.seed)
    return np.arctanh([episode.trajectory.actions for episode in episodes])


def test_a_model_gives_its_tasks_latents_and_another_gives_none(model):
    latents = latents_of(model)
    assert tuple(latents) == model.header.spaces.tasks
    np.testing.assert_allclose([each.mean for each in latents.values()], MEANS, atol=1e-6)
    np.testing.assert_allclose([each.std for each in latents.values()], 0.1)
    assert latents_of(Model.of(Policy(model.header.spaces, AlgorithmConfig()), ENV)) == {}


def test_a_rollout_acts_at_the_tasks_mean_or_at_the_latent_given(model):
    first, second = model.header.spaces.tasks[:2]
    for options, expected in (
        ({}, MEANS),
        ({"latent": [1.5, -2]}, [[1.5, -2]] * 4),
        ({"between": (first, second)}, [[0.25, 0.25]] * 4),
        ({"between": (first, second), "share": 0.2, "stochastic": True}, [[0.4, 0.1]] * 4),
    ):
        np.testing.assert_allclose(latents_played(model, **options)[:, -1], expected, atol=1e-4)


def test_a_stochastic_rollout_draws_one_latent_for_each_seed(model):
    latents = latents_played(model, range(0, 400, 4), stochastic=True)
    assert np.ptp(latents, axis=1).max() < 1e-4
    np.testing.assert_allclose(latents[:, 0].mean(0), MEANS[0], atol=0.03)
    np.testing.assert_allclose(latents[:, 0].std(0), 0.1, atol=0.03)
    np.testing.assert_allclose(latents_played(model, [8], stochastic=True)[0], latents[2], 1e-6)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"latent": [1, 2, 3]}, "latent is 2 numbers"),
        ({"latent": [1, float("nan")]}, "latent is 2 numbers"),
        ({"latent": "up"}, "latent is 2 numbers"),
        ({"between": ("nort", "east")}, "no task 'nort'; did you mean north"),
        ({"between": "ab"}, "two tasks' names"),
        ({"between": ("north", "east"), "latent": [0, 0]}, "not both"),
        ({"share": 0.3}, "--share needs --between"),
    ],
)
def test_a_latent_that_cannot_be_is_refused(model, options, words):
    with pytest.raises(InputError, match=words):
        Request(**options).latent_for(lambda: model)


def test_another_model_and_a_zoo_take_no_latent(model):
    policy = Policy(model.header.spaces, AlgorithmConfig())
    for attempt in lambda: policy.at([0, 0]), lambda: policy.between("north", "east"):
        with pytest.raises(InputError, match="only a te-ppo model"):
            attempt()
    with pytest.raises(InputError, match="leave out --latent"):
        Request(latent=[0, 0]).refuse_for_zoo()
    done = CliRunner().invoke(app, ["rollout", "model.safetensors", "--latent", "1;2"])
    assert "numbers with commas" in str(done.exception)


def test_the_onnx_file_acts_at_each_tasks_mean(model, tmp_path):
    model.write(path := tmp_path / "model.safetensors")
    session = onnxruntime.InferenceSession(footfall.export(path, tmp_path / "model.onnx").path)
    (actions,) = session.run(None, {"observation": np.eye(6, dtype=np.float32)[2:]})
    np.testing.assert_allclose(actions, np.tanh(MEANS), atol=1e-6)
