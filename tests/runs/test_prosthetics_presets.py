import pytest

pytestmark = pytest.mark.usefixtures("opensim")


@pytest.mark.parametrize(("preset", "stages"), [("prosthetics", 5), ("learn-to-move", 3)])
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
