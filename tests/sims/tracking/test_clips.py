"""The two CMU clips in dm_control's wheel, on its humanoid."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import footfall

dm_control = pytest.importorskip("dm_control")
h5py = pytest.importorskip("h5py")

HUMANOID, CLIP = "footfall/CMUHumanoid-v0", "cmuv2019_001"
SHIPPED = Path(dm_control.__file__).parent / "locomotion/mocap/test_trajectories.h5"


@pytest.fixture(scope="module")
def frames():
    with h5py.File(SHIPPED) as file:
        walker = file[f"{CLIP}/walkers/walker_0"]
        return {name: walker[name][:].T for name in ("joints", "body_positions")}


@pytest.fixture(scope="module")
def actions(frames):
    """Each aims at the next frame, by dm_control's own rule."""
    footfall.make(HUMANOID)  # which chooses dm_control's OpenGL
    from dm_control.locomotion.walkers import CMUHumanoidPositionControlled

    aim = CMUHumanoidPositionControlled().cmu_pose_to_actuation
    return np.clip([aim(joints) for joints in frames["joints"][1:]], -1, 1)


def test_a_clip_alone_has_its_own_poses_and_perfect_rewards(frames):
    env = footfall.track(HUMANOID, clip=CLIP, start_step=2)
    assert (env.reference.actions, env.reference.rewards.tolist()) == (None, [1] * 7)
    assert env.course.measured
    env.reset(options={"reset_step": 3})
    assert env.body.pose().bodies.ravel() == pytest.approx(frames["body_positions"][5])
    assert sorted(env.body.pose().angles) == sorted(frames["joints"][5])


def test_actions_are_measured_against_the_clip(frames, actions, save_actions, assert_exact):
    env = footfall.track(HUMANOID, save_actions(actions[3:]), clip=CLIP, start_step=3)
    _, pose, reward, _, info = assert_exact(env, [0, 2, 5])[-1]
    # dm_control's termination error, from the file's own positions
    joints = [env.unwrapped.data.joint(each.full_identifier).qpos[0] for each in mocap_joints(env)]
    bodies = np.abs(pose.bodies.ravel() - frames["body_positions"][9]).mean()
    expected = (bodies + np.abs(joints - frames["joints"][9]).mean()) / 2
    assert info["tracking_error"] == pytest.approx(expected)
    assert 0 < reward < 1


def mocap_joints(env):
    return env.unwrapped._walker.mocap_joints


def test_actions_that_leave_the_clip_name_the_step(actions, save_actions, refusal):
    wrong = actions.copy()
    wrong[5:] = 1
    assert "at step 5, the actions of" in refusal(HUMANOID, save_actions(wrong), clip=CLIP)
    message = refusal(HUMANOID, save_actions(actions), clip=CLIP, start_step=4)
    assert message.startswith("at step 5, ")
    assert "past the end of the clip" in message


def test_a_wrong_clip_or_body_is_named(refusal, tmp_path):
    assert "did you mean cmuv2019_002?" in refusal(HUMANOID, clip="cmu2019_002")
    assert f"give --env {HUMANOID}" in refusal("Humanoid-v5", clip=CLIP)
    later = {"version": 2020, "step_seconds": 0.03}
    assert "version=2019 --set env.kwargs.step_seconds=0.05" in refusal(
        HUMANOID, clip=CLIP, kwargs=later
    )
    assert "there is no file" in refusal(HUMANOID, clip=CLIP, clips=tmp_path / "all.h5")
    assert "no file of dm_control's" in refusal(HUMANOID, clip=CLIP, clips=__file__)


def test_only_the_named_clip_of_a_data_set_counts(tmp_path):
    def sources():
        return footfall.track(HUMANOID, clip="CMU_069_02", clips=path).reference_sources

    shutil.copyfile(SHIPPED, path := tmp_path / "all.h5")
    with h5py.File(path, "r+") as file:
        file.move(CLIP, "CMU_069_02")
    before = sources()
    with h5py.File(path, "r+") as file:
        del file["cmuv2019_002/walkers"]
    assert sources() == before
    with h5py.File(path, "r+") as file:
        file["CMU_069_02/walkers/walker_0/joints"][0, 4] += 0.01
    assert sources() != before
