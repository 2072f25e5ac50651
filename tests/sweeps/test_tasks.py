"""A multi-task run's scores, from its evaluator to `zoo list` and `evaluate`, on real workers."""

import csv
import json
import math
import sys
import threading

from footfall.core.deployment import RayConfig
from footfall.core.model_file import Model, Origin
from footfall.core.policy import Policy
from footfall.core.records import Broadcast
from footfall.core.wire import Topic
from footfall.evaluator.zoo import Zoo
from footfall.services import roles
from footfall.services.cli.main import main
from footfall.services.ray_start import ray_session
from footfall.services.settings.sources import Sources
from footfall.sims.registry import POINT_GOAL
from footfall.sims.task import describe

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
    "evaluation": {"env": {"time_limit": 20}, "episodes": 2, "cpu_share": 1, "workers": 1},
}
HEADINGS = {"000001": [0, 0.99], "000002": [0.99, 0], "000003": [-0.99, 0]}


class UntilIdle(threading.Event):
    def wait(self, timeout=None):
        self.set()


def test_each_task_is_scored_from_the_run_to_the_command(tmp_path, memory_hub, capfd, monkeypatch):
    def footfall(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["footfall", *map(str, arguments)])
        assert main() == 0
        return capfd.readouterr().out

    def checkpoint(orders, id):
        model = Model.of(policy, config.env, Origin("a-run", id, note=NOTE))
        model.weights["actor.out.weight"][:] = 0
        model.weights["actor.out.bias"][:] = list(map(math.atanh, HEADINGS[id]))
        return model

    config = Sources(None, (SETTINGS,)).config()
    policy = Policy(describe(config.stage_envs).spaces, config.algorithm)
    orders = Broadcast("a-run", "scoring", 0, 1, 1, 0, True, 0, 0, {}, {}, tuple(HEADINGS), "")
    Topic(memory_hub, Broadcast).post(orders)
    zoo, table = Zoo(tmp_path), tmp_path / "table.csv"
    with ray_session(RayConfig()):
        setup = roles.worker_setup(config, 0)
        with roles.evaluator(config, tmp_path, setup, memory_hub, checkpoint) as evaluator:
            evaluator.run(UntilIdle())
        assert evaluator.report.failure is None
        options = "--episodes-per-task=3", "--set=evaluation.workers=1", f"--csv={table}"
        evaluated = footfall("evaluate", zoo.file("000002"), *options)

    assert zoo.find().id == "000002"
    *_, last = json.loads(footfall("zoo", "list", tmp_path, "--json"))
    assert (last["episodes"], last["success_rate"], last["held_out_success_rate"]) == (4, 0, 1)
    assert (last["records"], last["tasks"][-1]["name"]) == ([], "west")
    listed = footfall("zoo", "list", tmp_path)
    assert [line.split() for line in listed.splitlines()[-5:]] == [
        ["task", "000002", "000003"],
        ["=far\\x1b[2J", "100%", "0%"],
        ["near", "100%", "0%"],
        ["north", "0%", "0%"],
        ["west", "(held", "out)", "0%", "100%"],
    ]
    assert NOTE in listed
    logged = map(json.loads, (zoo.folder / "episodes.jsonl").read_text().splitlines())
    duels = {(line["task"], line["held_out"]) for line in logged if line["part"] == "duel"}
    assert duels == {("near", False), (ODD, False), ("north", False)}

    assert f"Note: {NOTE}" in evaluated
    assert evaluated.splitlines()[-4].split()[:3] == ["=far\\x1b[2J", "3", "100%"]
    with table.open() as file:
        (row,) = csv.DictReader(file)
    assert (row["episodes"], row["length"], row["note"]) == ("12", "20.0", NOTE)
    assert float(row["success_rate"]) == 2 / 3
    assert (row["success_rate[near]"], row["held_out_success_rate[west]"]) == ("1.0", "0.0")
