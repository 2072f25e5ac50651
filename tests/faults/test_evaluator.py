"""The evaluator's loop on real checkpoints and a real zoo, with episodes that are made up."""

from dataclasses import replace

import pytest

import footfall
from footfall.core.env_config import EnvChanges
from footfall.core.errors import InputError, RunError
from footfall.core.evaluation_config import EvaluationConfig, ZooConfig
from footfall.core.model_file import Model
from footfall.core.records import Broadcast
from footfall.core.reports import ActorsReport, EvaluatorReport, Task
from footfall.core.scores import Episode
from footfall.core.wire import Topic, fingerprint
from footfall.evaluator.loop import Evaluator
from footfall.evaluator.zoo import Zoo
from footfall.learner.loop import Learner
from footfall.learner.requests import Requests
from footfall.services.cli.zoo import fetch


class Scripted:
    """Each new model's episodes are like the next of `script`. The learner then has no more."""

    size, restarts, busy_seconds = 1, 0, 0.0

    def __init__(self, script, source):
        self.script, self.source, self.models = list(script), source, {}

    def sources(self, env):
        return {"the module pay": self.source}

    def run(self, model, env, seeds, cancel):
        id = Model.decode(model).header.origin.checkpoint
        if id not in self.models:
            self.models[id] = self.script.pop(0)
        return [replace(self.models[id], seed=seed) for seed in seeds]


def earning(*returns):
    return [Episode(0, value, value) for value in returns]


@pytest.fixture
def evaluate(training, memory_hub, tmp_path, within):
    def run(script, orders=None, source="first", **settings):
        orders = orders or Broadcast("a-run", "training", 0, 1, 1, 0, True, 0, 0, {}, {}, (), "")
        Topic(memory_hub, Broadcast).post(replace(orders, checkpoints=training.unscored))
        zoo, stop, workers = Zoo(tmp_path), within(20), Scripted(script, source)

        def checkpoint(orders, id):
            if not workers.script:
                stop.set()
                raise RunError("the learner is away")
            return training.checkpoints.model(id)

        Evaluator(
            *(
                EvaluationConfig(**settings),
                ZooConfig(),
                training.config.stage_envs,
                zoo,
                memory_hub,
            ),
            workers=workers,
            fetch=checkpoint,
        ).run(stop)
        return zoo

    return run


def test_a_corrupt_checkpoint_does_not_hold_up_later_ones(training, evaluate):
    file = training.checkpoints.folder / "000001.safetensors"
    file.write_bytes(file.read_bytes()[:-1] + b"?")
    assert [entry.id for entry in evaluate(earning(1)).entries()] == ["000002"]


@pytest.mark.parametrize("index", ["{", None], ids=["damaged", "missing"])
def test_the_zoo_keeps_its_records_without_its_index(evaluate, index):
    folder = evaluate(earning(1, 9, 2)).folder
    (folder / "index.json").write_text(index) if index else (folder / "index.json").unlink()
    (folder / ".000009.safetensors.partial").write_text("from a killed write")
    zoo = evaluate(earning(3))
    assert [(entry.id, entry.env_reward) for entry in zoo.entries()] == [
        ("000001", 1),
        ("000002", 9),
        ("000004", 3),
    ]
    assert (zoo.run, zoo.find().id) == ("a-run", "000002")
    assert not list(folder.glob(".*"))


def test_an_env_that_always_fails_in_evaluation_stops_the_run_with_its_words(
    training, evaluate, memory_hub
):
    zoo = evaluate([Episode(0, 100, 100, fault="the integrator gave up")] * 6)
    assert [(entry.id, entry.records) for entry in zoo.entries()] == [("000005", ())]
    with pytest.raises(RunError, match="the integrator gave up"):
        Learner(training, memory_hub, Requests(1), "").train()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"seed": 5}, "another evaluation.seed"),
        ({"episodes": 3}, "another evaluation.seed"),
        ({"env": EnvChanges(time_limit=3)}, "another evaluation.seed"),
        ({"source": "edited"}, "the module pay has changed"),
    ],
)
def test_a_restarted_evaluator_adds_no_score_that_does_not_compare(
    evaluate, memory_hub, changes, words
):
    before = evaluate(earning(1)).entries()
    assert evaluate(earning(2, 3), **changes).entries() == before
    assert words in Topic(memory_hub, EvaluatorReport).read().failure


def test_the_first_score_needs_the_learners_settings_and_the_actors_files(
    training, evaluate, memory_hub
):
    training.config = replace(training.config, evaluation=EvaluationConfig(seed=5))
    task = Task(training.spaces, training.config.stage_envs, {"the module pay": "first"})
    Topic(memory_hub, ActorsReport).post(ActorsReport(task))
    orders = Learner(training, memory_hub, Requests(1), "", fingerprint(task))._broadcast()
    for changes, words in ({}, "not the learner's"), ({"seed": 5, "source": "new"}, "has changed"):
        assert evaluate(earning(1, 2), orders, **changes).entries() == []
        assert words in Topic(memory_hub, EvaluatorReport).read().failure
    assert evaluate(earning(1), orders, seed=5).entries()


def test_a_zoo_model_with_zeroed_weights_is_refused(evaluate, tmp_path):
    file = evaluate(earning(1)).file("1")
    (data := bytearray(file.read_bytes()))[-1000:-500] = bytes(500)
    file.write_bytes(data)
    for attempt in lambda: footfall.load(file), lambda: fetch(str(tmp_path), tmp_path / "out"):
        with pytest.raises(InputError, match="is damaged"):
            attempt()
