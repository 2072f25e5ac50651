import numpy as np
import pytest

import footfall
from footfall.core.model_file import Model
from footfall.evaluator.zoo import Zoo
from footfall.services.settings.sources import Sources
from footfall.sims import factory

pytestmark = pytest.mark.usefixtures("opensim")


def test_each_stage_of_learn_to_move_builds_and_shapes_its_reward():
    """The rest of that preset is `prosthetics`."""
    envs = Sources("learn-to-move").config().stage_envs
    assert len(envs) == 3
    for config in envs:
        with factory.make(config) as env:
            env.reset(seed=0)
            _, reward, _, _, info = env.step(np.full(env.action_space.shape, 0.1))
        assert abs(info["shaping_reward"] - reward) > 0


def test_the_fast_preset_goes_on_from_the_shipped_walker_and_is_scored_in_opensim(tmp_path):
    tiny = {
        "env.kwargs.max_frames": 8,
        "evaluation.episodes": 1,
        "actors.envs": 1,
        "learner": {"warmup_steps": 8, "replay_capacity": 100},
        "curriculum.0.steps": 24,
        "curriculum.1.steps": 2,
        "start.model": "prosthetic-walker",
    }
    result = footfall.train(
        "prosthetics-fast", **tiny, run_dir=tmp_path, one_process=True, progress=False
    )
    assert (result.stopped_by, result.steps, result.best.stage) == ("curriculum", 26, 1)
    zoo = Zoo(tmp_path)
    headers = [Model.decode(zoo.model(each.id)).header for each in zoo.entries() if each.records]
    assert {header.env.id for header in headers} == {"footfall/Prosthetics-v0"}
    assert {header.origin.note for header in headers} == {"model prosthetic-walker"}


@pytest.mark.parametrize(
    ("preset", "stages"),
    [("prosthetics", 5), pytest.param("learn-to-move", 3, marks=pytest.mark.long)],
)
def test_a_preset_runs_through_every_stage_on_tiny_budgets(user, preset, stages):
    tiny = ["env.kwargs.max_frames=12", "evaluation.episodes=1", "algorithm.batch_size=8"]
    tiny += ["learner.warmup_steps=4", "learner.replay_capacity=100", "algorithm.heads=3"]
    tiny += [f"curriculum.{stage}.steps=7" for stage in range(stages)]
    result = user.json("train", preset, "--run-dir", "run", *(f"--set={each}" for each in tiny))

    assert result["stopped_by"] == "curriculum"
    holders = [e for e in user.json("zoo", "list", "run") if "shaping_reward" in e["records"]]
    assert [entry["stage"] for entry in holders] == list(range(stages))
    assert all(entry["shaping_reward"] != entry["env_reward"] for entry in holders)
    assert {(entry["faults"], entry["length"]) for entry in holders} == {(0, 3)}
    assert result["updates"] >= stages
