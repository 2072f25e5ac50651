"""The evaluator in a backward curriculum, with a model that replays the reference under noise."""

import threading
from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest

import footfall
from footfall.actors.player import Jobs
from footfall.actors.worker import Worker, WorkerSetup
from footfall.core.config import Goal, WorkerConfig
from footfall.core.model_file import Model, Origin
from footfall.core.policy import Policy
from footfall.core.records import Backward, Broadcast
from footfall.core.scores import Start
from footfall.core.wire import Topic
from footfall.evaluator.loop import Evaluator
from footfall.evaluator.zoo import Zoo
from footfall.services.settings.sources import Sources
from footfall.sims.task import describe

CONFIG = Sources("backward", ({"evaluation": {"episodes": 5, "cpu_share": 1}},)).config()


class UntilIdle(threading.Event):
    def wait(self, timeout=None):
        self.set()


class OneWorker:
    """The worker class, without a process of its own."""

    size, restarts, busy_seconds = 1, 0, 0.0

    def __init__(self):
        self.worker, self.players = Worker(WorkerSetup(WorkerConfig(), 0)), set()

    def sources(self, env):
        return {}

    def run(self, model, env, seeds, cancel):
        jobs, episodes = Jobs(model, env, tuple(seeds)), []
        while len(episodes) < len(seeds):
            episodes += self.worker.run(jobs).episodes
            self.players.add(self.worker._player)
            jobs = None
        return sorted(episodes, key=lambda episode: episode.seed)


def start_at(step):
    return Start(299 - step, step, 0.95 * (300 - step))


def open_loop_return(step, seeds):
    env = footfall.track("Walker2d-v5", "walk", reset_step=step, action_noise=0.1)
    returns = []
    for seed in seeds:
        env.reset(seed=seed)
        returns.append(0)
        for action in env.reference.actions[step:]:
            _, reward, lost, *_ = env.step(action)
            returns[-1] += reward
            if lost:
                break
    return fmean(returns)


@pytest.fixture
def evaluate(tmp_path, memory_hub):
    """Scores checkpoints, each from the reset step given, while the learner is at `step`."""
    workers, zoo = OneWorker(), Zoo(tmp_path)
    model = Model.of(Policy(describe([CONFIG.env]).spaces, CONFIG.algorithm), CONFIG.env)
    model.weights["actor.out.weight"][:] = np.float32(0)

    def run(step, checkpoints, shortcuts=(), phase="scoring", offset=0, until_return=None):
        model.weights["actor.out.bias"][:] = offset
        goals = [Goal(env_reward=until_return)] if until_return else []

        def fetch(orders, id):
            start = start_at(checkpoints[id])
            env, origin = CONFIG.env.starting_at(start.reset_step), Origin("run", id, start.stage)
            return model.with_header(env=env, origin=origin)

        backward = Backward(start_at(step), 0.5, tuple(map(start_at, shortcuts)), spent=False)
        orders = Broadcast("run", phase, 299 - step, 1, 1, 0, True, 0, 0, {}, {}, (), "")
        orders = replace(orders, backward=backward, checkpoints=tuple(checkpoints))
        Topic(memory_hub, Broadcast).post(orders)
        settings = CONFIG.evaluation, CONFIG.zoo, CONFIG.stage_envs
        evaluator = Evaluator(*settings, zoo, memory_hub, workers, fetch, lambda stage: goals)
        evaluator.run(UntilIdle())
        assert evaluator.report.failure is None
        assert len(workers.players) == 1  # no change of start has rebuilt its simulators
        return zoo.entries()

    return run


def test_a_model_that_passes_skips_to_the_earliest_start_that_it_solves(evaluate):
    (entry,) = evaluate(298, {"000001": 298}, shortcuts=(0, 150, 294, 297))
    assert open_loop_return(150, entry.seeds) < 0.95 * 150
    assert open_loop_return(294, entry.seeds) > 0.95 * 6
    assert (entry.start, entry.solved, entry.length) == (start_at(298), start_at(294), 2)
    assert entry.env_reward == pytest.approx(open_loop_return(298, entry.seeds))


def test_a_checkpoint_is_scored_in_its_own_stage_or_not_at_all(evaluate):
    evaluate(298, {"000001": 298})
    passed, failed = evaluate(150, {"000002": 298, "000003": 150}, shortcuts=(0, 149))
    assert (passed.id, passed.solved) == ("000001", start_at(298))
    assert (failed.id, failed.start, failed.solved) == ("000003", start_at(150), None)
    assert failed.env_reward == pytest.approx(open_loop_return(150, failed.seeds))


def test_a_model_that_may_reach_the_runs_return_is_not_dropped(evaluate):
    evaluate(0, {"000001": 0})
    worse = {"phase": "training", "offset": 3}
    assert evaluate(0, {"000002": 0}, **worse)[-1].dropped
    assert evaluate(0, {"000003": 0}, **worse, until_return=1)[-1].complete
