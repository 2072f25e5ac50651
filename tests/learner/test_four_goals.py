"""Task-embedding PPO with its defaults, on the actors' stepping loop and the learner's rounds."""

import numpy as np
import pytest
from task_embedding import ENV, measure

from footfall.actors import collector
from footfall.actors.collector import Collector
from footfall.actors.stepping import Stepper, training_seeds
from footfall.core.exploration import Explorer
from footfall.core.records import Broadcast, Chunk, Label, Transitions
from footfall.core.wire import WEIGHTS, Topic, encode_chunk
from footfall.learner.algorithms.cpu import tuned_for_updates

SETTINGS = {"env": ENV, "algo": "te-ppo"}
ENVS = 8


@pytest.fixture(autouse=True)
def one_thread():
    with tuned_for_updates(1):
        yield


def test_it_reaches_each_goal_recovers_the_task_and_heads_between_goals(new_training):
    training = new_training(SETTINGS | {"learner.device": "cpu"})
    env, explorer = training.config.env, Explorer(training.algorithm.policy, ENVS, 0, 0, "life")
    stepper = Stepper(env, training.spaces, ENVS)
    seeds = training_seeds(env, np.random.default_rng(0))
    for sequence in range(81):  # of 256 steps, so episodes span chunks and rounds
        steps = Transitions.join(
            [stepper.step(explorer.decide, seeds, explorer.begin_episode)[0] for _ in range(32)]
        )
        log_prob = explorer.log_probs(steps.observation, steps.action, steps.episode)
        label = Label(training.run, "life", sequence, 0, 0, 0)
        training.take_in([encode_chunk(Chunk(label, steps, log_prob))])
        training.update(600)

    figures = measure(training.model("last").exact_policy(), episodes=3)
    assert list(figures.success.values()) == [1, 1, 1, 1]
    assert figures.recovered > 0.9
    assert len(figures.between) == 4
    headings = [course.heading for course in figures.between.values()]
    assert max(headings) < 45  # where the two goals lie
    assert np.mean(headings) < 30
    assert min(course.distance for course in figures.between.values()) > 0.25


def test_the_learner_finds_the_latents_that_a_real_actor_drew(
    new_training, memory_hub, monkeypatch
):
    monkeypatch.setattr(collector, "SHIFT_SECONDS", 0.05)
    one_update = {"round_steps": 256, "epochs": 1, "normalise_observations": False}
    training = new_training(SETTINGS | {"algorithm": one_update, "env.time_limit": 5})
    training.algorithm.actor.out.weight.detach().mul_(10)  # so that the latent matters
    memory_hub.post(WEIGHTS, training.model().encode())
    orders = Broadcast(training.run, "training", 0, 1, 4, 0, False, 0, 256, {}, {}, (), "")
    Topic(memory_hub, Broadcast).post(orders)
    actor = Collector(memory_hub, training.config.stage_envs, 0, 0)
    while training.steps < 256:
        actor.work(leaving=False, retiring=False)
        training.take_in(memory_hub.take(0))
    training.update(600)
    assert training.updates == 1
    assert training.losses()["kl"] < 1e-5  # each ratio was 1
