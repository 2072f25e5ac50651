import json
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch

from footfall.core.model_file import Model
from footfall.core.records import Chunk
from footfall.core.wire import decode_chunk, encode_chunk
from footfall.learner.algorithms.batch import Batch

AIM = {"env": "toy_envs:Aim-v0", "learner.warmup_steps": 100, "algorithm.batch_size": 32}


def train(training, chunks, count):
    training.take_in(islice(chunks, count))
    training.update(seconds=600)


def drawn(training, size=4000):
    batch = training.feed.replay.sample(1, size, torch.Generator(training.device).manual_seed(0))
    return Batch(*(field[0] for field in vars(batch).values()))


def assert_equal_tensors(first, second):
    assert first.keys() == second.keys()
    for name in first:
        assert torch.equal(first[name], second[name]), name


@pytest.mark.parametrize("n_step", [1, 3])
@pytest.mark.parametrize(("terminate_at", "value"), [(None, 5), (1, 1)])
def test_a_time_limit_is_not_learned_as_death(new_training, stream, n_step, terminate_at, value):
    """With a reward of 1 a step, Q is 1 / (1 − γ). Ending at the limit of 4 would give under 3."""
    env = {"id": "toy_envs:Clock-v0", "time_limit": 4}
    training = new_training(
        {
            "env": env | {"kwargs": {"blind": True, "terminate_at": terminate_at}},
            "algorithm": {"name": "ddpg", "discount": 0.8, "n_step": n_step, "reward_scale": 1},
            "algorithm.batch_size": 32,
            "algorithm.tau": 0.2,
            "learner": {"warmup_steps": 200, "updates_per_step": 4},
        }
    )
    train(training, stream(training), 16)
    assert training.algorithm.losses()["q"] == pytest.approx(value, rel=0.05)


def test_updates_follow_the_ratio(new_training, stream):
    training = new_training(AIM | {"learner.updates_per_step": 0.25})
    train(training, stream(training), 10)
    assert training.steps == 10 * 21 - 3  # simulators are built one a round
    assert training.updates == (207 - 100) // 4


def test_statistics_are_those_of_the_observations_and_travel_in_the_model(new_training, stream):
    training = new_training(AIM)
    chunks = list(islice(stream(training), 30))
    training.take_in(chunks)
    seen = np.concatenate(
        [decode_chunk(c, training.spaces).transitions.observation for c in chunks]
    )
    policy = Model.decode(training.model().encode()).policy()
    normalised = policy.normalise(torch.from_numpy(seen)).numpy()
    np.testing.assert_allclose(normalised, (seen - seen.mean(0)) / seen.std(0), atol=0.02)


def test_a_chunk_that_comes_twice_or_early_is_stored_once(new_training, stream):
    training = new_training(AIM)
    chunks = list(islice(stream(training, width=1), 4))
    training.take_in([chunks[i] for i in (0, 0, 2, 1, 0, 2, 3, 3)])
    assert (training.steps, len(training.feed)) == (28, 28)
    assert training.intake.duplicates == 3


def test_watermarks_count_only_what_has_been_synced(new_training, stream):
    training = new_training(AIM)
    training.take_in(islice(stream(training), 3))
    assert training.intake.watermarks() == ({"life": 3}, {"life": 0})
    training.intake.sync()
    assert training.intake.watermarks() == ({"life": 3}, {"life": 3})


@pytest.mark.parametrize("change", [{"stage": 1}, {"run": "another"}])
def test_a_chunk_of_another_stage_or_run_is_acknowledged_and_dropped(new_training, stream, change):
    training = new_training(AIM)
    chunk = decode_chunk(next(stream(training)), training.spaces)
    training.take_in([encode_chunk(Chunk(replace(chunk.label, **change), chunk.transitions))])
    assert (training.steps, training.intake.received) == (0, {"life": 1})


@pytest.mark.parametrize("algorithm", ["sac", "td3", "ddpg"])
def test_a_resumed_run_has_everything_back(new_training, stream, algorithm):
    settings = AIM | {"algo": algorithm}
    first = new_training(settings)
    chunks = stream(first)
    train(first, chunks, 20)
    first.save()
    first.take_in(islice(chunks, 3))  # in the journal, but in no checkpoint

    second = new_training(settings)
    assert (second.steps, second.updates) == (first.steps, first.updates)
    assert second.feed.limiter == first.feed.limiter
    assert second.intake.received == {"life": 23}
    assert_equal_tensors(vars(drawn(first)), vars(drawn(second)))
    for training in (first, second):
        training.algorithm.update(drawn(first, 32))
    assert_equal_tensors(first.algorithm.state_dict(), second.algorithm.state_dict())


@pytest.mark.parametrize("capacity", [150, 400, 5000])
def test_a_replay_resumes_into_another_capacity(new_training, stream, capacity):
    settings = AIM | {"env": "toy_envs:Clock-v0", "algorithm.n_step": 1}
    first = new_training(settings)
    chunks = list(islice(stream(first, width=1), 60))
    first.take_in(chunks[:50])
    first.save()
    second = new_training(settings | {"learner.replay_capacity": capacity})
    second.take_in(chunks[50:])
    rows = np.concatenate([decode_chunk(c, first.spaces).transitions.observation for c in chunks])
    held = set(map(tuple, drawn(second, 20_000).observation.tolist()))
    assert held == set(map(tuple, rows[-capacity:].tolist()))


def test_the_disk_holds_the_replay_and_little_more(new_training, stream, tmp_path):
    settings = AIM | {"learner.replay_capacity": 400, "learner.keep_checkpoints": 2}
    training = new_training(settings)
    chunks = stream(training)
    one = len(next(stream(training, life="sample")))
    for _ in range(10):
        training.take_in(islice(chunks, 20))
        training.save()
    on_disk = sum(file.stat().st_size for file in (tmp_path / "run/replay").iterdir())
    assert on_disk < 1.5 * one * 400 / 21
    assert training.checkpoints.ids() == ["000009", "000010"]
    assert len(new_training(settings).feed) == 400


def test_a_new_stage_keeps_the_weights_and_starts_an_empty_replay(new_training, stream):
    settings = AIM | {"curriculum": [{"steps": 200}, {"env": {"time_limit": 5}}]}
    training = new_training(settings)
    train(training, stream(training), 10)
    before = {name: value.clone() for name, value in training.algorithm.state_dict().items()}
    training.save(must_be_scored=True)
    training.advance()

    resumed = new_training(settings)
    assert (resumed.curriculum.stage, resumed.steps, len(resumed.feed)) == (1, 207, 0)
    assert resumed.unscored == ("000001",)
    assert_equal_tensors(before, resumed.algorithm.state_dict())


def test_a_stage_may_keep_the_replay_through_a_resume(new_training, stream):
    settings = AIM | {"curriculum": [{"steps": 200}, {"keep_replay": True}]}
    training = new_training(settings)
    train(training, stream(training), 10)
    training.advance()
    resumed = new_training(settings)
    assert (resumed.curriculum.stage, len(training.feed), len(resumed.feed)) == (1, 207, 207)


def test_a_checkpoint_is_a_model_file_with_a_json_header(new_training, tmp_path):
    new_training(AIM)
    data = (tmp_path / "run/checkpoints/000000.safetensors").read_bytes()
    metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]
    header = json.loads(metadata["footfall"])
    assert (header["format"], header["env"]["id"]) == (1, "toy_envs:Aim-v0")
    assert [f["path"] for f in header["spaces"]["fields"]] == [["z_goal"], ["a_last"], ["m_side"]]


def test_the_actor_waits_out_the_critics_head_start(new_training, stream):
    training = new_training(AIM | {"learner.head_start": 40, "learner.updates_per_step": 1})
    training.take_in(islice(stream(training), 10))
    networks = {"actor": training.algorithm.actor, "critic": training.algorithm.critic}
    first = {name: network.out.weight.detach().clone() for name, network in networks.items()}

    def moved():
        return [name for name in first if not torch.equal(first[name], networks[name].out.weight)]

    training.update(seconds=600, most=40)
    assert (moved(), training.acts_at_random) == (["critic"], True)
    training.update(seconds=600, most=2)
    assert (moved(), training.acts_at_random) == (["actor", "critic"], False)


@pytest.mark.parametrize(
    ("settings", "critics"),
    [
        ({"env": "Walker2d-v5"}, 1),
        ({"env": "Ant-v5"}, 2),
        ({"env": "Walker2d-v5", "learner.updates_per_step": 1}, 2),
        ({"env": "Walker2d-v5", "algo": "td3"}, 2),
    ],
)
def test_only_a_small_fast_task_does_without_a_twin_critic(new_training, settings, critics):
    assert new_training(settings).algorithm.critic.twins == critics
