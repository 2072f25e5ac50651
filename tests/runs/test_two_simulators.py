from footfall import train
from footfall.core.model_file import Model
from footfall.evaluator.zoo import Zoo
from footfall.services.progress_files import read_status


def test_a_run_trains_in_one_simulator_then_another_and_is_scored_in_the_second(tmp_path):
    """A step pays 1. `Clock` has a limit of 10 steps, and `Endless` runs on to the end at 25."""
    lengths, real = [], {"id": "toy_envs:Endless-v0"}
    settings = {
        "env": {"id": "toy_envs:Clock-v0", "kwargs": {"terminate_at": 25}},
        "curriculum": [{"steps": 40}, {"env": real, "steps": 50, "keep_replay": True}],
        "evaluation": {"env": real, "episodes": 1},
        "learner": {"warmup_steps": 16, "replay_capacity": 200},
        "actors.envs": 1,
    }
    train(
        **settings,
        run_dir=tmp_path,
        one_process=True,
        progress=False,
        on_episode=lambda episode: lengths.append(episode.length),
    )
    assert lengths == [10, 10, 10, 10, 25, 25]
    assert read_status(tmp_path).replay_size == 90
    zoo = Zoo(tmp_path)
    assert {(entry.stage, entry.env_reward) for entry in zoo.entries()} == {(0, 25), (1, 25)}
    assert Model.decode(zoo.model(zoo.find().id)).header.env.id == real["id"]
