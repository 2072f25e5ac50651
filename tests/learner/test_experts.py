"""A run that starts from scripted experts. Here the test plays the experts."""

from itertools import count, islice

import numpy as np
import pytest

from footfall.actors.stepping import Stepper
from footfall.core.errors import InputError
from footfall.core.records import Chunk, Label, Transitions
from footfall.core.wire import encode_chunk

SETTINGS = {
    "env": {"id": "footfall/FourGoals-v0", "time_limit": 10},
    "start": {"experts": True, "warmup_updates": 150},
    "algorithm": {"batch_size": 32, "actor": {"hidden": [32]}, "critic": {"hidden": [16]}},
    "algorithm.imitation_rate": 0.01,
    "learner": {"warmup_steps": 200, "updates_per_step": 0.5},
}
ADVICE = np.float32([[0.5, 0], [0, 0.5], [-0.5, 0], [0, -0.5]])  # for each task


def play(training):
    """The experts' steps while they are asked for, and then the opposite actions."""
    stepper, seeds = Stepper(training.config.env, training.spaces, 1), count()
    for sequence in count():
        advice = -ADVICE if training.expert_noise is None else ADVICE
        parts = [stepper.step(lambda o, a=advice: o[:, 2:] @ a, seeds)[0] for _ in range(20)]
        yield encode_chunk(
            Chunk(Label("a-run", "life", sequence, 0, 0, 0), Transitions.join(parts))
        )


def test_the_actor_imitates_the_experts_steps_alone_and_says_so(new_training):
    training = new_training(SETTINGS)
    assert (training.expert_noise, training.acts_at_random) == (0.3, False)
    training.take_in(islice(play(training), 25))
    training.update(600, most=40)
    training.save()
    resumed = new_training(SETTINGS)
    assert resumed.expert_noise is None
    resumed.update(600)
    model = resumed.model("last")
    at_the_start = np.hstack([np.zeros((4, 2)), np.eye(4)]).astype(np.float32)
    np.testing.assert_allclose(model.policy().decide(at_the_start), ADVICE, atol=0.1)
    assert model.header.origin.note == "scripted experts"


@pytest.mark.parametrize("kind", ["model", "teacher", "replay"])
def test_a_run_that_starts_from_one_with_experts_says_so_too(new_training, tmp_path, kind):
    first, file = new_training(SETTINGS, "first"), tmp_path / "taught"
    first.take_in(islice(play(first), 1))
    first.save()
    first.model("last").write(file)
    source = tmp_path / "first" if kind == "replay" else file
    settings = SETTINGS | {"start": {kind: str(source), "warmup_updates": 0}}
    new_training(settings, run="second")
    file.unlink()  # a resumed run does not need it
    resumed = new_training(settings, run="second")
    assert resumed.model().header.origin.note == f"{kind} {source.name}; scripted experts"


@pytest.mark.parametrize(("capacity", "steps"), [(5000, 150 + 25), (600, 0)])
def test_imitation_goes_on_beside_reward_until_the_replay_is_full(new_training, capacity, steps):
    training = new_training(SETTINGS | {"learner.replay_capacity": capacity})
    training.take_in(islice(play(training), 30))
    training.update(600)
    assert training.updates == 200
    assert training.algorithm.state_dict()["imitation_optimiser.step.0"] == steps


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"algorithm.name": "ppo"}, "no start.experts"),
        ({"start.replay": "old"}, "choose one"),
        ({"learner.replay_capacity": 200}, "must exceed their 200"),
    ],
)
def test_settings_that_leave_the_experts_no_part_are_refused(new_training, settings, words):
    with pytest.raises(InputError, match=words):
        new_training(SETTINGS | settings)
