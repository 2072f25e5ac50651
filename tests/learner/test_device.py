import pytest
import torch

from footfall.core import machine
from footfall.core.config import Config, LearnerConfig
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.reports import Task
from footfall.core.spaces import Spaces
from footfall.learner.defaults import actor_count
from footfall.learner.device import choose_device
from footfall.learner.memory import Footprint


@pytest.mark.parametrize(
    ("device", "step_seconds", "ratio", "actors"),
    [
        ("cpu", 0.0001, None, 1),  # 6,000 steps a second take 0.6 of a core
        ("cpu", 0.0009, None, 6),
        ("cuda", 0.00015, None, 5),  # 30,000 take 4.5
        ("cuda", 0.00015, 1, 1),
        ("cuda", 0.0015, None, 17),  # all but the learner's core and the evaluator's three
        ("cuda", 0.15, None, 18),
    ],
)
def test_there_are_as_many_actors_as_keep_the_learner_busy(
    device, step_seconds, ratio, actors, monkeypatch
):
    monkeypatch.setattr(machine, "cores", lambda: 21)
    monkeypatch.setattr(machine, "memory_bytes", lambda: 2**36)
    config = Config(env=EnvConfig("Pendulum-v1"), learner=LearnerConfig(updates_per_step=ratio))
    task = Task(Spaces.flat(3, 1), (), {}, step_seconds=step_seconds)
    assert actor_count(config, task, device) == actors


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_the_replay_of_an_earlier_run_leaves_room_for_the_next():
    most = int(0.6 * torch.cuda.mem_get_info()[0])
    config, needed = LearnerConfig(), Footprint.of_replay(most // 36, Spaces.flat(3, 1))
    earlier = [torch.empty(most, dtype=torch.uint8, device="cuda")]
    earlier.append(earlier)  # like a learner and its threads, which refer to each other
    with pytest.raises(InputError, match="the spare memory of cuda"):
        choose_device(config, needed)
    del earlier
    assert choose_device(config, needed).type == "cuda"
