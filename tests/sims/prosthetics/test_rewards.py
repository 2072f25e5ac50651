"""Hand-worked cases. A ground vector is forward + i × left, so z is minus the imaginary part."""

import pytest

from footfall.sims.prosthetics import shaping
from footfall.sims.prosthetics.settings import LearnToMoveSettings, ProstheticsSettings
from footfall.sims.prosthetics.tasks import Task2019


@pytest.fixture
def move(frame):
    def move(target=0j, frames_on_target=1, action_norm=0.0, **changes):
        return shaping.Move(frame(), frame(**changes), target, frames_on_target, action_norm)

    return move


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"shanks": (0.01, 0.04)}, 0.04),
        ({"shanks": (-0.02, -0.03)}, -0.02),
        ({"head": -0.25}, -0.15 * 0.05 * 0.1),  # leaning back
        ({"head": -1 + 0.35j}, -0.15 * 0.05 * (0.3 + 0.2)),  # far back, and to the left
        ({"head": 1 - 1j}, 0),  # forward and to the right are free
        ({"knees": (0.3, -1.0)}, -0.15 * 0.03 * 0.2),
    ],
)
def test_sprint(move, changes, expected):
    assert shaping.sprint(move(**changes), ProstheticsSettings()) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"velocity": 1.2, "effort": 2.0}, 1.1 - 0.04),
        ({}, 0.1 + 1 - 0.9),  # standing
        ({"velocity": -1}, 0.1),
        ({"velocity": 1.2, "height": 0.75}, 0.55),
        ({"velocity": 1.2, "feet": (-0.8, 0.0)}, 0.44),
        ({"velocity": 1.2, "head": 0.3 + 0.4j}, 0.275),
        ({"velocity": 1.2, "feet": (-1, -1), "height": 0.6}, 0),  # two faults make no virtue
    ],
)
def test_follow(move, changes, expected):
    made = move(target=1.2, **{"feet": (0.1j, -0.1j)} | changes)
    assert shaping.follow(made, ProstheticsSettings()) == pytest.approx(expected)


@pytest.mark.parametrize(("norm", "expected"), [(1.0, 36 - 5 - 7.5), (2.0, 36 - 5 - 10)])
def test_fixed_speed(move, norm, expected):
    made = move(target=3, velocity=1 + 1j, action_norm=norm)
    reward = shaping.fixed_speed(made, ProstheticsSettings(action_floor=1.5))
    assert reward == pytest.approx(expected)


@pytest.mark.parametrize(
    ("frames", "norm", "charge"), [(1, 2.0, 0), (60, 2.0, 0), (61, 2.0, 14), (61, 0.1, 5.25)]
)
def test_round_2(move, frames, norm, charge):
    made = move(1.3, frames, norm, velocity=1 + 0.4j, effort=4)
    assert shaping.round_2(made, ProstheticsSettings()) == pytest.approx(10 - 5 - 0.004 - charge)


def test_2019_tracking(move):
    weights = LearnToMoveSettings(penalty_weight=2, velocity_weight=3, effort_weight=0.5)
    made = move(target=1.3, velocity=1 + 0.4j, effort=4)
    assert shaping.tracking(made, weights) == pytest.approx(10 - 2 * (1.5 + 2))


@pytest.mark.parametrize(("height", "expected"), [(0.9, 0.1 + 10 + 10 * 0.5), (0.5, 0.1)])
def test_2019_pays_for_finishing_between_footsteps(frame, height, expected):
    """osim-rl raises an UnboundLocalError here."""
    task = Task2019.start(difficulty=2, frames=50, seed=0, position=0j)
    assert [task.score(frame(index=index)) for index in range(1, 50)] == [0.1] * 49
    assert task.score(frame(index=50, height=height)) == pytest.approx(expected)
