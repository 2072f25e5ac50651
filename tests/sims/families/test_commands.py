"""Each family trains, is evaluated and gives a video, through the command and by its id alone."""

import json

import imageio_ffmpeg
import numpy as np
import pytest
from family_marks import case

STEPS = 24  # in an episode
SAC = {"learner.warmup_steps": 64, "learner.head_start": 0, "learner.replay_capacity": 1000}
PPO = {"algorithm.name": "ppo", "algorithm.round_steps": 64, "algorithm.batch_size": 32}
BRIEF = {
    "stop.steps": 128,
    "env.time_limit": STEPS,
    "one_process": True,  # `rollout` then builds each env on a Ray worker
    "actors.envs": 1,
    "evaluation.episodes": 1,
    "evaluation.duel_episodes": 0,
}
# Settings, whether it reports successes and falls, and the seconds that a step stands for.
FAMILIES = {
    "dm_control/walker-walk-v0": (SAC, False, False, 0.025),
    "Meta-World/reach-v3": (SAC | {"env.teacher": "expert"}, True, False, 0.0125),
    "myoChallengeOslRunFixed-v0": (SAC, True, True, 0.005),
    "BabyAI-GoToObjMaze-v0": (PPO | {"env.teacher": "expert"}, True, False, 0.1),
    "ALE/Pong-v5": (PPO, False, False, 4 / 60),
}


@pytest.fixture(scope="module")
def results(request, lasting_user):
    """By id, for the cases that are to run. They share one `rollout`."""
    user = lasting_user
    ids = [
        item.callspec.params["env_id"]
        for item in request.session.items
        if item.module is request.module and not item.get_closest_marker("skipif").args[0]
    ]
    before = set(user.folder.iterdir())

    def run(*arguments):
        done = user.run(*arguments, "--json", timeout=600)
        assert done.returncode == 0, done.stderr
        assert "warn" not in done.stderr.lower(), done.stderr
        result = json.loads(done.stdout)
        return result if isinstance(result, list) else [result]

    found = {}
    for index, env_id in enumerate(ids):
        settings = [f"--set={key}={value}" for key, value in (BRIEF | FAMILIES[env_id][0]).items()]
        found[env_id] = run("train", "--env", env_id, "--run-dir", f"runs/{index}", *settings)
    models = [
        user.folder / f"runs/{index}/zoo/{found[env_id][0]['best']['id']}.safetensors"
        for index, env_id in enumerate(ids)
    ]
    options = "--video=runs/film.mp4", "--seed=1000000", "--set=evaluation.workers=1"
    for row in run("rollout", *models, *options):
        found[row["env"]["id"]].append(row)
    assert {path.name for path in set(user.folder.iterdir()) - before} == {"runs"}
    return found


@pytest.mark.parametrize("env_id", [*map(case, FAMILIES)])
def test_it_trains_is_evaluated_and_gives_a_video(env_id, results, lasting_user):
    _, has_success, has_falls, step_seconds = FAMILIES[env_id]
    trained, filmed = results[env_id]
    assert trained["updates"] > 0
    # Another process, on the same seed.
    assert filmed["env_reward"] == pytest.approx(trained["best"]["env_reward"], rel=1e-4)
    for scores in trained["best"], filmed:
        assert scores["length"] == STEPS
        assert (scores["success_rate"] is not None) == has_success
        assert (scores["fall_rate"] is not None) == has_falls

    reader = imageio_ffmpeg.read_frames(str(lasting_user.folder / filmed["video"]))
    about, *frames = reader
    assert len(frames) == pytest.approx(STEPS * step_seconds * about["fps"], abs=2)
    first, last = (np.frombuffer(frames[index], np.uint8).astype(int) for index in (0, -1))
    assert first.std() > 10
    if not env_id.startswith("BabyAI"):  # where an untrained policy may stand still
        assert np.abs(last - first).max() > 50
