from dataclasses import replace

import gymnasium
import numpy as np
import pytest

from footfall.core.errors import InputError
from footfall.sims.prosthetics import painter
from footfall.sims.prosthetics.gait_plot import foot_strikes, gait_figure, over_strides
from footfall.sims.prosthetics.recording import RecordGait, record

HALF = np.full(19, 0.5)


@pytest.fixture(scope="module")
def recording(make):
    return record(make(round=1, max_frames=10), lambda observation: HALF, seed=0)


def pixels(picture, colour):
    return (np.abs(picture.astype(int) - colour).max(-1) < 30).sum()


def test_keeps_every_frame_without_changing_the_episode(make):
    plain, recorder = make(), RecordGait(make())
    for env in (plain, recorder, recorder):
        env.reset(seed=0)
        env.step(HALF)
    np.testing.assert_array_equal(plain.step(HALF)[0], recorder.step(HALF)[0])
    assert [pose.seconds for pose in recorder.recording.poses] == pytest.approx(np.arange(9) / 100)


def test_refuses_other_envs():
    with pytest.raises(InputError, match="OpenSim env"):
        RecordGait(gymnasium.make("Pendulum-v1"))


def test_the_picture_shows_bones_activation_and_both_velocities(make):
    env = make(render_mode="rgb_array", frame_skip=6)
    env.reset(seed=0)
    resting = env.render()
    env.step(np.ones(19))
    active = env.render()
    assert (active.shape, active.dtype) == ((480, 848, 3), np.uint8)
    body, dial = np.s_[:, :640], np.s_[100:280, 640:]
    assert pixels(active[body], painter.BONE) > 2000
    assert pixels(resting[body], painter.ACTIVE) < 20 < 1000 < pixels(active[body], painter.ACTIVE)
    assert pixels(active[dial], painter.TARGET) > 100
    assert pixels(active[dial], painter.ACTUAL) > 10


def test_a_model_without_meshes_is_drawn_with_rods(make, edited_model):
    env = make(model=edited_model((".vtp", "_absent.vtp")), render_mode="rgb_array")
    env.reset(seed=0)
    shins = env.render()[340:400, :400].astype(int)
    assert (shins.min(-1) > 110).any(1).all()


@pytest.mark.parametrize(("speed", "fps", "count"), [(1, 25, 4), (2, 28.57, 3)])
def test_the_video_decodes_to_the_painted_frames(recording, tmp_path, speed, fps, count):
    import imageio_ffmpeg

    recording.write_video(tmp_path / "walk.mp4", speed=speed)
    facts, *frames = imageio_ffmpeg.read_frames(str(tmp_path / "walk.mp4"))
    assert (facts["fps"], len(frames)) == (fps, count)
    last = np.frombuffer(frames[-1], np.uint8).reshape(480, 848, 3).astype(int)
    errors = [
        np.abs(last - recording.env.painter.paint(recording.poses[i])).mean() for i in (0, -1)
    ]
    assert errors[1] < min(errors[0], 4)


def test_opensim_reads_the_motion_back(opensim, recording, tmp_path):
    motion, states, forces = map(str, recording.write_motion(tmp_path / "walk"))
    model = opensim.Model(str(recording.env.simulator.path))
    for coordinate in model.getCoordinateSet():
        coordinate.setDefaultLocked(False)  # the reader leaves locked coordinates unset
    model.initSystem()
    trajectory = opensim.StatesTrajectory.createFromStatesStorage(model, states)
    fifth = trajectory.get(5)
    model.realizeDynamics(fifth)
    pelvis = model.getBodySet().get("pelvis").getPositionInGround(fifth).to_numpy()
    assert (trajectory.getSize(), fifth.getTime()) == (11, pytest.approx(0.05))
    assert pelvis == pytest.approx([0.012703, 0.941715, -0.000487], abs=1e-6)  # the reference

    assert opensim.Storage(motion).isInDegrees()
    table = opensim.TimeSeriesTable(motion)
    model.getSimbodyEngine().convertDegreesToRadians(table)
    for coordinate in model.getCoordinateSet():
        column = table.getDependentColumn(coordinate.getName())
        assert column[5] == pytest.approx(coordinate.getValue(fifth))

    # Newton: the ground's forces and gravity are all that accelerate the mass centre.
    model.realizeAcceleration(fifth)
    net = model.calcMassCenterAcceleration(fifth).to_numpy() - model.getGravity().to_numpy()
    storage = opensim.Storage(forces)
    total = np.zeros(3)
    for side in "rl":
        names = f"ground_force_{side}_v", f"ground_force_{side}_p", f"ground_torque_{side}_"
        load = opensim.ExternalForce(storage, *names, "pelvis", "ground", "ground")
        load.setName(f"load_{side}")
        model.addForce(load)
        model.finalizeConnections()
        total += load.getForceAtTime(0.05).to_numpy()
    assert total == pytest.approx(72.17025 * net, abs=1e-3)


def test_never_replaces_a_file_unasked(recording, tmp_path):
    for name in ("walk.mp4", "walk.png", "walk_forces.mot"):
        (tmp_path / name).write_text("mine")
    for write, name in (
        (recording.write_video, "walk.mp4"),
        (recording.write_gait_plot, "walk.png"),
        (recording.write_motion, "walk"),
    ):
        with pytest.raises(InputError, match="exists"):
            write(tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"] * 3
    recording.write_gait_plot(tmp_path / "walk.png", overwrite=True)
    assert (tmp_path / "walk.png").read_bytes().startswith(b"\x89PNG")
    assert len(list(tmp_path.iterdir())) == 3


def test_names_a_path_that_cannot_be_written(recording, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot write"):
        recording.write_motion(tmp_path / "file" / "walk")
    with pytest.raises(InputError, match=r"must end in \.mp4"):
        recording.write_video(tmp_path / "walk.txt")


def test_a_bounce_is_no_foot_strike():
    loads = [1] * 5 + [0] * 20 + [1] * 3 + [0] * 2 + [1] * 30 + [0.04] * 15 + [1]
    assert foot_strikes(loads) == [25, 75]


def test_a_scuff_in_mid_swing_is_no_foot_strike_and_hides_none():
    stance, scuff = [0.1, 1.5] + [0.8] * 28, [0.1, 0.3, 0.1]
    swing = [0] * 13 + scuff + [0] * 14  # a scuff far from both stances
    late = [0] * 22 + scuff + [0] * 5  # and one just before the landing
    assert foot_strikes(stance + swing + stance + late + stance) == [60, 120]
    assert foot_strikes(swing) == []


def test_strides_are_stretched_to_the_same_length():
    curves = over_strides(np.arange(40.0)[:, None], [0, 10, 30])
    assert curves[:, 0, [0, 50, 100]].tolist() == [[0, 5, 10], [10, 20, 30]]


def test_the_gait_plot_averages_each_leg_from_its_own_strikes(recording):
    simulator = recording.env.simulator
    names = [coordinate.getName() for coordinate in simulator.model.getCoordinateSet()]
    poses = []
    for index in range(200):  # strides of 50 frames, the left half a stride later
        phases = np.array([index, index + 25]) % 50 / 50
        coordinates = np.zeros(len(names))
        knees = [names.index("knee_angle_r"), names.index("knee_angle_l")]
        coordinates[knees] = np.radians([40, 20]) * np.cos(2 * np.pi * phases)
        forces = np.outer(phases < 0.6, [0, 700, 0, 0, 0, 0])
        poses.append(replace(recording.poses[0], ground_reactions=forces, coordinates=coordinates))
    figure = gait_figure(poses, simulator)
    (knee,) = (panel for panel in figure.axes if panel.get_title() == "Knee extension")
    right, left = (line.get_ydata()[[0, 50, 100]] for line in knee.lines)
    assert (right, left) == (pytest.approx([40, -40, 40]), pytest.approx([20, -20, 20]))
