"""PPO's rounds, from advantages to a learner and actors that meet in a hub."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch

from footfall.actors import collector, outbox
from footfall.actors.collector import Collector
from footfall.core.errors import InputError
from footfall.core.records import Chunk, Transitions
from footfall.core.wire import decode_chunk, encode_chunk
from footfall.learner.algorithms.cpu import tuned_for_updates
from footfall.learner.loop import Learner
from footfall.learner.requests import Requests
from footfall.learner.returns import advantages

from .test_loop import until

SMALL = {"batch_size": 16, "actor": {"hidden": [8]}, "critic": {"hidden": [8]}}
PPO = {"algo": "ppo", "algorithm": SMALL | {"round_steps": 64, "epochs": 2}, "actors.envs": 2}
CLOCK = PPO | {"env": "toy_envs:Clock-v0"}
LAMP = PPO | {"env": "choice_envs:Lamp-v0"}


@pytest.fixture(autouse=True)
def one_thread():
    with tuned_for_updates(1):
        yield


@pytest.fixture
def played(stream):
    """Chunks of 8 random steps, with log-probabilities."""

    def chunks(training, life="life"):
        for message in stream(training, life, rounds=8, width=1):
            chunk = decode_chunk(message, training.spaces)
            yield encode_chunk(replace(chunk, log_prob=np.full(8, -1, np.float32)))

    return chunks


def test_advantages_of_three_interleaved_episodes_worked_by_hand():
    """With γ = λ = ½. Episode 7 terminates, 8 is cut off, and 9 has one step."""
    episode, terminated = np.array([7, 8, 7, 9, 8]), np.array([0, 0, 1, 0, 0], bool)
    reward, values, next_values = np.float32([[1, 2, 3, 4, 5], [2, 4, 6, 8, 2], [6, 2, 99, 4, 10]])
    nothing = np.zeros((5, 1), np.float32)
    steps = Transitions(episode, nothing, nothing, reward, nothing, terminated)
    # δ = 1 + 3 − 2, 2 + 1 − 4, 3 − 6, 4 + 2 − 8, 5 + 5 − 2
    expected = [2 - 3 / 4, -1 + 8 / 4, -3, -2, 8]
    assert advantages(steps, values, next_values, 0.5, 0.5).tolist() == expected


def test_no_advantage_spans_two_actors_or_a_missing_chunk(new_training, played, monkeypatch):
    settings = {"discount": 0.5, "gae_lambda": 1, "reward_scale": 1, "round_steps": 32, "epochs": 1}
    training = new_training(CLOCK | {"algorithm": SMALL | settings, "env.time_limit": 100})
    for parameter in training.algorithm.critic.out.parameters():
        parameter.detach().zero_()
    chunks = [decode_chunk(each, training.spaces) for each in islice(played(training), 4)]
    chunks[2] = replace(chunks[2], label=replace(chunks[2].label, life="other", oldest_kept=2))
    chunks[3] = replace(chunks[3], label=replace(chunks[3].label, oldest_kept=3))
    training.take_in(map(encode_chunk, chunks))
    seen = []
    monkeypatch.setattr(training.algorithm, "update", lambda batch, **_: seen.append(batch))
    training.update(600)
    targets = torch.cat([batch.value_target for batch in seen]).tolist()
    returns = [2 - 2 * 0.5**ahead for length in (16, 8, 8) for ahead in range(1, length + 1)]
    assert sorted(targets) == pytest.approx(sorted(returns), abs=1e-6)


def test_the_allowance_is_what_the_round_lacks_and_late_steps_open_the_next(new_training, played):
    training = new_training(CLOCK)
    chunks = played(training)
    training.take_in(islice(chunks, 7))
    assert (training.room(2), training.updates_owed) == (8, 0)
    training.take_in(islice(chunks, 1))
    training.update(600, most=3)
    training.take_in(islice(chunks, 2))
    assert (training.room(2), training.updates_owed) == (0, 5)
    training.update(600)
    assert (training.room(2), training.updates) == (48, 8)


@pytest.mark.parametrize("seed", range(3))
def test_one_side_can_always_go_on_whatever_arrives_and_however_it_is_scaled(
    new_training, played, seed
):
    training, rng = new_training(CLOCK), np.random.default_rng(seed)
    chunks = played(training)
    for _ in range(60):
        training.take_in(islice(chunks, rng.integers(4)))
        training.update(600, most=rng.integers(1, 6))
        room = training.room(simulators=rng.choice([1, 5, 9]))
        assert (room > 0) != (training.updates_owed > 0)
    assert training.updates > 50


@pytest.mark.parametrize(("steps", "updates"), [(8, 2), (72, 8), (96, 12)])
def test_the_last_steps_of_a_run_are_learned_from_unless_they_are_a_scrap(
    new_training, played, steps, updates
):
    training = new_training(CLOCK | {"steps": steps})
    for message in islice(played(training), steps // 8):
        training.take_in([message])
        training.update(600)
    assert (training.updates, training.room(1)) == (updates, 0)


def test_a_new_stage_learns_nothing_from_the_last_ones_steps(new_training, played):
    training = new_training(CLOCK | {"curriculum": [{"steps": 72}, {}]})
    training.take_in(islice(played(training), 9))
    training.update(600, most=1)
    training.advance()
    training.take_in(islice(played(training, "next"), 3))
    assert (training.room(1), training.updates_owed) == (40, 0)


def test_rounds_are_whole_again_after_a_backward_stage_has_spent_its_budget(new_training, played):
    env = {"id": "Walker2d-v5", "tracking": {"reference": "walk", "steps": 40}}
    training = new_training(PPO | {"env": env, "backward": {"stage_steps": 72}})
    training.take_in(islice(played(training), 9))
    training.update(60)
    training.advance()
    later = played(training, "later")
    training.take_in(islice(later, 7))
    assert (training.updates_owed, training.room(1)) == (0, 8)


def test_a_warm_started_actor_waits_ten_rounds_by_default(new_training, played, tmp_path):
    new_training(CLOCK, "first").model().write(given := tmp_path / "given.safetensors")
    training = new_training(CLOCK | {"start.model": given})
    chunks, bias = played(training), training.algorithm.actor.out.bias
    before, moved = bias.clone(), []
    for _ in range(11):
        training.take_in(islice(chunks, 8))
        training.update(600)
        moved.append(not bias.equal(before))
    assert moved == [False] * 10 + [True]


def test_a_chunk_without_log_probabilities_is_refused(new_training, stream):
    training = new_training(CLOCK)
    training.take_in([next(stream(training))])
    assert (training.steps, training.intake.malformed) == (0, 1)


@contextmanager
def acting(hub, training):
    """An actor, which is gone without a word when the block ends."""
    actor, killed = Collector(hub, training.config.stage_envs, 0, 0), threading.Event()

    def work():
        while not killed.is_set():
            actor.work(leaving=False, retiring=False)

    with ThreadPoolExecutor(1) as thread:
        life = thread.submit(work)
        try:
            yield
        finally:
            killed.set()
    life.result()


@pytest.fixture
def hasty_actors(monkeypatch):
    monkeypatch.setattr(collector, "SHIFT_SECONDS", 0.05)
    monkeypatch.setattr(outbox, "RESEND_SECONDS", 0.05)


def train_with_an_actor(training, hub):
    pushed, push = [], hub.push
    hub.push = lambda chunk: (pushed.append(chunk), push(chunk))
    with acting(hub, training):
        assert Learner(training, hub, Requests(1), "").train() == "steps"
    return pushed


@pytest.mark.usefixtures("hasty_actors")
def test_rounds_go_on_through_lost_chunks_a_killed_actor_and_changes_of_scale(
    new_training, memory_hub
):
    training, requests, rng = new_training(CLOCK), Requests(2), np.random.default_rng(0)
    push = memory_hub.push
    memory_hub.push = lambda chunk: rng.random() > 0.3 and push(chunk)

    def two_more_rounds():
        updates = training.updates
        until(lambda: training.updates >= updates + 16 or run.done())

    with ThreadPoolExecutor(1) as thread, acting(memory_hub, training):
        run = thread.submit(Learner(training, memory_hub, requests, "").train)
        try:
            with acting(memory_hub, training):
                two_more_rounds()
            two_more_rounds()  # the learner still counts on two actors
            for requests.actors in (3, 1):
                two_more_rounds()
        finally:
            requests.stop = True
    assert run.result() == "stop"


@pytest.mark.usefixtures("hasty_actors")
def test_each_round_of_images_comes_as_bytes_from_the_last_rounds_policy_and_is_not_kept(
    new_training, memory_hub, tmp_path
):
    training = new_training(LAMP | {"steps": 192})
    pushed = train_with_an_actor(training, memory_hub)
    chunks = {c.label.sequence: c for c in (decode_chunk(m, training.spaces) for m in pushed)}
    versions = [c.label.policy_version for c in chunks.values() for _ in c.log_prob]
    assert versions[8:64] + versions[72:128] + versions[136:192] == [0] * 56 + [8] * 56 + [16] * 56
    pixels = 24 * 24 * 3
    assert len(pushed[0]) < 1000 + len(chunks[0].log_prob) * (2 * pixels + 40)
    assert training.algorithm.policy.statistics.mean.shape == (1,)
    assert not (tmp_path / "run/replay").exists()

    resumed = new_training(LAMP | {"steps": 320})
    assert (resumed.steps, resumed.updates) == (training.steps, 24)
    torch.testing.assert_close(resumed.algorithm.state_dict(), training.algorithm.state_dict())
    memory_hub.notices.clear()
    train_with_an_actor(resumed, memory_hub)
    assert resumed.updates == 40


@pytest.mark.usefixtures("hasty_actors")
def test_sac_learns_from_images_in_a_small_replay_and_resumes(new_training, memory_hub):
    settings = {
        "env": {"id": "choice_envs:Lamp-v0", "kwargs": {"continuous": True}},
        "algorithm": SMALL,
        "learner": {"warmup_steps": 32, "head_start": 2},
        "steps": 80,
    }
    training = new_training(settings)
    first = decode_chunk(train_with_an_actor(training, memory_hub)[0], training.spaces)
    resumed = new_training(settings)
    assert (resumed.updates, len(resumed.feed)) == (training.updates, training.steps)
    drawn = resumed.feed.replay.sample(1, 2000, torch.Generator().manual_seed(0)).observation[0]
    row = np.concatenate(training.spaces.unpack(first.transitions.observation), axis=1)[0]
    assert (drawn.cpu().numpy() == row).all(1).any()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"env": "CartPole-v1"}, "SAC needs continuous actions.*--algo ppo"),
        ({"env": "CartPole-v1", "algo": "td3"}, "TD3 needs continuous actions"),
        (
            {
                "env": {"id": "choice_envs:Lamp-v0", "kwargs": {"continuous": True, "side": 400}},
                "learner": {"replay_capacity": 10**6, "device": "cpu"},
            },
            "a replay of 1,000,000 transitions.*--algo ppo",
        ),
        (LAMP | {"env.kwargs.side": 400, "algorithm.round_steps": 10**7}, "lower algorithm.round_"),
        (LAMP | {"algorithm.actor.towers": [{}]}, "towers cannot slice"),
        (CLOCK | {"algorithm.heads": 2}, "PPO has no ensemble"),
        (CLOCK | {"algorithm.exploration.noise": 0.1}, "its own distribution"),
        (CLOCK | {"start.replay": "elsewhere"}, "no start.replay"),
    ],
)
def test_what_does_not_fit_is_refused_with_a_way_out(new_training, settings, words):
    with pytest.raises(InputError, match=words):
        new_training(settings)


def test_a_choice_that_the_env_lacks_makes_a_chunk_malformed(new_training, played):
    training = new_training(PPO | {"env": "CartPole-v1"})
    chunk = decode_chunk(next(played(training)), training.spaces)
    steps = replace(chunk.transitions, action=chunk.transitions.action + 2)
    training.take_in([encode_chunk(Chunk(chunk.label, steps, chunk.log_prob))])
    assert (training.steps, training.intake.malformed) == (0, 1)
