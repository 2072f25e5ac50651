import socket
import subprocess
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from footfall.core.deployment import ServiceConfig
from footfall.core.errors import InputError
from footfall.core.reports import ActorsReport, EvaluatorReport, LearnerReport, Process, Task
from footfall.core.scores import Start, TaskScores, ZooEntry
from footfall.core.spaces import Spaces
from footfall.services import metrics
from footfall.services.metrics import scalars, serve_metrics

PROCESS = Process(4242, "some-host")
ENTRY = ZooEntry(
    id="7",
    stage=0,
    steps=1000,
    updates=500,
    seconds=9.0,
    episodes=10,
    shaping_reward=-3.0,
    env_reward=0.0,
    fall_rate=0.25,
    length=80.0,
    success_rate=None,
    faults=2,
    tasks=(
        TaskScores(
            name='"a"\n', held_out=False, episodes=10, success_rate=0.5, env_reward=1.0, faults=2
        ),
        TaskScores(name="b", held_out=True, episodes=5, success_rate=0.2, env_reward=3.0),
    ),
    shaping_reward_without_falls=None,
    env_reward_without_falls=None,
    seeds=(),
    info={"energy": 12.5},
    start=Start(0, 299, 0.95),
)
REPORTS = (
    LearnerReport(
        steps=1000,
        updates=500,
        start=Start(20, 279, 19.95),
        losses=(("critic_loss", 1.5), ("q", -20.0)),
        malformed_chunks=3,
        disk_free_bytes=0,
        disk_total_bytes=100,
        seconds_left=5.0,
        activity="finished",
    ),
    ActorsReport(
        task=Task(Spaces.flat(3, 1), (), {}, step_seconds=0.15),
        actors=(PROCESS, PROCESS),
        steps=1200,
        shaping_reward=1.0,
        env_reward=2.0,
        info={"energy": 20.0},
    ),
    EvaluatorReport(PROCESS, latest=ENTRY, best=ENTRY, records=(("env_reward", 4.0),)),
)


def scrape(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        return response.read().decode()


@pytest.fixture(scope="module")
def text():
    with serve_metrics(ServiceConfig(), lambda: REPORTS) as url:
        return scrape(url)


@pytest.mark.parametrize(
    "line",
    [
        "# TYPE footfall_learner_steps gauge",
        "# TYPE footfall_actors_steps_total counter",
        "footfall_actors_steps_total 1200.0",
        "footfall_actors_up 2.0",
        'footfall_actors_info_mean{name="energy"} 20.0',
        'footfall_evaluator_info_mean{name="energy"} 12.5',
        "footfall_learner_replay_ratio 0.5",
        "footfall_learner_finished 1.0",
        "footfall_learner_disk_free_bytes 0.0",
        'footfall_learner_loss{term="q"} -20.0',
        'footfall_learner_dropped_chunks_total{reason="malformed"} 3.0',
        "footfall_learner_reset_step 279.0",
        "footfall_learner_reference_steps 300.0",
        "footfall_learner_target_reward 19.95",
        "footfall_evaluator_reset_step 299.0",
        "footfall_evaluator_env_reward 0.0",
        'footfall_evaluator_episode_ratio{score="fall_rate"} 0.25',
        'footfall_evaluator_episode_ratio{score="fault_rate"} 0.2',
        r'footfall_evaluator_task_success_ratio{task="\"a\"\\n"} 0.5',
        'footfall_evaluator_held_out_task_env_reward{task="b"} 3.0',
        'footfall_evaluator_record{score="env_reward"} 4.0',
    ],
)
def test_a_scrape_shows_the_reports(text, line):
    assert line in text.splitlines()


def test_every_metric_follows_the_naming_conventions(text, program):
    assert text.count("# TYPE") == len(metrics.LEARNER + metrics.ACTORS + metrics.EVALUATOR)
    subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)


def test_what_is_unknown_is_absent_rather_than_zero(text):
    assert 'success_rate"' not in text
    at_the_start = scalars([LearnerReport(), ActorsReport(), EvaluatorReport(PROCESS)])
    assert at_the_start["learner/steps"] == 0
    assert not [tag for tag in at_the_start if "reward" in tag or "disk" in tag or "reset" in tag]


def test_scalars_are_the_same_numbers_as_the_metrics(text):
    samples = [sample for each in text_string_to_metric_families(text) for sample in each.samples]
    tags = {
        "/".join([*sample.name.split("_", 2)[1:], *sample.labels.values()]): sample.value
        for sample in samples
    }
    assert scalars(REPORTS) == tags


def test_each_scrape_reads_the_latest_reports():
    reports = []
    with serve_metrics(ServiceConfig(), lambda: reports) as url:
        assert scrape(url) == ""
        reports.append(ActorsReport(steps=5))
        assert "footfall_actors_steps_total 5.0" in scrape(url)
        assert "footfall_learner" not in scrape(url)


def test_a_taken_port_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config = ServiceConfig(metrics_port=taken.getsockname()[1])
        with pytest.raises(InputError, match=r"metrics_port.*in use"), serve_metrics(config, list):
            pass
