"""Early stopping, resuming and extending, with real trials that are trained in this process."""

import json
import pickle
import subprocess
from pathlib import Path

import pytest

import footfall
from footfall.core.config import Config
from footfall.core.errors import InputError
from footfall.learner.requests import Requests
from footfall.services import roles
from footfall.services.progress_files import read_status
from footfall.services.provenance import Launch
from footfall.services.run_directory import RunDirectory
from footfall.services.settings.sources import Sources
from footfall.services.tuning.halving import losers, rounds
from footfall.services.tuning.job import Job
from footfall.services.tuning.plan import plan_of
from footfall.services.tuning.search import EarlyStopping
from footfall.services.tuning.trial_record import Mark, TrialRecord

PAY = "env.kwargs.reward"
# Whatever the policy, an episode's return is 10 times the reward.
CLOCK = {
    "env": "toy_envs:Clock-v0",
    "steps": 40,
    "run_dir": "out",
    "actors": {"envs": 1},
    "evaluation": {"episodes": 1, "duel_episodes": 0},
    "learner": {"replay_capacity": 100},
    "algorithm": {"actor": {"hidden": [4]}, "critic": {"hidden": [4]}},
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(settings):
    """The trials that were due, each with the steps at which it was to pause."""
    plan, trained = plan_of(Sources(None, (CLOCK, settings))), []
    for due, rung in rounds(plan.trials, plan.search.early_stopping):
        for trial in due:
            job = Job(trial, rung, Path.cwd(), pickle.dumps(roles.worker_setup(trial.config, 0)))
            job.begin()
            job.train(Requests())
            trained.append((trial.path.name, rung))
    return trained


def git(*arguments):
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", *arguments]
    return subprocess.check_output(command, text=True).strip()


def test_a_sweep_stops_its_worse_setting_and_only_what_is_added_is_trained_later():
    git("init", "--quiet")
    git("remote", "add", "origin", "https://me:hunter2@example.org/robot.git")
    Path("notes").write_text("first")
    git("add", "notes")
    git("commit", "--quiet", "--message", "First")
    halving = {"sweep": {"grid": {PAY: [1, 3]}, "early_stopping": {"at": 20}}}
    worse, better = Path("out/reward=1,seed=0"), Path("out/reward=3,seed=0")

    assert train(halving) == [(worse.name, 20), (better.name, 20), (better.name, None)]
    result = footfall.sweep(**CLOCK, set=halving)
    assert [(each.state, each.steps, each.env_reward) for each in result.trials] == [
        *(("stopped", 20, 10), ("finished", 40, 30))
    ]
    assert (read_status(worse).finished, read_status(better).finished) == (False, True)
    assert RunDirectory(worse).read_record().config.stop.steps == 40

    # A key whose one value is the default renames the settings, but makes no new trial.
    Path("notes").write_text("second")
    assert train({"sweep.grid": {PAY: [1, 3], "algorithm.n_step": [3]}}) == [(worse.name, None)]
    assert read_status(worse).steps == 40
    assert train({"sweep.grid": {PAY: [3]}, "steps": 50}) == [(better.name, None)]
    with pytest.raises(InputError, match=r"trained with algorithm\.n_step 3, not 2"):
        train(halving | {"algorithm.n_step": 2})

    record = (worse / "run.json").read_text()
    starts = [(start["commit"], start["dirty"]) for start in json.loads(record)["starts"]]
    assert starts == [(git("rev-parse", "HEAD"), False), (git("rev-parse", "HEAD"), True)]
    assert "hunter2" not in record


def test_without_a_commit_a_start_has_only_its_time():
    assert Launch.now().commit is None
    git("init", "--quiet")
    assert Launch.now().commit is None


def at_rung(score, stage=0):
    scores = {"env_reward": score, "fall_rate": score, "success_rate": None}
    return TrialRecord(Config(), rungs={10: Mark(10, stage, scores)})


@pytest.mark.parametrize(
    ("seeds", "rule", "stopped"),
    [
        ({"a": [9, 9, -9], "b": [2, 2, 2]}, {}, {"b"}),  # a's unlucky seed goes on with the others
        ({"a": [1], "b": [2], "c": [3]}, {}, {"a"}),
        ({"a": [1], "b": [2], "c": [3]}, {"keep": 0.01, "by": "fall_rate"}, {"b", "c"}),
        ({"a": [0], "b": [0], "c": [0], "d": [-1]}, {"keep": 0.25}, {"d"}),
        ({str(n): [n] for n in range(100)}, {"keep": 0.07}, set(map(str, range(93)))),
    ],
)
def test_settings_are_ranked_by_the_mean_of_their_seeds(seeds, rule, stopped):
    records = [(name, at_rung(score)) for name, scores in seeds.items() for score in scores]
    assert losers(records, 10, EarlyStopping((10,), **rule)) == stopped


def test_a_later_stage_ranks_higher_and_a_setting_without_a_score_takes_no_place():
    failed = TrialRecord(Config(), "failed")
    records = [("a", at_rung(-5, stage=1)), ("b", at_rung(5)), ("c", failed)]
    assert losers(records, 10, EarlyStopping((10,))) == {"b"}
    with pytest.raises(InputError, match="success_rate, which this env does not have"):
        losers(records, 10, EarlyStopping((10,), by="success_rate"))
