"""The backward curriculum in the learner's loop, with a real actor and scores that are given."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.actors.collector import Collector
from footfall.core.curriculum import Curriculum
from footfall.core.errors import InputError
from footfall.core.records import Broadcast
from footfall.core.reports import Course, EvaluatorReport, Process
from footfall.core.scores import Episode, Start
from footfall.core.wire import Topic
from footfall.evaluator.scoring import score
from footfall.evaluator.zoo import entry_of
from footfall.learner.loop import Learner
from footfall.learner.requests import Requests
from footfall.services.run_directory import RunDirectory
from footfall.services.settings.sources import Sources
from footfall.sims.task import describe

SETTINGS = {
    "env": {"id": "Walker2d-v5", "tracking": {"reference": "walk", "steps": 40}},
    "algorithm": {"batch_size": 8, "actor": {"hidden": [4]}, "critic": {"hidden": [4]}},
    "learner": {"warmup_steps": 20, "updates_per_step": 0.1, "checkpoint_seconds": 1000},
    "actors": {"envs": 1},
    "backward": {"stride": 5, "stage_steps": 60},
}


def curriculum(returns_to_go, measured=False, **settings):
    config = Sources(None, (SETTINGS, {"backward.stride": 1}, settings)).config()
    return Curriculum.of(config, Course(tuple(returns_to_go), measured))


def test_stages_go_back_from_the_last_step_with_the_return_to_go_as_their_target():
    made = curriculum([10, 6, 2], **{"backward.tolerance": 0.5})
    assert list(made.starts) == [Start(0, 2, 1), Start(1, 1, 3), Start(2, 0, 5)]
    assert (made.start, made.last_step) == (Start(0, 2, 1), 60)
    assert [each.target for each in curriculum([10, 5], measured=True).starts] == [4, 8]
    short = curriculum([10, 6, 2], **{"env.tracking.reset_step": 1})
    assert [each.reset_step for each in short.starts] == [2, 1]


@given(st.integers(1, 300), st.none() | st.integers(1, 400))
def test_any_stride_ends_at_step_0_and_shortcuts_lie_ahead(steps, stride):
    made, seen = curriculum(range(steps, 0, -1), **{"backward.stride": stride}), []
    while not made.in_last_stage:
        seen.append(made.start.reset_step)
        tried = [each.reset_step for each in made.shortcuts()]
        assert tried == sorted(set(tried))
        assert (tried[0], tried[-1]) == (0, seen[-1] - 1)
        assert len(tried) <= 9
        made.advance(0, made.stage_after(None))
    assert (made.start.reset_step, made.shortcuts()) == (0, ())
    if stride:
        assert seen == list(range(steps - stride, 0, -stride))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"env": "Walker2d-v5", "backward": {}}, "set env.tracking.reference"),
        (SETTINGS | {"curriculum": [{"steps": 5}]}, "makes its own stages"),
    ],
)
def test_settings_that_give_no_stages_are_refused(settings, words):
    with pytest.raises(InputError, match=words):
        Sources(None, (settings,)).config()


def test_a_resume_takes_one_changed_setting_without_the_others(tmp_path):
    def settings(*layers):
        return RunDirectory.of(Sources(None, ({"run_dir": tmp_path}, *layers)))

    directory, config = settings(SETTINGS, {"env.tracking.reset_step": 9})
    directory.store(config, describe(config.stage_envs))
    (tmp_path / "replay").mkdir()
    (tmp_path / "replay" / "steps").touch()  # so it is no blank run, which any settings fit
    backward = settings({"backward.stage_steps": 99})[1].backward
    assert (backward.stride, backward.stage_steps) == (5, 99)
    assert settings({"env.tracking.reset_step": 0})[1].env.tracking.reset_step == 0
    with pytest.raises(InputError, match="reset_step is 9, not 10"):
        settings({"env.tracking.reset_step": 10})


class Run:
    """Stands where the evaluator does."""

    def __init__(self, training, hub):
        self.training, self.hub = training, hub
        self.learner = Learner(training, hub, Requests(1), "")

    def spent(self, reset_step):
        """The origin of the checkpoint with which that stage's budget ends, once it is named."""
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            orders, newest = Topic(self.hub, Broadcast).read(), self.training.newest
            stage = orders and orders.backward
            is_spent = stage and stage.spent and stage.start.reset_step == reset_step
            now = self.training.steps, self.training.updates
            is_last = is_spent and (newest.steps, newest.updates) == now
            if is_last and newest.checkpoint in orders.checkpoints:
                return newest
            time.sleep(0.01)
        pytest.fail(f"it never got there: {orders}")

    def score(self, origin, value, solved=None):
        entry = replace(entry_of(origin, score([Episode(0, value, value)]), 1), solved=solved)
        Topic(self.hub, EvaluatorReport).post(EvaluatorReport(Process(1, "h"), latest=entry))


@contextmanager
def running(training, hub):
    run, done = Run(training, hub), threading.Event()
    actor = Collector(hub, training.config.stage_envs, 0, 0)

    def collect():
        while not done.is_set():
            actor.work(leaving=False, retiring=False)

    with ThreadPoolExecutor(2) as threads:
        collecting, run.ending = threads.submit(collect), threads.submit(run.learner.train)
        try:
            yield run
        finally:
            run.learner._requests.stop = True
            done.set()
    collecting.result()


def test_a_run_skips_keeps_its_replay_says_where_it_stuck_and_resumes_there(
    new_training, memory_hub, monkeypatch, caplog
):
    monkeypatch.setattr("footfall.actors.collector.SHIFT_SECONDS", 0.05)
    with running(new_training(SETTINGS), memory_hub) as run:
        first = run.spent(35)
        run.score(first, 4.75)  # 95% of 5 steps
        second = run.spent(30)
        run.score(first, 1000)  # a late score from the stage before
        time.sleep(0.6)
        assert run.training.curriculum.start.reset_step == 30
        run.score(second, 9.5, solved=Start(19, 20, 19))
        run.score(run.spent(15), 23.7)  # its target is 23.75
        assert run.ending.result(60) == "steps"
    assert run.learner.unpassed == Start(24, 15, 23.75)
    assert "stage 24 (from reference step 15, for a return of 23.75) was not passed" in caplog.text
    assert run.training.checkpoints.model(run.training.newest.checkpoint).header.env.tracking == (
        replace(run.training.config.env.tracking, reset_step=15)
    )

    resumed = new_training(SETTINGS | {"backward.stage_steps": 100})
    assert (resumed.curriculum.start.reset_step, resumed.curriculum.began) == (15, 120)
    assert len(resumed.feed) == resumed.steps == 180
    heir = new_training(SETTINGS | {"start.replay": resumed.checkpoints.folder.parent}, "heir", "b")
    assert len(heir.feed) == 180
    with running(resumed, type(memory_hub)()) as run:
        last = run.spent(15)
        assert last.steps == 220
        run.score(last, 24, solved=Start(39, 0, 38))
        run.score(run.spent(0), 38)
        assert run.ending.result(60) == "curriculum"
    assert run.learner.unpassed is None


def test_a_budget_that_ends_within_the_warm_up_is_scored_all_the_same(
    new_training, memory_hub, monkeypatch
):
    monkeypatch.setattr("footfall.actors.collector.SHIFT_SECONDS", 0.05)
    with running(new_training(SETTINGS | {"backward.stage_steps": 5}), memory_hub) as run:
        first = run.spent(35)
        assert "waiting for the score" in run.learner.report().activity
        run.score(first, 5)
        run.score(run.spent(30), 0)
        assert run.ending.result(60) == "steps"
    assert (run.training.steps, run.training.updates) == (10, 0)
    assert run.learner.unpassed.reset_step == 30


def test_a_stage_whose_checkpoint_is_lost_is_found_in_the_journal(new_training, stream):
    training = new_training(SETTINGS)
    training.take_in(islice(stream(training), 1))
    training.advance()
    training.take_in(islice(stream(training, "later"), 1))
    training.intake.sync()
    (training.checkpoints.folder / f"{training.newest.checkpoint}.safetensors").unlink()
    resumed = new_training(SETTINGS)
    assert (resumed.curriculum.start.reset_step, len(resumed.feed)) == (30, len(training.feed))
