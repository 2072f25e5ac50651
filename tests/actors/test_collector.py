from dataclasses import replace

import numpy as np
import pytest
from family_marks import case

from footfall.actors import collector, outbox
from footfall.actors.collector import Collector
from footfall.core.env_config import EnvConfig
from footfall.core.model_file import Model
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig
from footfall.core.records import Broadcast, Transitions
from footfall.core.wire import WEIGHTS, Topic, decode_chunk
from footfall.sims.task import describe

ORDERS = Broadcast("run", "training", 0, 1, 4, 0, True, 0, 200, {}, {}, (), "")


@pytest.fixture
def actor(memory_hub, monkeypatch):
    """Makes an actor, as a function from orders to what one shift under them sends."""
    monkeypatch.setattr(collector, "SHIFT_SECONDS", 0.05)

    def new(*envs):
        spaces = describe(envs).spaces
        policy = Policy(spaces, AlgorithmConfig().fitted(spaces))
        memory_hub.post(WEIGHTS, Model.of(policy, envs[0]).encode())
        worker = Collector(memory_hub, envs, seed=0, index=0)

        def work(orders):
            Topic(memory_hub, Broadcast).post(orders)
            while (shift := worker.work(leaving=False, retiring=False)).steps:
                pass
            work.drained = shift.drained
            return [decode_chunk(chunk, spaces) for chunk in memory_hub.take(0)]

        return work

    return new


def joined(chunks):
    return Transitions.join(chunk.transitions for chunk in chunks)


@pytest.fixture(autouse=True)
def no_resending(monkeypatch):
    monkeypatch.setattr(outbox, "RESEND_SECONDS", 1e9)


def test_every_env_of_every_life_differs_under_one_seed_and_index(actor):
    steps = [joined(actor(EnvConfig("toy_envs:Clock-v0"))(ORDERS)) for _ in range(3)]
    marks = np.concatenate([each.observation[each.observation[:, 1] == 0, 0] for each in steps])
    assert len(set(marks)) == len(marks) >= 60
    assert len({each.action[:20].tobytes() for each in steps}) == 3


def test_warm_up_actions_fill_the_envs_bounds(actor):
    steps = joined(actor(EnvConfig("toy_envs:Aim-v0"))(replace(ORDERS, allowance=2000)))
    taken = steps.next_observation[:, 1:3]
    np.testing.assert_allclose([taken.min(0), taken.max(0)], [[2, -100], [10, -50]], atol=1)
    np.testing.assert_allclose(taken, [6, -75] + steps.action * [4, 25], rtol=1e-6)


def test_it_pauses_at_its_allowance_and_goes_on_once_the_learner_has_received(actor):
    work = actor(EnvConfig("toy_envs:Clock-v0"))
    first = work(ORDERS)
    assert 200 <= len(joined(first)) < 204
    assert work(ORDERS) == []
    second = work(replace(ORDERS, received={first[0].label.life: len(first)}))
    assert second[0].label.sequence == len(first)


def test_chunks_are_kept_and_sent_again_until_they_are_on_disk(actor, monkeypatch):
    work = actor(EnvConfig("toy_envs:Clock-v0"))
    sent = work(ORDERS)
    everything = {sent[0].label.life: len(sent)}
    draining = replace(ORDERS, phase="draining")
    monkeypatch.setattr(outbox, "RESEND_SECONDS", 0)
    assert work(replace(draining, received=everything)) == []
    assert not work.drained

    again = work(draining)[: len(sent)]  # as from a learner that restarted without them
    np.testing.assert_array_equal(joined(again).observation, joined(sent).observation)

    assert work(replace(draining, received=everything, stored=everything)) == []
    assert work.drained


def test_among_many_actors_it_reads_its_orders_seldom(actor):
    work = actor(EnvConfig("toy_envs:Clock-v0"))
    crowded = replace(ORDERS, actors=10_000)  # each reads once in 20 s
    assert work(crowded)
    assert work(replace(crowded, allowance=400)) == []


def test_a_new_stage_changes_the_env_and_labels_its_chunks(actor):
    work = actor(*(EnvConfig("toy_envs:Clock-v0", {"reward": reward}) for reward in (1, 7)))
    chunks = work(ORDERS) + work(replace(ORDERS, stage=1, allowance=400))
    seen = {(chunk.label.stage, reward) for chunk in chunks for reward in chunk.transitions.reward}
    assert seen == {(0, 1), (1, 7)}


def episodes_of_each_task(chunks):
    steps = joined(chunks)
    return steps.observation[np.unique(steps.episode, return_index=True)[1], 2:].sum(0)


def test_a_round_robin_gives_each_task_as_many_episodes(actor):
    work = actor(EnvConfig("footfall/FourGoals-v0", time_limit=2))
    assert np.ptp(episodes_of_each_task(work(replace(ORDERS, envs=3)))) <= 1


def test_tasks_are_drawn_by_the_latest_weights(actor):
    work = actor(EnvConfig("footfall/FourGoals-v0", time_limit=1, task_sampling="learning"))
    first = work(replace(ORDERS, task_weights={"north": 0.2}))
    weights, received = {"east": 0.2, "west": 0.2}, {first[0].label.life: len(first)}
    counts = episodes_of_each_task(
        work(replace(ORDERS, allowance=1200, received=received, task_weights=weights))
    )
    np.testing.assert_allclose(counts, [100, 500, 100, 500], atol=100)  # six standard deviations


@pytest.mark.parametrize("env_id", [case("Meta-World/MT10")])
def test_the_experts_act_when_ordered_to_and_finish_their_tasks(actor, env_id):
    orders = replace(ORDERS, envs=2, allowance=800, expert_noise=0.1)
    steps = joined(actor(EnvConfig(env_id, time_limit=100))(orders))
    tasks = steps.observation[:, 39:].argmax(1)
    assert len(set(tasks)) >= 8
    # Meta-World's reward nears its most, 10, at a goal. Random actions bring two tasks over 8.
    assert len(set(tasks[steps.reward > 8])) >= 5
