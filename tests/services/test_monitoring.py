import json
import math
import re
import shutil
import socket
import subprocess
import time
import urllib.parse
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from footfall.core.deployment import ServiceConfig
from footfall.core.reports import ActorsReport, EvaluatorReport, LearnerReport, Process, Task
from footfall.core.scores import Start, TaskScores, ZooEntry
from footfall.core.spaces import Spaces
from footfall.services.metrics import serve_metrics
from footfall.services.monitoring.dashboard import DASHBOARD, panel_queries

MONITORING = Path(__file__).parents[2] / "services/monitoring"
QUERIES = panel_queries()
PROCESS = Process(1, "host")


def read_yaml(name):
    return YAML(typ="safe").load(MONITORING / name)


def pendulum_reports(seconds):
    """SAC on Pendulum, at 100 steps a second, with a learner that keeps two actors waiting."""
    steps = int(100 * seconds) + 1
    entry = ZooEntry(
        id="1",
        stage=0,
        steps=1,
        updates=1,
        seconds=0.0,
        episodes=10,
        shaping_reward=-900.0,
        env_reward=-900.0,
        fall_rate=None,
        length=200.0,
        success_rate=None,
        faults=0,
        shaping_reward_without_falls=None,
        env_reward_without_falls=None,
        seeds=(),
        info={"energy": 1.0},
        start=Start(0, 199, 0.95),
        tasks=tuple(
            TaskScores(name="a", held_out=held_out, episodes=5, success_rate=0.2, env_reward=-900.0)
            for held_out in (False, True)
        ),
    )
    return {
        "learner": LearnerReport(
            steps=steps,
            updates=steps,
            start=entry.start,
            losses=(("critic_loss", 2.0), ("actor_loss", 30.0), ("q", -30.0), ("temperature", 0.2)),
            waiting_seconds=0.1 * seconds,
            disk_free_bytes=10**11,
            disk_total_bytes=10**12,
            activity="training",
        ),
        "actors": ActorsReport(
            task=Task(Spaces.flat(3, 1), (), {}, step_seconds=1e-4),
            actors=(PROCESS, PROCESS),
            wanted=2,
            steps=steps,
            waiting_seconds=1.8 * seconds,
            shaping_reward=-1000.0,
            env_reward=-1000.0,
            info={"energy": 2.0},
        ),
        "evaluator": EvaluatorReport(
            PROCESS, latest=entry, best=entry, records=(("shaping_reward", -900.0),), evaluations=1
        ),
    }


@pytest.fixture(scope="module")
def ask(program, until, tmp_path_factory):
    """Queries a Prometheus that has the project's config, with other targets and a faster pace."""
    binary, folder = program("prometheus"), tmp_path_factory.mktemp("prometheus")
    began, config = time.monotonic(), read_yaml("prometheus.yml")
    config["global"] = dict.fromkeys(config["global"], "500ms")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def ask(query):
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
            return [float(each["value"][1]) for each in json.load(response)["data"]["result"]]

    def has_history():
        try:
            return ask("count(sum_over_time(up[1m]) >= 4)") == [3]
        except OSError:
            return False

    with ExitStack() as stack:
        for job in config["scrape_configs"]:
            role = job["job_name"]
            assert job["static_configs"] == [{"targets": [f"{role}:9100"]}]
            server = serve_metrics(
                ServiceConfig(),
                lambda role=role: [pendulum_reports(time.monotonic() - began)[role]],
            )
            target = urllib.parse.urlsplit(stack.enter_context(server)).netloc
            job["static_configs"] = [{"targets": [target]}]
        YAML().dump(config, folder / "prometheus.yml")
        shutil.copy(MONITORING / "alerts.yml", folder)
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        prometheus = subprocess.Popen(
            [binary, *options, f"--web.listen-address={address}"], cwd=folder
        )
        stack.enter_context(prometheus)
        stack.callback(prometheus.kill)
        until(has_history)
        yield ask


@pytest.mark.parametrize("panel", QUERIES)
def test_a_panel_has_data_on_a_healthy_run(ask, panel):
    values = ask(QUERIES[panel])
    assert values
    assert all(map(math.isfinite, values))


def test_the_bottleneck_is_the_side_that_waits_less(ask):
    panel = next(p for p in json.loads(DASHBOARD.read_text())["panels"] if p["type"] == "stat")
    [names] = panel["fieldConfig"]["defaults"]["mappings"]
    [value] = ask(QUERIES["Bottleneck: bottleneck"])
    assert names["options"][str(int(value))]["text"] == "Learner"


def test_the_alerts_read_metrics_that_exist(ask):
    selectors = set(
        re.findall(r"footfall_\w+(?:\{.*?\})?", (MONITORING / "alerts.yml").read_text())
    )
    assert selectors
    assert [selector for selector in selectors if not ask(selector)] == []


def test_a_healthy_run_is_watched_and_raises_no_alert(ask):
    assert ask("footfall:training")
    assert not ask("ALERTS")  # not even a pending one


@pytest.mark.parametrize("command", ["check config prometheus.yml", "test rules alerts_test.yml"])
def test_promtool_passes(program, command):
    subprocess.run([program("promtool"), *command.split()], cwd=MONITORING, check=True)


def test_the_panels_use_the_provisioned_datasource():
    [source] = read_yaml("grafana/provisioning/datasources/prometheus.yml")["datasources"]
    panels = [panel for panel in json.loads(DASHBOARD.read_text())["panels"] if "targets" in panel]
    assert {panel["datasource"]["uid"] for panel in panels} == {source["uid"]}
    assert sum(len(panel["targets"]) for panel in panels) == len(QUERIES)
    interval = read_yaml("prometheus.yml")["global"]["scrape_interval"]
    assert source["jsonData"]["timeInterval"] == interval
