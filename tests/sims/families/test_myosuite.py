import os
import subprocess
import sys

import numpy as np
import pytest
from family_marks import marks

import footfall

pytestmark = marks("myoLeg")


@pytest.mark.parametrize(
    ("env_id", "success"), [("myoLegWalk-v0", None), ("myoChallengeOslRunFixed-v0", False)]
)
def test_a_limp_body_falls(env_id, success):
    env = footfall.make(env_id)
    env.reset(seed=0)
    falls, terminated, truncated = [], False, False
    while not (terminated or truncated):
        _, _, terminated, truncated, info = env.step(env.action_space.low)
        falls.append(info["fell"])
    assert falls == [False] * (len(falls) - 1) + [True]
    assert info.get("success") == success


@pytest.mark.parametrize(("place", "success"), [((0, -60), True), ((5, 0), False)])
def test_neither_the_finish_nor_the_side_of_the_track_is_a_fall(place, success):
    env = footfall.make("myoChallengeOslRunFixed-v0")
    env.reset(seed=0)
    env.unwrapped.data.qpos[:2] = place
    _, _, terminated, _, info = env.step(env.action_space.low)
    assert (terminated, info["fell"], info["success"]) == (True, False, success)


def test_success_is_as_myosuite_judges_it():
    env = footfall.make("myoElbowPose1D6MRandom-v0")
    ours, theirs = [], []
    for seed in range(12):
        env.reset(seed=seed)
        env.action_space.seed(seed)
        infos = [env.step(env.action_space.sample())[4] for _ in range(40)]
        path = {"env_infos": {"solved": np.array([info["solved"] for info in infos])}}
        theirs.append(env.unwrapped.evaluate_success([path]) == 100)
        ours.append(any(info["success"] for info in infos))
        assert "fell" not in infos[-1]
    assert ours == theirs
    assert set(ours) == {True, False}


def test_a_task_that_would_download_says_so_and_does_not(tmp_path):
    code = """
import sys, footfall, huggingface_hub.constants
def refuse(name, _):
    if name in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit(name)
sys.addaudithook(refuse)
footfall.make("myoFullBodyDirectional-v0")
"""
    variables = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=variables | {"HF_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.stderr.endswith("run once with HF_HUB_OFFLINE=0\n")


def test_a_mirrored_state_and_action_give_the_mirrored_step():
    import mujoco
    import torch

    body, twin = (footfall.make("myoLegWalk-v0").unwrapped for _ in range(2))
    mirror, rng = body.mirror(), np.random.default_rng(0)
    twin.reset(seed=0)
    observation, _ = body.reset(seed=0)
    seen, errors, terminated = [], [], False
    while not terminated:
        image = mirror.observation(torch.tensor(observation)).numpy()
        twin.data.qpos[:] = [-body.data.qpos[0], body.data.qpos[1], *image[:33]]
        twin.data.qvel[:], twin.data.act[:] = image[33:67] / body.dt, image[-80:]
        twin.steps = body.steps + body.hip_period // 2
        mujoco.mj_forward(twin.model, twin.data)
        action = rng.random(80, np.float32)
        observation, reward, terminated, _, _ = body.step(action)
        twins = twin.step(mirror.action(torch.tensor(action)).numpy())
        # The task's target heading is 0.05° off the y axis.
        assert twins[1:3] == (pytest.approx(reward, abs=0.05), terminated)
        seen.append(observation)
        errors.append(twins[0] - mirror.observation(torch.tensor(observation)).numpy())
    assert len(seen) > 20
    np.testing.assert_array_less(np.abs(errors).max(0), 0.01 * np.std(seen, 0) + 1e-5)
