import json

import numpy as np
import pytest

import footfall
from footfall.core.env_config import EnvConfig
from footfall.sims.prosthetics.recording import record

PROSTHETICS = "footfall/Prosthetics-v0"
COARSE = {"frame_skip": 2, "accuracy": 1e-2}
FREE = ["pelvis_tilt", "pelvis_list", "pelvis_rotation", "pelvis_tx", "pelvis_ty", "pelvis_tz"] + [
    f"{joint}_{side}"
    for joint in ("hip_flexion", "hip_adduction", "knee_angle", "ankle_angle")
    for side in "rl"
]


def table(units="inDegrees=yes", names=FREE, knee=-100.0, sinks=0.0, gap="\t"):
    """0.2 s at 60 Hz, with the pelvis at 1.5 m/s and the right knee at `knee` a second."""
    rows = [gap.join(["time", *names])]
    for time in np.arange(13) / 60:
        values = {"pelvis_tx": 1.5 * time, "pelvis_ty": 0.94 - sinks * time}
        values["knee_angle_r"] = knee * time
        rows.append(gap.join(map(str, [3 + time, *(values.get(name, 0) for name in names)])))
    return "\n".join(["gait", "version=1", units, "endheader", *rows, ""])


@pytest.fixture
def mot(opensim, tmp_path):
    def mot(text):
        (path := tmp_path / "gait.mot").write_text(text, newline="")
        return path

    return mot


def test_any_start_gives_the_rollout_bit_for_bit(opensim, save_rollout, assert_exact):
    kwargs = COARSE | {"excitation_noise": 0.01}
    path, episodes = save_rollout(EnvConfig(PROSTHETICS, kwargs), 3)
    rows = assert_exact(footfall.track(PROSTHETICS, path, kwargs=kwargs), [0, 2])
    saved = [json.loads(state.tobytes()) for state in episodes[0].states[1:]]
    assert [json.loads(row[0].tobytes()) for row in rows] == saved


@pytest.mark.parametrize(
    "text",
    [
        table(),
        table("inDegrees=no", knee=np.radians(-100)),
        "\ufeff"
        + table("Angles are in degrees.", ["ground_force_vy", *FREE[::-1]], gap="  ")
        .replace("time", "Time")
        .replace("\n", " \r\n\r\n"),
    ],
    ids=["degrees", "radians", "untidy"],
)
def test_a_measured_motion_is_resampled_to_decisions(text, mot):
    env = footfall.track(PROSTHETICS, mot(text))
    assert (env.reference.actions, env.reference.rewards.tolist()) == (None, [1] * 5)
    env.reset(options={"reset_step": 3})
    simulator = env.unwrapped.simulator
    for name, speed in {"knee_angle_r": np.radians(-100), "pelvis_tx": 1.5}.items():
        coordinate = simulator.model.getCoordinateSet().get(name)
        assert coordinate.getValue(simulator.state) == pytest.approx(0.12 * speed)
        assert coordinate.getSpeedValue(simulator.state) == pytest.approx(speed)
    muscle = simulator.skeleton.muscles["vasti_r"]
    assert muscle.getFiberForceAlongTendon(simulator.state) == pytest.approx(
        muscle.getTendonForce(simulator.state), rel=1e-4
    )
    fibres = simulator.model.getMuscles().get("vasti_r").getFiberLength
    stretched = fibres(simulator.state)
    env.reset()
    assert stretched > fibres(simulator.state) + 0.003  # m; a bent knee lengthens them


def test_footfalls_own_motion_files_load(opensim, tmp_path):
    bare = footfall.make(PROSTHETICS, **COARSE, max_frames=4)
    recording = record(bare, lambda _: np.full(19, 0.2), seed=0)
    for path in recording.write_motion(tmp_path / "walk")[:2]:
        poses = footfall.track(PROSTHETICS, path, kwargs=COARSE).reference.poses
        for pose, recorded in zip(poses, recording.poses[::2], strict=True):
            assert pose.bodies == pytest.approx(recorded.placements[:, :, 3], abs=1e-8)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (table().replace("knee_angle_l", "knee_l"), "no column knee_angle_l; did you mean knee_l?"),
        (table(""), "names no units"),
        (table("inDegrees=no"), "too large for radians"),
        (table(sinks=2.5), "at step 3, the pelvis"),
        (table(knee=np.nan), "lacks knee_angle_r"),
        (table()[:-9], "line 18"),
        (table().partition("time")[0], "a row of labels"),
        (table(names=[*FREE, "pelvis_tx"]), "pelvis_tx"),
    ],
    ids=range(8),
)
def test_a_wrong_motion_is_named(text, words, mot, refusal):
    assert words in refusal(PROSTHETICS, mot(text))


def test_a_motion_must_fit_the_envs_frames(mot, refusal):
    assert "max_frames=20" in refusal(PROSTHETICS, mot(table()), kwargs={"max_frames": 19})
