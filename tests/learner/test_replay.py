from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from footfall.core.records import Transitions
from footfall.core.spaces import Spaces
from footfall.learner.limiter import Limiter
from footfall.learner.replay import Replay
from footfall.learner.returns import n_step_returns


def transitions(episode, reward, terminated, first_id=0):
    """Each row observes its own id, and next observes that plus a half."""
    ids = np.arange(first_id, first_id + len(episode), dtype=np.float32)[:, None]
    return Transitions(
        np.int64(episode), ids, -ids, np.float32(reward), ids + 0.5, np.array(terminated, bool)
    )


def contents(replay):
    """Each stored row by its id: (reward, next observation, discount)."""
    batch = replay.sample(1, 40 * len(replay), torch.Generator().manual_seed(0))
    assert torch.equal(batch.action, -batch.observation)
    columns = (batch.observation, batch.reward, batch.next_observation, batch.discount)
    return {id: rest for id, *rest in zip(*(c.flatten().tolist() for c in columns), strict=True)}


def test_a_hand_worked_case_of_two_interleaved_episodes():
    steps = transitions([7, 3, 7, 3, 7, 7], [1, 10, 2, 20, 4, 8], [0, 0, 0, 1, 0, 0])
    returns = n_step_returns(steps, n=3, gamma=0.5)
    assert returns.reward.tolist() == [3, 20, 6, 20, 8, 8]
    assert returns.discount.tolist() == [0.125, 0, 0.125, 0, 0.25, 0.5]
    assert returns.last.tolist() == [4, 3, 5, 3, 5, 5]


@given(st.integers(0, 2**32), st.integers(1, 6), st.integers(1, 80))
def test_the_replay_holds_the_newest_steps_with_the_returns_of_a_plain_loop(seed, n, capacity):
    rng, gamma = np.random.default_rng(seed), 0.9
    replay = Replay(capacity, Spaces.flat(1, 1), n, gamma, torch.device("cpu"))
    # Both actors number their episodes alike, and some of their chunks never arrive.
    lives = {life: {"sequence": 0, "gaps": 0, "episodes": [0, 1], "next": 2} for life in "ab"}
    log = []
    for _ in range(12):
        life = lives[name := "ab"[rng.integers(2)]]
        rows = []
        for env in [0, 1] * rng.integers(1, 4):
            ending = rng.choice(["none", "terminated", "truncated"], p=[0.8, 0.1, 0.1])
            rows.append((life["episodes"][env], rng.integers(9), ending == "terminated"))
            if ending != "none":
                life["episodes"][env], life["next"] = life["next"], life["next"] + 1
        if rng.random() < 0.2:
            life["gaps"] += 1
        else:
            replay.add(name, life["sequence"], transitions(*zip(*rows, strict=True), len(log)))
            log += [((name, life["gaps"], episode), *rest) for episode, *rest in rows]
        life["sequence"] += 1

    stored = contents(replay)
    assert sorted(stored) == list(range(len(log)))[-capacity:]
    for id, found in stored.items():
        ahead = [i for i in range(int(id), len(log)) if log[i][0] == log[int(id)][0]][:n]
        reward = sum(gamma**k * log[i][1] for k, i in enumerate(ahead))
        discount = 0 if log[ahead[-1]][2] else gamma ** len(ahead)
        assert found == pytest.approx([reward, ahead[-1] + 0.5, discount], rel=1e-5)


@given(
    st.floats(0.001, 1000),
    st.integers(1, 5000),
    st.integers(1, 300),
    st.lists(st.floats(0, 1), min_size=1, max_size=40),
)
def test_the_limiter_keeps_the_ratio_and_never_blocks_both_sides(ratio, warmup, simulators, turns):
    limiter, steps, updates = Limiter(ratio, warmup), 0, 0
    for share in turns:
        room, owed = limiter.room(steps, simulators), limiter.updates(steps)
        assert room > 0 or owed > 0
        limiter.earn(taken := round(share * room), steps)
        limiter.owed -= (made := round((1 - share) * owed))
        steps, updates = steps + taken, updates + made
        earned = ratio * max(0, steps - warmup)
        assert updates <= earned + 1e-6
        assert earned - updates <= max(512, 32 * simulators * ratio) + ratio + 1e-3


@pytest.mark.parametrize(("recency", "share"), [(1, 0.25), (2, 0.5), (4, 0.5**0.5)])
def test_the_newest_quarter_of_a_ring_gets_its_share_of_the_draws(recency, share):
    replay = Replay(400, Spaces.flat(1, 1), 1, 0.9, torch.device("cpu"))
    replay.add("life", 0, transitions([0] * 950, [0] * 950, [False] * 950))
    ids = replay.sample(1, 40_000, torch.Generator().manual_seed(0), recency).observation
    assert (ids.min(), ids.max()) == (550, 949)
    assert (ids >= 850).float().mean().item() == pytest.approx(share, abs=0.01)


def of_tasks(tasks, first_id):
    """Each row observes its own id, then the one-hot of four tasks."""
    steps = transitions(range(len(tasks)), [0] * len(tasks), [1] * len(tasks), first_id)
    observation = np.hstack([steps.observation, np.eye(4, dtype=np.float32)[tasks]])
    return replace(steps, observation=observation, next_observation=observation)


@given(
    st.integers(0, 2**32), st.integers(1, 60), st.integers(1, 11), st.none() | st.integers(1, 70)
)
def test_each_batch_holds_as_many_steps_of_each_task(seed, capacity, size, oldest):
    rng, log = np.random.default_rng(seed), []
    spaces = replace(Spaces.flat(5, 1), tasks=tuple("abcd"))
    replay = Replay(capacity, spaces, 1, 0.9, torch.device("cpu"))
    for sequence in range(8):
        tasks = rng.choice(4, rng.integers(1, 30), p=[0.7, 0.2, 0.08, 0.02]).tolist()
        replay.add("life", sequence, of_tasks(tasks, len(log)))
        log += tasks
    held = dict(list(enumerate(log))[-capacity:][:oldest])
    drawn = replay.sample(4000 // size, size, torch.Generator().manual_seed(0), oldest=oldest)
    assert set(drawn.observation[..., 0].flatten().tolist()) == held.keys()
    counts = drawn.observation[..., 1:].sum(1)[:, sorted(set(held.values()))]
    assert (counts.amax(1) - counts.amin(1)).max() <= 1
    assert counts.sum(0).max() - counts.sum(0).min() <= 1
