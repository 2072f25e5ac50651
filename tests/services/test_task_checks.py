"""Tasks that a run or a zoo could do nothing with are refused before an episode is played."""

import pytest

from footfall.core.errors import InputError
from footfall.evaluator import offline
from footfall.services.settings.sources import Sources
from footfall.services.task_checks import check_tasks
from footfall.sims.registry import POINT_GOAL

TASKS = {"env.tasks": [POINT_GOAL, {"id": POINT_GOAL, "name": "new", "held_out": True}]}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"env.task": "new"}, "cannot train on it"),
        ({"evaluation.env.task": "new"}, "'new' is held out, so its scores cannot choose"),
        ({"start.experts": True}, "has no expert.*leave start.experts off"),
    ],
)
def test_a_run_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        check_tasks(Sources(None, (TASKS, settings)).config())


def test_a_held_out_task_alone_fills_no_zoo(tmp_path):
    env = Sources(None, (TASKS, {"env.task": "new"})).config().env
    with pytest.raises(InputError, match="'new' is held out"):
        offline.check(tmp_path, env, range(3))
