from itertools import islice

import numpy as np
import pytest
import torch

from footfall.core.errors import InputError

AIM = {"env": "toy_envs:Aim-v0", "learner.warmup_steps": 100, "algorithm.batch_size": 64}


@pytest.fixture
def source(new_training, stream, tmp_path):
    """A run with 837 steps in its replay, and its model in `model.safetensors`."""
    training = new_training(AIM | {"learner.updates_per_step": 0.5}, "source", run="source")
    training.take_in(islice(stream(training, life="theirs"), 40))
    training.save()
    training.model().write(tmp_path / "model.safetensors")
    return training


@pytest.fixture
def trained(source, tmp_path):
    source.update(seconds=600)
    source.model().write(tmp_path / "model.safetensors")


def actions(training, like):
    batch = like.feed.replay.sample(1, 200, torch.Generator(like.device).manual_seed(0))
    return training.algorithm.policy.decide(batch.observation[0].cpu().numpy())


@pytest.mark.usefixtures("trained")
def test_a_model_is_left_alone_until_its_critic_has_warmed_up(
    source, new_training, stream, tmp_path
):
    start = {"model": tmp_path / "model.safetensors", "warmup_updates": 40}
    training = new_training(AIM | {"start": start, "seed": 1})
    assert training.unscored == ("000000",)  # so that the zoo starts with it
    chunks = stream(training)
    training.take_in(islice(chunks, 20))
    training.update(seconds=600)
    assert training.updates == 39
    np.testing.assert_allclose(actions(training, source), actions(source, source), atol=1e-3)
    training.take_in(islice(chunks, 20))
    training.update(seconds=600)
    assert np.abs(actions(training, source) - actions(source, source)).max() > 0.01


@pytest.mark.usefixtures("trained")
def test_a_student_of_another_shape_learns_its_teachers_actions(
    source, new_training, stream, tmp_path
):
    settings = {"start.teacher": tmp_path / "model.safetensors", "learner.updates_per_step": 0.5}
    student = new_training(AIM | settings | {"algorithm.actor.hidden": [48, 48], "algo": "td3"})
    student.take_in(islice(stream(student), 40))
    before = np.abs(actions(student, source) - actions(source, source)).mean()
    student.update(seconds=600)
    assert np.abs(actions(student, source) - actions(source, source)).mean() < before / 5


@pytest.mark.parametrize(("capacity", "held"), [(300, 300), (5000, 837)])
def test_another_runs_replay_is_learned_from_but_is_not_counted_as_steps(
    source, new_training, stream, tmp_path, capacity, held
):
    settings = AIM | {"start.replay": tmp_path / "source", "learner.replay_capacity": capacity}
    training = new_training(settings)
    assert (len(training.feed), training.steps, training.updates_owed) == (held, 0, 0)
    training.take_in(islice(stream(training, width=1, rounds=8), 2))
    resumed = new_training(settings)
    assert (len(resumed.feed), resumed.steps) == (min(capacity, 837 + 16), 16)
    assert resumed.updates_owed == 2


@pytest.mark.parametrize(("key", "name"), [("model", "model.safetensors"), ("replay", "source")])
def test_a_start_from_another_env_is_refused(source, new_training, tmp_path, key, name):
    with pytest.raises(InputError, match="does not fit this env"):
        new_training({"env": "Pendulum-v1", f"start.{key}": tmp_path / name})
