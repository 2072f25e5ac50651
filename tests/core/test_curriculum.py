import pytest

from footfall.core.config import StageConfig
from footfall.core.curriculum import Curriculum
from footfall.core.records import Broadcast
from footfall.core.reports import EvaluatorReport, Process
from footfall.core.scores import Episode, ZooEntry
from footfall.core.wire import Topic
from footfall.evaluator.scoring import score
from footfall.learner.loop import Learner
from footfall.learner.requests import Requests


def entry(id, stage=0, **tasks):
    """A task's result is a return, or a list of its episodes' successes."""
    episodes = [
        Episode(
            0,
            env_reward=0 if isinstance(each, bool) else each,
            task=name,
            length=1,
            success=each if isinstance(each, bool) else None,
            held_out=name == "unseen",
        )
        for name, result in tasks.items()
        for each in (result if isinstance(result, list) else [result])
    ]
    scores = vars(score(episodes))
    return ZooEntry(**scores, id=f"{id:06d}", stage=stage, steps=0, updates=0, seconds=0)


def test_a_solved_task_falls_to_the_floor_and_rises_when_it_is_forgotten():
    curriculum = Curriculum([StageConfig()])
    for id in range(20):
        curriculum.note(entry(id, easy=[True], half=[True, False], hard=[False], unseen=[False]))
    assert curriculum.task_weights() == pytest.approx({"easy": 0.2, "half": 0.6, "hard": 1}, 1e-4)
    for _ in range(3):  # the evaluator repeats its report
        curriculum.note(entry(20, easy=[False]))
    assert curriculum.task_weights()["easy"] == pytest.approx(0.6, 1e-4)


def test_without_successes_a_rising_return_is_favoured_whatever_its_scale():
    curriculum = Curriculum([StageConfig()])
    for id in range(12):
        curriculum.note(entry(id, flat=1000 * min(id, 2), slow=id / 1000, fast=50 * id - 900))
    weights = curriculum.task_weights()
    assert [weights["slow"], weights["fast"]] == pytest.approx([1, 1])
    assert 0.2 <= weights["flat"] < 0.25


def test_a_new_stage_weighs_its_tasks_anew():
    curriculum = Curriculum([StageConfig()] * 2)
    curriculum.note(entry(1, easy=[True], hard=[False]))
    curriculum.advance(100, 1)
    curriculum.note(entry(2, easy=[True], hard=[False]))
    assert curriculum.task_weights() == {}


@pytest.mark.parametrize(
    ("sampling", "weights"), [("learning", {"east": 0.6, "west": 1}), ("uniform", {})]
)
def test_the_learner_broadcasts_the_weights(new_training, memory_hub, sampling, weights):
    training = new_training({"env": "footfall/FourGoals-v0", "env.task_sampling": sampling})
    report = EvaluatorReport(Process(1, "host"), latest=entry(0, east=[True], west=[False]))
    Topic(memory_hub, EvaluatorReport).post(report)
    requests = Requests(1)
    requests.stop = True
    learner = Learner(training, memory_hub, requests, "")
    learner.train()
    learner.wait_for_scores()
    assert Topic(memory_hub, Broadcast).read().task_weights == pytest.approx(weights)


def test_the_weights_survive_a_resume(new_training):
    settings = {"env": "footfall/FourGoals-v0", "env.task_sampling": "learning"}
    training, scored = new_training(settings), entry(0, east=[True], west=[False])
    training.curriculum.note(scored)
    training.updates += 1
    training.save()
    resumed = new_training(settings).curriculum
    resumed.note(scored)  # the evaluator reports it again
    assert resumed.tasks == training.curriculum.tasks
    resumed.note(entry(1, east=[True], west=[False]))
    assert resumed.task_weights() == pytest.approx({"east": 0.4, "west": 1})
