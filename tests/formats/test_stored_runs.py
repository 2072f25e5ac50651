"""A run of each format, as the command once wrote it. These folders are never regenerated."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import footfall
from footfall.evaluator.zoo import Zoo
from footfall.learner.training import Training
from footfall.services.progress_files import read_status
from footfall.services.run_directory import RUN_FORMAT, RunDirectory
from footfall.services.settings.sources import Sources
from footfall.sims.task import describe


@pytest.fixture(params=range(1, RUN_FORMAT + 1))
def run_dir(request, tmp_path):
    return shutil.copytree(Path(__file__).parent / f"format-{request.param}", tmp_path / "run")


def test_it_resumes_with_all_that_it_had_and_trains_on(run_dir, stream, caplog):
    directory, config = RunDirectory.of(Sources(None, ({"run_dir": run_dir},)))
    directory.check_task(describe(config.stage_envs))
    record, ended = directory.record(), read_status(run_dir)
    training = Training(config, record.id, record.task.spaces, run_dir)
    assert not [line for line in caplog.records if line.levelname == "WARNING"]
    assert (training.steps, len(training.feed)) == (ended.steps, ended.replay_size)
    assert training.updates == ended.updates > 0
    training.take_in([next(stream(training))])
    training.update(seconds=600)
    training.save()
    assert training.newest.updates > ended.updates


def test_its_best_model_still_earns_its_score(run_dir):
    zoo = Zoo(run_dir)
    best = zoo.find()
    policy, rewards = footfall.load(zoo.file(best.id)), []
    env = footfall.make("Pendulum-v1")
    for seed in best.seeds:
        observation, _ = env.reset(seed=seed)
        for _ in range(int(best.length)):
            observation, reward, *_ = env.step(policy.act(observation))
            rewards.append(reward)
    assert np.sum(rewards) / len(best.seeds) == pytest.approx(best.env_reward, rel=1e-6)
