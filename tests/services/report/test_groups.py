"""Runs as seeds of experiments: their groups, curves, final scores and files."""

import base64
import csv
import io
import json
import os
import re
import shutil
import sys
from dataclasses import replace
from xml.etree import ElementTree

import gymnasium as gym
import numpy as np
import pytest
from fontTools.ttLib import TTFont

import footfall
from footfall.core.config import Config, StopConfig
from footfall.core.env_config import EnvConfig
from footfall.core.model_file import Model
from footfall.services.report.final_scores import store_final_scores
from footfall.services.report.forks import in_forks
from footfall.services.report.write import report
from footfall.services.tuning.trial_record import TrialRecord

FRESH = range(2_000_000_000, 2_000_000_010)


@pytest.fixture
def run_of(stored_run, tmp_path):
    """Makes a run in `tmp_path / "runs"`. `changes` are to its record, by dotted key."""

    def make(name, seed, changes=(), curve=(), **status):
        run = stored_run(tmp_path / "runs" / name, seed=seed)
        record = json.loads((run.path / "run.json").read_text())
        for key, value in dict(changes).items():
            *sections, last = (key if key.startswith("task.") else f"config.{key}").split(".")
            section = record
            for each in sections:
                section = section[each]
            section[last] = value
        (run.path / "run.json").write_text(json.dumps(record))
        if curve:
            shutil.rmtree(run.path / "zoo")
            status |= {"latest": None, "best": None, "steps": curve[-1][0]}
        for steps, reward in curve:
            run.note(steps / 100, steps, env_reward=reward)
        return run.save(**status).path

    return make


@pytest.fixture
def reported(tmp_path):
    """The report on all those runs, and its CSV file's rows."""

    def make(*outs, **options):
        outs = [tmp_path / name for name in ("all.csv", *outs)]
        done = report(tmp_path / "runs", out=outs, videos=0, force=True, **options)
        return done, list(csv.DictReader(io.StringIO(done.path.read_text())))

    return make


def members(done):
    return [(group["env"], group["label"], group["runs"]) for group in done.groups]


def played(model_file):
    policy, env, total = footfall.load(model_file), gym.make("Pendulum-v1"), 0.0
    for seed in FRESH:
        observation, _ = env.reset(seed=seed)
        for _ in range(20):  # the run's time limit
            observation, reward, *_ = env.step(policy.act(observation))
            total += reward
    return total / len(FRESH)


def test_groups_differ_in_settings_and_not_in_seeds_places_or_measured_defaults(run_of, reported):
    fast = {"learner.updates_per_step": 0.125, "task.step_seconds": 0.001}
    loaded = {"learner.updates_per_step": 0.5, "task.step_seconds": 0.003}
    run_of("a", 0, fast)
    run_of("b", 1, loaded | {"run_dir": "/there", "service.port": 77, "evaluation.seed": 5})
    run_of("c", 0, fast | {"algorithm.discount": 0.9})
    run_of("d", 2, fast | {"env.id": "Other-v0"})
    run_of("e", 3, fast | {"task.sources": {"the module robot": "edited"}})
    done, _ = reported(episodes=0)
    assert sorted(runs for *_, runs in members(done)) == [["a", "b"], ["c"], ["d"], ["e"]]
    assert any("learner.updates_per_step is 0.125 or 0.5" in note for note in done.notes)
    done, _ = reported(episodes=0, ignore=["algorithm.discount", "env.files"])
    assert members(done) == [
        ("Pendulum-v1", "SAC", ["a", "b", "c", "e"]),
        ("Other-v0", "SAC", ["d"]),
    ]


def test_a_swept_setting_counts_even_where_it_equals_a_measured_default(run_of, reported):
    for name, ratio, seconds in ("a", 0.125, 0.001), ("b", 0.5, 0.001), ("c", 0.5, 0.003):
        run_of(name, ord(name), {"learner.updates_per_step": ratio, "task.step_seconds": seconds})
    assert [each[1:] for each in members(reported(episodes=0)[0])] == [
        ("updates_per_step=0.125", ["a"]),
        ("updates_per_step=0.5", ["b", "c"]),
    ]


def test_curves_meet_at_common_steps_and_none_goes_past_its_run(run_of, reported):
    budget = {"stop.steps": 1000}
    run_of("a", 0, budget, [(100, 10), (1000, 100)])
    run_of("b", 1, budget, [(200, 40), (1000, 200)])
    run_of("b-again", 1, budget, [(200, 80), (1000, 400)])
    run_of("killed", 2, budget, [(100, 80), (500, 400)], running=True)
    done, rows = reported(episodes=0)

    def at(kind, x):
        (row,) = (
            row
            for row in rows
            if (row["kind"], row["score"]) == (kind, "env_reward")
            and float(row["x"]) == pytest.approx(x)
        )
        return [float(row[key]) if row[key] else None for key in ("seeds", "value", "low", "high")]

    assert at("steps", 400) == at("seconds", 4) == pytest.approx([3, 160, 40, 320])
    assert at("steps", 150) == pytest.approx([2, 67.5, None, None])
    assert at("steps", 510) == pytest.approx([2, 102, None, None])
    assert min(float(row["x"]) for row in rows if row["kind"] == "steps") == 100
    assert done.notes == (
        "SAC: ended early, and counted as far as they got: killed",
        "SAC: runs that share a seed are averaged, and count as one: b, b-again",
    )


def test_a_failed_trial_stays_a_seed_of_its_group(run_of, reported):
    config = Config(env=EnvConfig("Pendulum-v1"), stop=StopConfig(steps=100))
    TrialRecord(config, "finished").write(run := run_of("whole", 0, {"stop.steps": 100}))
    paused = run_of("paused", 1, {"stop.steps": 50}, [(50, 1)])
    TrialRecord(replace(config, seed=1)).write(paused)
    (failed := run.with_name("failed")).mkdir()
    (failed / "footfall.lock").touch()
    TrialRecord(replace(config, seed=2), "failed", error="no licence").write(failed)
    done, (row, *_) = reported()
    assert [(g["seeds"], g["ended_early"]) for g in done.groups] == [
        ([0, 1, 2], ["failed", "paused"])
    ]
    assert (row["seeds"], row["runs"], row["ended_early"]) == ("2", "3", "2")
    assert done.notes[0] == "failed: Its trial failed: no licence"


def test_the_last_model_plays_fresh_seeds_once_until_the_run_goes_on(run_of, reported):
    run = run_of("a", 0)
    best, last = run / "zoo/000001.safetensors", run / "checkpoints/000002.safetensors"
    assert store_final_scores(run).scores.env_reward == pytest.approx(played(best))

    model = Model.read(best)
    later = replace(model.header.origin, checkpoint="000002", steps=200)
    weights = {k: v + 0.3 if k.startswith("actor.") else v for k, v in model.weights.items()}
    Model(replace(model.header, origin=later), weights).write(last)
    status = json.loads((run / "status.json").read_text())
    (run / "status.json").write_text(json.dumps(status | {"steps": 200}))
    expected = played(last)
    assert abs(expected - played(best)) > 0.1
    for _ in "scored", "stored":
        _, (row, *_) = reported()
        assert (row["kind"], row["seeds"], row["low"]) == ("final", "1", "")
        assert float(row["value"]) == pytest.approx(expected)
        shutil.rmtree(run / "checkpoints", ignore_errors=True)


def test_a_run_without_a_final_score_is_named_with_the_cause(
    run_of, reported, tmp_path, monkeypatch
):
    (tmp_path / "named_env.py").write_text(
        "import gymnasium as g\ng.register('Named-v0', g.spec('Pendulum-v1').entry_point)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    run_of("absent", 0, {"env.id": "Absent-v0"})
    run_of("code", 0, {"env.id": "named_env:Named-v0"})
    run_of("overlap", 1, {"evaluation.seed": FRESH[0] - 20})  # by its first duel
    (run_of("readonly", 2) / "final_scores.json").mkdir()
    (run_of("unread", 3) / "run.json").write_text("{")
    done, rows = reported(env="another:Named-v0")
    notes = "\n".join(done.notes)
    for cause in (
        "absent: No final score: .*Absent",
        "code: No final score: .* add --env named_env:Named-v0",
        "overlap: No final score: .* choose others with --seed",
        "readonly: Its final scores cannot be kept",
        "In no group.*: unread",
    ):
        assert re.search(cause, notes)
    assert "named_env" not in sys.modules
    assert {row["run"]: bool(row["value"]) for row in rows if row["kind"] == "run"} == {
        name: name == "readonly" for name in done.runs
    }
    _, rows = reported(env="named_env:Named-v0", seed=0, episodes=2)
    assert {row["run"] for row in rows if row["value"]} >= {"code", "overlap", "readonly"}


def test_figures_hold_their_fonts_and_a_users_text_stays_text(run_of, reported, tmp_path):
    text = r"$\frac{$<b>步"
    for seed in range(6):
        run_of(f"=run{seed}", seed, {"start.model": text * (seed % 2) + "m"}, [(1, 0), (9, seed)])
    _, rows = reported("a.svg", "a.pdf", episodes=0, panels="steps")
    assert {row["run"] for row in rows} == {"", *(f"'=run{seed}" for seed in range(6))}
    svg, pdf = (tmp_path / "a.svg").read_text(), (tmp_path / "a.pdf").read_bytes()
    root = ElementTree.fromstring(svg)
    shown = "".join("".join(each.itertext()) for each in root.findall(".//{*}text"))
    assert r"start.model=$\frac{$<b>\u6b65m" in shown
    assert root.get("width") == "234pt"
    font = TTFont(io.BytesIO(base64.b64decode(re.search(r"base64,([^)]*)", svg)[1])))
    assert set(map(ord, shown)) <= font.getBestCmap().keys()
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf


def test_a_copy_that_dies_loses_only_its_own_share():
    def work(share):
        for item in share:
            yield os._exit(1) if item == 3 else item

    assert sorted(in_forks(work, range(7), 2)) == [0, 1, 2, 4, 6]


def test_a_folder_of_many_runs_gives_a_short_page_from_the_command(run_of, user, tmp_path):
    for index in range(20):
        run = run_of(f"deep/{index}", index % 2, {"algorithm.discount": (index // 2) / 10})
    (tmp_path / "runs/loop").symlink_to(tmp_path / "runs")
    answer = user.json("report", tmp_path / "runs", "--out", page := tmp_path / "a.html")
    assert [group["label"] for group in answer["groups"]] == [f"discount=0.{i}" for i in range(10)]
    finals = [group["final"]["env_reward"]["values"] for group in answer["groups"]]
    np.testing.assert_allclose(finals, played(run / "zoo/000001.safetensors"), rtol=1e-6)
    assert answer["notes"] == [
        "10 of 10 groups have fewer than 3 seeds, and so no interval",
        "Figures show the 8 groups that ended best, of 10",
    ]
    assert (answer["videos"], page.read_text().count('role="img"')) == (0, 3)


def test_a_curve_is_not_lifted_by_an_evaluation_that_is_known_only_for_its_record(run_of, reported):
    path = run_of("a", 0, curve=[(100, -9), (200, 50), (300, -9)])
    first, record, last = map(json.loads, (path / "progress.jsonl").read_text().splitlines())
    lines = first, last | {"best": record["latest"]}
    (path / "progress.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    _, rows = reported(episodes=0)
    values = {r["value"] for r in rows if (r["kind"], r["score"]) == ("steps", "env_reward")}
    assert set(map(float, values)) == {-9}


def test_a_run_that_has_met_its_return_has_not_ended_early(run_of, reported):
    stop = {"stop.steps": 10**6, "stop.env_reward": -200}
    run_of("met", 0, stop, stopped_by="return", finished=True)
    run_of("stopped", 1, stop, stopped_by="stop")
    assert reported(episodes=0)[0].groups[0]["ended_early"] == ["stopped"]
