"""The backward curriculum on Ray: a change of stage on live workers, and a whole run."""

import time
from collections import defaultdict
from dataclasses import replace

import gymnasium as gym
import numpy as np

from footfall.core.model_file import Model, Origin
from footfall.core.policy import Policy
from footfall.core.records import Backward, Broadcast
from footfall.core.rollout_file import encode_rollout
from footfall.core.rollouts import Trajectory
from footfall.core.scores import Start
from footfall.core.wire import WEIGHTS, Topic, decode_chunk, fingerprint
from footfall.evaluator.zoo import Zoo
from footfall.services import roles
from footfall.services.hubs.ray_hub import RayHub
from footfall.services.lifetime import in_background
from footfall.services.ray_start import ray_session
from footfall.services.settings.sources import Sources
from footfall.sims import mujoco_warnings
from footfall.sims.states import save
from footfall.sims.task import describe

STEPS, ACTORS = 40, 2


def still(config):
    """A model whose offsets from the reference's actions are 0."""
    model = Model.of(Policy(describe([config.env]).spaces, config.algorithm), config.env, Origin())
    model.weights["actor.out.weight"][:] = model.weights["actor.out.bias"][:] = 0
    return model


def recorded(file):
    """Saves an episode of Gymnasium's own env, and gives its observations."""
    mujoco_warnings.listen()  # or MuJoCo leaves a log in the working directory
    env = gym.make("HalfCheetah-v5")
    actions = np.random.default_rng(0).uniform(-1, 1, (STEPS, 6)).astype(np.float32)
    rows = [(env.reset(seed=3)[0], save(env))]
    rows += [(env.step(action)[0], save(env)) for action in actions]
    seen, states = np.float32([row[0] for row in rows]), np.array([row[1] for row in rows])
    rewards, never = np.zeros((2, STEPS)), np.zeros(STEPS, bool)
    episode = Trajectory(3, seen, actions, *rewards, never, states=states)
    model = still(Sources(None, ({"env": "HalfCheetah-v5"},)).config())
    file.write_bytes(encode_rollout(model, {3: episode}))
    return seen


def two_episodes_of_each_actor(hub, orders, spaces):
    """The first two of this stage, as their steps' next observations and rewards."""
    episodes, received = defaultdict(lambda: defaultdict(list)), dict(orders.received)
    deadline = time.monotonic() + 180
    while len(episodes) < ACTORS or min(map(len, episodes.values())) < 3:
        assert time.monotonic() < deadline
        Topic(hub, Broadcast).post(orders := replace(orders, received=received, stored=received))
        for chunk in (decode_chunk(each, spaces) for each in hub.take(0.2)):
            label, steps = chunk.label, chunk.transitions
            if label.sequence == received.get(label.life, 0):
                received[label.life] = label.sequence + 1
                for row in range(len(steps)) if label.stage == orders.stage else ():
                    episodes[label.life][steps.episode[row]].append(steps[row])
    return orders, {life: [*each.values()][:2] for life, each in episodes.items()}


def test_every_live_worker_plays_the_last_16_steps_after_the_change(tmp_path):
    seen = recorded(file := tmp_path / "run.safetensors")
    settings = {
        "env": {"id": "HalfCheetah-v5", "tracking": {"reference": file, "action_offset": 0.4}},
        "algorithm": {"name": "ddpg", "exploration": {"noise": 0}},
    }
    config = Sources(None, (settings,)).config()
    model, task = still(config), describe(config.stage_envs)
    orders = Broadcast("run", "training", 0, ACTORS, 1, 0, False, 0, 50, {}, {}, (), "")
    orders, lives = replace(orders, task=fingerprint(task)), []
    with ray_session(config.ray):
        setup, hub = roles.worker_setup(config, 0), RayHub()
        with in_background(roles.fleet(config, setup, hub).run):
            for length in 3, 16:
                start = Start(length - 1, STEPS - length, 0)
                backward = Backward(start, 0, (), spent=False)
                orders = replace(orders, stage=start.stage, backward=backward)
                with in_background(lambda stop: keep_posting(hub, model, stop)):
                    orders, played = two_episodes_of_each_actor(hub, orders, task.spaces)
                lives.append(set(played))
                for steps in (episode for each in played.values() for episode in each):
                    assert [step.reward for step in steps] == [1] * length
                    assert not any(step.terminated for step in steps)
                    own = np.stack([step.next_observation[:17] for step in steps])
                    assert np.array_equal(own, seen[-length:])
    assert lives[0] == lives[1]


def keep_posting(hub, model, stop):
    while not stop.wait(0.5):
        hub.post(WEIGHTS, model.encode())


def test_the_preset_goes_back_stage_by_stage_with_a_passing_model_for_each(user):
    settings = ["env.tracking.reset_step=294", "backward.stride=2", "backward.skip=false"]
    settings += ["learner.warmup_steps=200", "learner.checkpoint_seconds=0.5"]
    options = [part for setting in settings for part in ("--set", setting)]
    result = user.json("train", "backward", "--run-dir", "run", "--minutes", 3, *options)
    assert (result["stopped_by"], result["unpassed"]) == ("curriculum", None)
    passed = [entry for entry in Zoo(user.folder / "run").entries() if entry.solved]
    assert sorted({entry.start.reset_step for entry in passed}) == [294, 296, 298]
    for entry in passed:
        assert entry.length == 300 - entry.start.reset_step
        assert entry.env_reward >= 0.95 * entry.length
