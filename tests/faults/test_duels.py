"""Screening and duels in the evaluator's loop, on real checkpoints and a real zoo."""

import json
import shutil
import threading
from dataclasses import replace
from itertools import count

import pytest

from footfall.core import files
from footfall.core.config import Goal
from footfall.core.errors import InputError, RunError
from footfall.core.evaluation_config import EvaluationConfig, ZooConfig
from footfall.core.model_file import Model
from footfall.core.records import Broadcast
from footfall.core.reports import EvaluatorReport
from footfall.core.scores import Episode
from footfall.core.wire import Topic
from footfall.evaluator import offline
from footfall.evaluator.episode_log import EpisodeLog
from footfall.evaluator.loop import Evaluator
from footfall.evaluator.zoo import Zoo
from footfall.services.cli.zoo import list_entries

WOBBLE = [3, -5, 4, -1, -4, 6, -2, 5, -6, 0]
# By checkpoint: its mean return on the ten fixed seeds, and its return on any other.
HOLDER, HOPELESS, LUCKY, BETTER, FLUKE, BEST = (f"{number:06d}" for number in range(1, 7))
RETURNS = {HOLDER: (100, 100), HOPELESS: (10, 10), LUCKY: (102, 80), BETTER: (101, 120)}
RETURNS |= {FLUKE: (500, 0), BEST: (200, 200)}
ORDERS = Broadcast("a-run", "training", 0, 1, 1, 0, True, 0, 0, {}, {}, (), "")


class Killed(BaseException):
    pass


class Known:
    """Workers whose episodes follow from `RETURNS`."""

    size, restarts, busy_seconds = 1, 0, 0.0

    def __init__(self, before_each=lambda id, seeds: None):
        self.before_each = before_each

    def sources(self, env):
        return {}

    def roll_out(self, model, env, seeds, rollout, cancel, screen):
        raise RunError(f"{Model.decode(model).header.origin.checkpoint} has no camera")

    def run(self, model, env, seeds, cancel):
        self.before_each(id := Model.decode(model).header.origin.checkpoint, seeds)
        fixed, fresh = RETURNS[id]
        values = {s: fixed + WOBBLE[s] * (id != HOLDER) if s < 10 else fresh for s in seeds}
        return [] if cancel() else [Episode(seed, x, x) for seed, x in values.items()]


class UntilIdle(threading.Event):
    def wait(self, timeout=None):
        self.set()


@pytest.fixture
def evaluate(training, memory_hub, tmp_path):
    def run(*ids, before_each=lambda id, seeds: None, keep=20, videos=0, **orders):
        Topic(memory_hub, Broadcast).post(replace(ORDERS, checkpoints=ids, **orders))
        evaluator = Evaluator(
            EvaluationConfig(seed=0, videos=videos),
            *(ZooConfig(keep=keep), training.config.stage_envs),
            Zoo(tmp_path),
            *(memory_hub, Known(before_each), lambda _, id: training.checkpoints.model(id)),
        )
        evaluator.run(UntilIdle())
        assert evaluator.report.failure is None
        return Zoo(tmp_path)

    return run


def test_luck_loses_merit_wins_and_the_list_and_the_log_say_so(evaluate, tmp_path, capsys):
    assert evaluate(HOLDER, HOPELESS, LUCKY).find().id == HOLDER
    assert f"did not beat {HOLDER} on 3 fresh seeds" in Zoo(tmp_path).find(id="last").why
    zoo = evaluate(BETTER)
    list_entries(str(tmp_path))
    _, former, best = capsys.readouterr().out.splitlines()
    assert former.endswith(f"the first to qualify; lost shaping_reward, env_reward to {BETTER}")
    assert best.endswith(f"run a-run  shaping_reward, env_reward: beat {HOLDER} on 3 fresh seeds")
    assert "101.0 [97.9 to 104.1]" in best  # ± 2.262 √(168 / 9 / 10)
    lines = map(json.loads, (zoo.folder / "episodes.jsonl").read_text().splitlines())
    duel = [(e["model"], e["env_reward"]) for e in lines if e["challenger"] == LUCKY][10:]
    assert duel == [(LUCKY, 80)] * 3 + [(HOLDER, 100)] * 3


def test_a_clear_lead_holds_the_record_during_its_duel_and_a_fluke_gives_it_back(
    evaluate, tmp_path
):
    best = []

    def note(id, seeds):
        if seeds[0] >= 10:
            best.append(Zoo(tmp_path).find().id)

    holder, fluke = evaluate(HOLDER, FLUKE, before_each=note, keep=0).entries()
    assert set(best) == {FLUKE}
    assert (holder.records, holder.contested) == (("shaping_reward", "env_reward"), ())
    assert ("lost" in holder.why, fluke.records) == (False, ())
    (entry,) = evaluate(BEST, keep=0).entries()
    assert entry.why.endswith(f"beat {HOLDER} beyond doubt, confirmed on 1 fresh seed")


@pytest.mark.parametrize("ending", [{"phase": "scoring"}, {"stage": 1}])
def test_a_dropped_checkpoint_meets_no_goal_and_is_finished_if_it_is_the_last(
    training, evaluate, memory_hub, ending
):
    for orders, episodes in ({}, 3), (ending, 10):
        last = evaluate(HOLDER, HOPELESS, **orders).find(id="last")
        assert (last.id, last.seeds, last.dropped) == (HOPELESS, (*range(episodes),), not orders)
        assert training.curriculum.passed(last, Goal(env_reward=5)) == bool(orders)
        # Once the learner has heard of it, it would wait no longer.
        assert (Topic(memory_hub, EvaluatorReport).read().latest == last) == bool(orders)


def test_a_dropped_checkpoint_is_announced_once_the_learner_has_moved_on(evaluate, memory_hub):
    evaluate(HOLDER, HOPELESS)
    evaluate()
    assert Topic(memory_hub, EvaluatorReport).read().latest.id == HOPELESS


@pytest.mark.parametrize(("phase", "heard"), [("training", BETTER), ("scoring", HOLDER)])
def test_the_learner_hears_a_score_before_its_duel_unless_it_would_then_leave(
    evaluate, memory_hub, phase, heard
):
    reports = []

    def note(id, seeds):
        reports.append(Topic(memory_hub, EvaluatorReport).read())

    evaluate(HOLDER, BETTER, before_each=note, phase=phase)
    assert reports[-1].latest.id == heard


def test_a_duel_that_time_cuts_short_gives_a_narrow_lead_no_record(evaluate, memory_hub):
    def finish(id, seeds):
        if seeds[0] >= 10:
            Topic(memory_hub, Broadcast).post(replace(ORDERS, phase="finished"))

    last = evaluate(HOLDER, LUCKY, before_each=finish, phase="scoring").find(id="last")
    assert (last.id, last.complete, last.records, last.contested) == (LUCKY, True, (), ())


@pytest.mark.parametrize("loses_index", [False, True])
def test_a_kill_at_any_moment_changes_nothing(evaluate, monkeypatch, loses_index):
    ids = (HOLDER, BETTER, FLUKE) if loses_index else (HOLDER, HOPELESS, FLUKE, BEST)
    expected, left = (zoo := evaluate(*ids)).entries(), 0

    def tick(*_):
        nonlocal left
        if (left := left - 1) == 0:
            raise Killed

    monkeypatch.setattr(files, "sync", tick)  # after each write
    for moment in count(1):
        shutil.rmtree(zoo.folder)
        left = moment
        try:
            evaluate(*ids, before_each=tick)
            break
        except Killed:
            assert all(zoo.read(entry.id) for entry in zoo.entries())
        if loses_index:
            (zoo.folder / "index.json").unlink(missing_ok=True)
        assert evaluate(*ids).entries() == expected, moment
    assert moment > 15


def test_a_holder_that_was_stored_without_its_episodes_plays_them_again(evaluate):
    file = evaluate(HOLDER).file(HOLDER)
    Model.read(file).write(file)
    played = []
    zoo = evaluate(LUCKY, BETTER, before_each=lambda id, seeds: played.append((id, seeds[0])))
    assert [entry.id for entry in zoo.entries()] == [HOLDER, BETTER]
    assert played.count((HOLDER, 0)) == 1


def test_the_best_model_is_filmed_at_the_end_and_a_failed_video_only_warns(evaluate, caplog):
    evaluate(HOLDER)
    zoo = evaluate(HOPELESS, videos=1, phase="scoring")
    assert f"no video of model {HOLDER}: {HOLDER} has no camera" in caplog.text
    assert (zoo.find(id="last").id, list((zoo.folder / "videos").iterdir())) == (HOPELESS, [])


def test_a_damaged_holder_forfeits(evaluate, caplog):
    evaluate(HOLDER).file(HOLDER).write_bytes(b"damaged")
    assert evaluate(LUCKY).find().id == LUCKY
    assert f"{HOLDER} cannot play" in caplog.text


def test_a_collection_holds_duels_too_and_a_runs_zoo_is_no_collection(
    training, evaluate, tmp_path, capsys
):
    folder, env = tmp_path / "collection", training.config.env
    for id in (HOLDER, LUCKY, BETTER):
        model = training.checkpoints.model(id)
        episodes = Known().run(model.encode(), env, range(10), bool)
        offline.enter(folder, model, env, episodes, Known(), f"\x1b[2J{id}.file", ZooConfig())
    (folder / "zoo/index.json").unlink()
    offline.check(folder, env, range(10))
    list_entries(str(folder))
    rows = capsys.readouterr().out.splitlines()[1:]
    assert [row[:6] for row in rows] == ["000001", "000003"]
    assert rf"\x1b[2J{BETTER}.file (run a-run)" in rows[1]
    with pytest.raises(InputError, match="would not compare"):
        offline.check(folder, env, range(5))
    with pytest.raises(InputError, match="belongs to a run"):
        offline.check(evaluate(HOLDER).folder.parent, env, range(10))


def test_the_log_keeps_its_newest_lines_whole_and_within_its_size(evaluate):
    entry, folder = (zoo := evaluate(HOLDER)).find(), zoo.folder
    for seed in range(0, 300, 30):
        with (folder / "episodes.jsonl").open("a") as file:
            file.write('{"torn by a ki')
        episodes = [Episode(seed + i, fault="x" * 9000 * (i % 2) or None) for i in range(30)]
        EpisodeLog(folder, 0.02).write(entry, entry.id, "fixed", episodes)
    text = "".join((folder / name).read_text() for name in ("episodes.1.jsonl", "episodes.jsonl"))
    assert 9_000 < len(text) <= 20_000
    seeds = [json.loads(line)["seed"] for line in text.splitlines()]
    assert seeds == list(range(seeds[0], 300))
