"""OpenSim is the oracle throughout."""

import json

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from footfall.core.errors import InputError
from footfall.sims.prosthetics.recording import record
from footfall.sims.prosthetics.simulator import IntegratorError

pytestmark = pytest.mark.usefixtures("opensim")


@pytest.fixture(scope="module")
def pair(make):
    return make(shaping="sprint"), make("ProstheticsTwin", shaping="sprint", substeps=50)


def actions(seed, count, muscles=19):
    """Some muscles are off, for OpenSim's activation then sinks below its floor."""
    return np.random.default_rng(seed).uniform(-0.4, 0.8, (count, muscles)).clip(0)


def assert_follows(real, twin, decisions):
    """From each of OpenSim's states, with the bounds of a few percent of a feature's size."""
    first, _ = real.reset(seed=0)
    np.testing.assert_allclose(twin.reset(seed=0)[0], first, atol=2e-3)
    for action in actions(1, decisions, len(real.muscle_names)):
        twin.restore_state(real.save_state())
        theirs, ours = real.step(action), twin.step(action)
        errors = np.abs(ours[0] - theirs[0])
        is_rate = np.array(
            [any(of in name for of in ("vel", "sp", "target")) for name in real.feature_names]
        )
        assert errors[~is_rate].max() < 0.01  # which is 1 mm in `near_ground`
        assert np.quantile(errors[is_rate], 0.9) < 0.03
        assert ours[1] == pytest.approx(theirs[1], abs=0.05)
        assert ours[4] == pytest.approx(theirs[4], abs=0.05)


def test_a_decision_ends_where_opensim_s_does(pair):
    real, twin = pair
    assert twin.feature_names == real.feature_names
    assert twin.muscle_names == real.muscle_names
    assert_follows(real, twin, 10)


def test_a_moving_start_and_its_reward_are_the_same_in_both(make):
    real, twin = (
        make(name, shaping="follow", moving_starts=1, substeps=50)
        for name in ("Prosthetics", "ProstheticsTwin")
    )
    assert_follows(real, twin, 2)
    swinging = set()
    for seed in range(8):
        seen = dict(zip(twin.feature_names, twin.reset(seed=seed)[0], strict=True))
        heights = {
            side: seen[f"{foot}.pos.y"] for side, foot in enumerate(("pros_foot_r", "talus_l"))
        }
        swinging.add(max(heights, key=heights.get))
        assert 0.5 <= seen["pelvis.vel.x"] <= 1.5
        assert (
            min(
                abs(seen["pelvis.vel.x"] + seen[f"{foot}.vel.x"])
                for foot in ("pros_foot_r", "talus_l")
            )
            < 0.05
        )
    assert swinging == {0, 1}


def test_forces_are_opensim_s_in_any_pose(pair):
    real, twin = (env.simulator for env in pair)
    rng, parts, touched = np.random.default_rng(0), twin.engine.parts, 0
    for knee in np.linspace(
        -2.3, 0.4, 20
    ):  # far enough to pass the joints' limits and the paths' via points
        pose = {name: rng.uniform(-1, 1, 2) for name in twin.engine.coordinates}
        pose |= {f"knee_angle_{side}": (knee, 1) for side in "rl"}
        pose |= {f"pelvis_{of}": (rng.uniform(-0.2, 0.2), 0) for of in ("tilt", "list")}
        real.place(0, pose | {"pelvis_ty": (rng.uniform(0.75, 0.9), -3)})
        twin.restore(real.save())
        muscles = real.skeleton.muscles.values()
        np.testing.assert_allclose(twin.motion(0), real.motion(0), atol=1e-3)
        lengths = [muscle.getLength(real.state) for muscle in muscles]
        np.testing.assert_allclose(parts.muscles["length"], lengths, atol=2e-5)
        forces = [muscle.getTendonForce(real.state) for muscle in muscles]
        np.testing.assert_allclose(parts.muscles["tension"], forces, atol=5)
        ground = np.sum(real.ground_reactions(range(3)), axis=0)
        np.testing.assert_allclose(parts.spheres["force"].sum(0), ground, rtol=1e-3, atol=1)
        touched += ground[1] > 0
    assert touched >= 5


def test_the_standing_body_falls_as_in_osim_rl(make):
    """Every excitation 0.5, in round 1: osim-rl 2.1.5 falls at frame 99, with −558.02."""
    env, total, fell = make("ProstheticsTwin", round=1, frame_skip=1), 0.0, False
    env.reset()
    while not fell:
        _, reward, fell, _, _ = env.step(np.full(19, 0.5))
        total += reward
    assert env.simulator.frame.index == pytest.approx(99, abs=1)
    assert total == pytest.approx(-558.02, rel=0.02)


@pytest.mark.parametrize("body", [{"prosthetic": False}, {"planar": True}], ids=str)
def test_the_other_bodies_have_twins(make, body):
    assert_follows(make(**body), make("ProstheticsTwin", substeps=50, **body), 3)


def test_an_edit_of_the_model_reaches_the_twin(make, edited_model):
    model = edited_model(("<stiffness>225", "<stiffness>40"), ("<mass>34.2366", "<mass>54.2366"))
    assert_follows(make(model=model), make("ProstheticsTwin", model=model, substeps=50), 3)


def test_a_part_that_the_twin_lacks_is_named(make, edited_model):
    model = edited_model(("Thelen2003Muscle", "Millard2012EquilibriumMuscle"))
    with pytest.raises(InputError, match=r"mine\.osim.*Millard2012EquilibriumMuscle abd_r"):
        make("ProstheticsTwin", model=model)


def test_it_keeps_gymnasium_s_contract(pair):
    with pytest.warns(UserWarning, match="infinity|symmetric"):
        check_env(pair[1], skip_render_check=True)


def test_a_saved_episode_and_its_copy_go_on_alike(pair):
    twin = pair[1]
    twin.reset(seed=3)
    for action in actions(2, 3):
        twin.step(action)
    saved = json.dumps(twin.save_state())
    first = [twin.step(action)[0] for action in actions(3, 3)]
    twin.reset(options={"state": json.loads(saved)})
    np.testing.assert_array_equal([twin.step(action)[0] for action in actions(3, 3)], first)


def test_a_recording_shows_the_twin_s_own_motion_and_leaves_it_alone(make):
    twin = make("ProstheticsTwin", max_frames=12)
    poses = record(twin, lambda _: np.full(19, 0.3), seed=0).poses
    heights = [pose.placements[0, 1, 3] for pose in poses]
    assert heights == pytest.approx([pose.frame.height for pose in poses], abs=1e-9)
    assert len(set(heights)) == 13
    twin.reset(seed=0)
    for _ in range(3):
        twin.step(np.full(19, 0.3))
    assert twin.simulator.frame == poses[-1].frame


def test_a_motion_that_runs_away_is_a_fault_and_a_reset_mends_it(pair):
    twin = pair[1]
    first, _ = twin.reset(seed=0)
    twin.simulator.engine.state.joints[1] = 1e200
    with pytest.raises(IntegratorError, match="frame 1"):
        twin.step(np.zeros(19))
    np.testing.assert_array_equal(twin.reset(seed=0)[0], first)
