import csv
import json
import sys
import threading

import numpy as np
import pytest
import safetensors.numpy

from footfall.actors.player import Jobs, Player
from footfall.actors.shift import Shift
from footfall.core.deployment import RayConfig
from footfall.core.env_config import WrapperConfig
from footfall.core.errors import InputError
from footfall.core.machine import cores
from footfall.core.model_file import Model, Origin
from footfall.core.policy import Policy
from footfall.core.records import Broadcast
from footfall.core.wire import Topic
from footfall.evaluator.loop import Evaluator
from footfall.evaluator.zoo import Zoo
from footfall.services.cli.main import main
from footfall.services.evaluate import evaluate
from footfall.services.model_jobs import run_models
from footfall.services.model_search import find_models
from footfall.services.ray_start import ray_session
from footfall.services.run_directory import RunDirectory
from footfall.services.settings.sources import Sources
from footfall.sims.registry import POINT_GOAL
from footfall.sims.task import describe

ALONE = {"evaluation.workers": 1}


@pytest.fixture(scope="module", autouse=True)
def _one_ray():
    with ray_session(RayConfig()):
        yield


@pytest.fixture
def footfall(capfd, monkeypatch):
    """The command in this process, which spares each a start of Ray."""

    def command(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["footfall", *map(str, arguments)])
        return main(), *capfd.readouterr()

    return command


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_sweep_ranks_each_env_and_reports_what_it_cannot_run(
    footfall, run_at, model_at, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    run_at(tmp_path / "=a", [-0.5, 0.3, 0.1, 0.2], kept=[2])
    run_at(tmp_path / "b", [0.4, -0.2], kept=[1], evaluation={"env": {"time_limit": 5}})
    whole = model_at(tmp_path / "c/0.safetensors", 0.9).read_bytes()
    (tmp_path / "c/torn.safetensors").write_bytes(whole[:-100])
    (tmp_path / "c/flipped.safetensors").write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    (tmp_path / "c/gone.safetensors").symlink_to("nowhere")
    safetensors.numpy.save_file({"x": np.zeros(1)}, tmp_path / "c/foreign.safetensors")
    model_at(tmp_path / "c/misfit.safetensors", fits="Pendulum-v1", id="Scalar-v0")
    model_at(tmp_path / "c/unmade.safetensors", kwargs={"colour": 1})
    model_at(tmp_path / "c/code.safetensors", shaping="planted:reward")
    (tmp_path / "planted.py").write_text("open('imported', 'w').close()")
    model = Model.decode(whole)
    model.weights["actor.out.bias"][:] = np.nan
    model.write(tmp_path / "b2.safetensors")

    options = "--episodes=2", "--seed=7", "--set=evaluation.workers=2", "--csv=out/table.csv"
    status, out, errors = footfall("evaluate", ".", *options, "--json")

    assert status == 0, errors
    rows = json.loads(out)
    scored = [(row["rank"], row["model"], round(row["env_reward"], 4)) for row in rows[:7]]
    assert scored == [
        (1, "c/0.safetensors", 9),
        (2, "=a/checkpoints/000001.safetensors", 3),
        (3, "=a/checkpoints/000003.safetensors", 2),
        (4, "=a/zoo/000002.safetensors", 1),
        (5, "=a/checkpoints/000000.safetensors", -5),
        (1, "b/checkpoints/000000.safetensors", 2),  # in the run's evaluation env, like its zoo
        (2, "b/zoo/000001.safetensors", -1),
    ]
    assert [each["seed"] for each in rows[0]["each_episode"]] == rows[0]["seeds"] == [7, 8]
    reasons = ["not finite", "--set env.shaping=planted:reward", "checksum", "no footfall model"]
    reasons += ["No such file", "does not fit", "cut short", "cannot make"]
    for row, words in zip(rows[7:], reasons, strict=True):
        assert words in row["error"]
        assert words in errors
        assert row["model"] in row["error"]
        assert (row["rank"], row["env_reward"]) == (None, None)
    assert not (tmp_path / "imported").exists()
    with (tmp_path / "out/table.csv").open() as file:
        table = list(csv.DictReader(file))
    assert [row["model"].lstrip("'") for row in table] == [row["model"] for row in rows]
    assert float(table[4]["env_reward"]) == rows[4]["env_reward"]


def test_one_file_gives_an_object_and_its_code_runs_once_named(footfall, model_at, tmp_path):
    model = model_at(tmp_path / "m.safetensors", 0.25, shaping="toy_envs:doubled")
    named = "--set=env.shaping=toy_envs:doubled", "--set=evaluation.workers=1"
    scores = json.loads(footfall("evaluate", model, *named, "--json")[1])
    expected = {"episodes": 10, "env_reward": 2.5, "shaping_reward": 5, "length": 10}
    expected |= {"fall_rate": None, "success_rate": None}
    assert {key: scores[key] for key in expected} == pytest.approx(expected)


def test_a_file_that_is_deleted_during_the_sweep_costs_only_itself(model_at, tmp_path):
    paths = [model_at(tmp_path / f"{number}.safetensors") for number in range(3)]

    def work(job):
        paths[1].unlink(missing_ok=True)
        return job.plan.path

    outcomes = run_models(find_models([tmp_path]), Sources(None, (ALONE,)), work)
    assert [each.value for each in outcomes] == [paths[0], None, paths[2]]
    assert "No such file" in str(outcomes[1].error)


def test_a_cluster_with_room_for_one_worker_still_scores_every_model(run_at, tmp_path):
    ray = {"address": "127.0.0.1:1", "cpus_per_worker": cores()}  # the session is already there
    settings = {"ray": ray, "evaluation.workers": 2}
    standings = evaluate(run_at(tmp_path / "run", [0.1, 0.2]), episodes=1, set=settings)
    assert [each.scores.env_reward for each in standings] == pytest.approx([2, 1])


def test_winners_enter_a_zoo_that_takes_only_scores_like_theirs(run_at, model_at, tmp_path):
    run, zoo = run_at(tmp_path / "run", [0.1, 0.7, 0.4]), tmp_path / "best"
    standings = evaluate(run, episodes=3, zoo=zoo, set=ALONE, progress=False)
    entry = Zoo(zoo).find()
    assert [each.zoo_id for each in standings] == [entry.id, None, None]
    assert (entry.steps, entry.env_reward) == (100, pytest.approx(7))

    other = model_at(tmp_path / "other.safetensors", 0.9, time_limit=50)
    before = files_in(tmp_path)
    for models, options, words in [
        (run, {"zoo": run}, "belongs to a run"),
        (run, {"seed": 1}, "would not compare"),
        (run, {"episodes": 4}, "would not compare"),
        (other, {}, "would not compare"),
        ([run, other], {"zoo": tmp_path / "new"}, "a zoo is for one env"),
    ]:
        with pytest.raises(InputError, match=words):
            evaluate(models, **{"episodes": 3, "zoo": zoo} | options)
    with RunDirectory(zoo).zoo_locked(), pytest.raises(InputError, match="in use"):
        evaluate(run, episodes=3, zoo=zoo)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("bad/torn.safetensors", "bad/torn.safetensors is cut short"),
        ("absent", "cannot read the model absent"),
        ("bad/advised.safetensors", "--set env.teacher=planted:advice"),
        ("bad/taught.safetensors", "--set env.teacher=other.safetensors"),
        ("bad", "none of the 4 models can be run"),
        ("good --set evaluation.episods=3", "did you mean evaluation.episodes?"),
        ("good --episodes 4 --episodes-per-task 1", "not both"),
        ("good --episodes 0", "evaluation.episodes cannot be 0"),
        ("good --env Pendulum-v1", "does not fit Pendulum-v1"),
        ("good --by reward", "did you mean env_reward?"),
        ("good --csv mine.csv", "--force"),
        ("good --zoo mine.csv", "mine.csv"),
        ("bad/code.safetensors --set env.wrappers.0.kwargs.by=2", "--set 'env.wrappers=["),
    ],
)
def test_wrong_input_is_refused_in_one_line(
    footfall, model_at, tmp_path, monkeypatch, arguments, words
):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        model_at(tmp_path / f"good/{name}.safetensors")
    model_at(tmp_path / "bad/code.safetensors", wrappers=(WrapperConfig("planted:Wrapper"),))
    model_at(tmp_path / "bad/advised.safetensors", teacher="planted:advice")
    model_at(tmp_path / "bad/taught.safetensors", teacher="other.safetensors")
    (tmp_path / "bad/torn.safetensors").write_text("half")
    (tmp_path / "mine.csv").write_text("mine")
    before = files_in(tmp_path)
    status, out, errors = footfall("evaluate", *arguments.split())
    (line,) = errors.splitlines()
    assert (status, out, files_in(tmp_path)) == (2, "", before)
    assert words in line


NOTE = "replay seeded by the scripted experts"
ODD = "=far\x1b[2J"
GOALS = {"near": [0.5, 0], ODD: [1.5, 0], "north": [0, 1], "west": [-1, 0]}
TASKS = [
    {"id": POINT_GOAL, "name": name, "kwargs": {"goal": goal}, "held_out": name == "west"}
    for name, goal in GOALS.items()
]
# Five steps reach only the near goal. Twenty pass both that lie east, and end beyond them.
SETTINGS = {
    "env": {"tasks": TASKS, "time_limit": 5},
    "algo": "td3",
    "evaluation": {"env": {"time_limit": 20}, "episodes": 2},
}
HEADINGS = {"000001": [0, 0.99], "000002": [0.99, 0], "000003": [-0.99, 0]}


class UntilIdle(threading.Event):
    def wait(self, timeout=None):
        self.set()


class InThisProcess:
    """A worker's own player, without the cost of starting a worker."""

    size, restarts, busy_seconds = 1, 0, 0.0

    def sources(self, env):
        return {}

    def run(self, model, env, seeds, cancel):
        policy, shift = Model.decode(model).exact_policy(), Shift()
        player = Player(env, policy.spaces, None, {}, width=1)
        player.accept(Jobs(model, env, tuple(seeds)), policy)
        while player.unfinished:
            player.step(shift)
        return shift.episodes


def test_each_task_is_scored_from_a_runs_evaluator_to_the_commands(footfall, memory_hub, tmp_path):
    def checkpoint(orders, id):
        model = Model.of(policy, config.env, Origin("a-run", id, note=NOTE))
        model.weights["actor.out.weight"][:] = 0
        model.weights["actor.out.bias"][:] = np.arctanh(HEADINGS[id])
        return model

    config, zoo, table = Sources(None, (SETTINGS,)).config(), Zoo(tmp_path), tmp_path / "table.csv"
    policy = Policy(describe(config.stage_envs).spaces, config.algorithm)
    orders = Broadcast("a-run", "scoring", 0, 1, 1, 0, True, 0, 0, {}, {}, tuple(HEADINGS), "")
    Topic(memory_hub, Broadcast).post(orders)
    settings = config.evaluation, config.zoo, config.stage_envs
    Evaluator(*settings, zoo, memory_hub, InThisProcess(), checkpoint).run(UntilIdle())

    assert zoo.find().id == "000002"
    *_, last = json.loads(footfall("zoo", "list", tmp_path, "--json")[1])
    assert (last["episodes"], last["success_rate"], last["held_out_success_rate"]) == (4, 0, 1)
    assert (last["records"], last["tasks"][-1]["name"]) == ([], "west")
    listed = footfall("zoo", "list", tmp_path)[1]
    assert [line.split() for line in listed.splitlines()[-5:]] == [
        ["task", "000002", "000003"],
        ["=far\\x1b[2J", "100%", "0%"],
        ["near", "100%", "0%"],
        ["north", "0%", "0%"],
        ["west", "(held", "out)", "0%", "100%"],
    ]
    assert NOTE in listed
    logged = map(json.loads, (zoo.folder / "episodes.jsonl").read_text().splitlines())
    tasks = {line["task"]: line["held_out"] for line in logged}
    assert tasks == {"near": False, ODD: False, "north": False, "west": True}

    options = "--episodes-per-task=3", "--set=evaluation.workers=1", f"--csv={table}"
    evaluated = footfall("evaluate", zoo.file("000002"), *options)[1]
    assert f"Note: {NOTE}" in evaluated
    assert evaluated.splitlines()[-4].split()[:3] == ["=far\\x1b[2J", "3", "100%"]
    with table.open() as file:
        (row,) = csv.DictReader(file)
    assert (row["episodes"], row["length"], row["note"]) == ("12", "20.0", NOTE)
    assert list(row)[24:29] == ["faults", "zoo_id", "error", "env_settings", "note"]
    assert float(row["success_rate"]) == 2 / 3
    assert (row["success_rate[near]"], row["held_out_success_rate[west]"]) == ("1.0", "0.0")
