import cmath
import math

import numpy as np
import pytest


def test_match_the_winners_trace(make, reference, trace):
    env = make(speed=1.25)
    with np.load(reference("walker_2018.npz")) as walker:
        assert list(env.feature_names) == walker["feature_names"].tolist()
    observation, _ = env.reset()
    for features, excitations, pelvis in zip(
        trace["features"], trace["excitations"], trace["pelvis_position"], strict=True
    ):
        np.testing.assert_allclose(observation, features, rtol=0, atol=1e-12)
        frame = env.simulator.frame
        assert (frame.position.real, frame.height, -frame.position.imag) == pytest.approx(pelvis)
        observation = env.step(excitations)[0]


@pytest.mark.parametrize(
    ("name", "target", "expected"),
    [
        # The walker stands still and faces along x; the imaginary part is to its left.
        ("Prosthetics", "1+1j", [1, -1, math.sqrt(2), math.pi / 4]),
        ("Prosthetics", "-0.2-0.2j", [-0.2, 0.2, math.sqrt(0.08), math.pi / 4]),
        ("Prosthetics", "0", [0, 0, 0, 0]),
        ("LearnToMove", "-0.2-0.2j", [-0.2, 0.2, math.sqrt(0.08), -3 * math.pi / 4]),
    ],
)
def test_the_target_comes_last(make, name, target, expected):
    env = make(name)
    env.reset(seed=0)
    state = env.save_state()
    state["task"]["target"] = target
    assert env.feature_names[-4:] == (
        "target.forward",
        "target.side",
        "target.speed",
        "target.heading",
    )
    assert env.restore_state(state)[-4:] == pytest.approx(expected)


def test_2019_features_are_the_same_whichever_way_the_walker_faces(make):
    env = make("LearnToMove")
    env.reset(seed=0)
    state = env.save_state()
    values, rng = state["body"]["values"], np.random.default_rng(0)
    # 17 coordinates, then their speeds. The first six are the pelvis's: tilt, list, turn, x, y, z.
    for joint in (6, 7, 9, 10, 13, 14, 15, 16):
        values[joint], values[17 + joint] = rng.uniform(-0.4, 0, 2)
    values[17 + 2] = 0.7

    def facing(angle):
        ahead = cmath.rect(1, angle)
        velocity = ahead * (1 + 0.3j)
        values[2], values[17 + 3], values[17 + 5] = angle, velocity.real, -velocity.imag
        state["task"]["target"] = ahead * (-0.5 + 1j)
        return env.restore_state(state)

    for angle in (0.5, 2.0, -3.0, 5.0):
        np.testing.assert_allclose(facing(angle), facing(0.0), atol=1e-9)
