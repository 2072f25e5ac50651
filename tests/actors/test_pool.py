"""A job that takes down its workers. tests/faults has the real crashes."""

from collections import deque

import pytest

from footfall.actors.orders import EpisodeOrder
from footfall.core.env_config import EnvConfig, TaskConfig
from footfall.core.rollouts import Rollout
from footfall.core.scores import Episode
from footfall.sims.registry import POINT_GOAL

ENV = EnvConfig(tasks=tuple(TaskConfig(POINT_GOAL, name, held_out=name == "c") for name in "abc"))


@pytest.mark.parametrize(
    ("first", "task", "held_out"), [(1, "b", False), (4, "c", True), (7, "a", False)]
)
def test_the_rest_of_a_lost_trial_are_faults_of_its_task(first, task, held_out):
    order = EpisodeOrder(
        ENV, deque([1, 4, 7]), model=b"", rollout=Rollout(trial_episodes=3, first_seed=1)
    )
    order.results[first] = whole = Episode(first, length=5)
    order.fail(first, "it died")
    lost = [Episode(first + n, fault="it died", task=task, held_out=held_out) for n in (1, 2)]
    assert order.finished(range(first, first + 3)) == [whole, *lost]
