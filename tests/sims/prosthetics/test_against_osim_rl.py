"""The challenges' own envs are the oracle, patched just enough to run on today's libraries."""

import cmath
import importlib
import importlib.util
import itertools
import os
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from footfall.sims.prosthetics import targets
from footfall.sims.prosthetics.tasks import Task2019

SEED = 11


@pytest.fixture
def controls_by_index(opensim, monkeypatch):
    prescribe = opensim.PrescribedController.prescribeControlForActuator
    add = opensim.PrescribedController.addActuator
    added = []

    def remember(controller, muscle):
        added.append(muscle.getName())
        add(controller, muscle)

    monkeypatch.setattr(opensim.PrescribedController, "addActuator", remember)
    monkeypatch.setattr(
        opensim.PrescribedController,
        "prescribeControlForActuator",
        lambda controller, _, function: prescribe(controller, added[-1], function),
    )
    with warnings.catch_warnings(action="ignore"):
        yield


@pytest.fixture
def oracle_2018(controls_by_index):
    return importlib.import_module("osim.env").ProstheticsEnv


@pytest.fixture
def oracle_2019(controls_by_index, monkeypatch):
    """Makes the 2019 env, which draws its goals from the numbers that `Task2019` would."""
    folder = os.environ.get("FOOTFALL_OSIM_RL_2019")
    if not folder:
        pytest.skip(
            "set FOOTFALL_OSIM_RL_2019=DIR after pip install --no-deps --target DIR osim-rl==3.0.11"
        )
    splines = pytest.importorskip("scipy.interpolate")
    if "osim_2019" not in sys.modules:  # 2.1.5 has the name `osim`
        path = Path(folder, "osim", "__init__.py")
        spec = importlib.util.spec_from_file_location("osim_2019", path)
        sys.modules["osim_2019"] = importlib.util.module_from_spec(spec)
    monkeypatch.setattr(sys, "path", [*sys.path, folder])
    field = importlib.import_module("envs.target.v_tgt_field")

    def interp2d(x, y, z, kind):
        spline = splines.RectBivariateSpline(x, y, z.T, kx=1, ky=1)
        return lambda x, y: spline(x, y)[0]

    def make(difficulty, seed):
        generators = (np.random.default_rng([seed, goal]) for goal in itertools.count())
        draws = (generator for generator in generators for _ in range(4))
        random = SimpleNamespace(uniform=lambda low, high: next(draws).uniform(low, high))
        changes = {"random": random, "diff": lambda pair: pair[1] - pair[0]}
        monkeypatch.setattr(field, "np", SimpleNamespace(**vars(np) | changes))
        monkeypatch.setattr(field, "interpolate", SimpleNamespace(interp2d=interp2d))
        env = importlib.import_module("osim_2019.env").L2M2019Env
        return env(visualize=False, difficulty=difficulty)

    return make


def assert_same_state(env, oracle):
    ours, theirs = env.simulator.state, oracle.osim_model.state
    np.testing.assert_array_equal(ours.getY().to_numpy(), theirs.getY().to_numpy())


@pytest.mark.parametrize(
    ("challenge_round", "planar", "prosthetic", "frames", "falls"),
    [
        (2, False, True, 200, True),
        (1, False, True, 20, False),
        (2, True, True, 20, False),
        (2, False, False, 20, False),
    ],
)
def test_2018_random_episodes(
    make, oracle_2018, monkeypatch, challenge_round, planar, prosthetic, frames, falls
):
    monkeypatch.setattr(targets, "MEAN_GAP", 9)
    env = make(round=challenge_round, planar=planar, prosthetic=prosthetic, max_frames=frames)
    env.reset(seed=SEED)
    oracle = oracle_2018(visualize=False)
    oracle.change_model("2D" if planar else "3D", prosthetic, difficulty=challenge_round - 1)
    oracle.reset()
    oracle.spec.timestep_limit = frames
    for start, target in env.task.targets.items():
        oracle.targets[start:] = target.real, 0, -target.imag

    rng, done = np.random.default_rng(SEED), False
    while not done:
        action = rng.uniform(-0.1, 1.1, env.action_space.shape)
        _, reward, terminated, truncated, info = env.step(action)
        steps = [oracle.step(action, project=False) for _ in range(info["frame_count"])]
        done = steps[-1][2]
        assert reward == pytest.approx(sum(step[1] for step in steps), abs=1e-11)
        assert not any(step[2] for step in steps[:-1])
        assert (terminated, terminated or truncated) == (oracle.is_done(), done)
        assert_same_state(env, oracle)
    assert terminated == falls
    assert (info["target_changes"] > 0) == (challenge_round == 2)


@pytest.mark.parametrize(("difficulty", "frames"), [(1, 10), (2, 10), (3, 200)])
def test_2019_random_episodes(make, oracle_2019, difficulty, frames):
    env = make("LearnToMove", difficulty=difficulty, frame_skip=1, observe_field=True)
    env.reset(seed=SEED)
    oracle = oracle_2019(difficulty, env.task.seed)
    oracle.reset()
    assert env.max_frames == oracle.spec.timestep_limit
    field = [i for i, name in enumerate(env.feature_names) if name.startswith("field.")]

    rng = np.random.default_rng(SEED)
    for index in range(frames):
        if index % 8 == 0:  # held and uneven, so that a foot lifts
            action = rng.uniform(0, 1, 22) ** 3
        observation, reward, terminated, _, _ = env.step(action[oracle.act2mus])
        _, expected, done, _ = oracle.step(action)
        assert (reward, terminated) == (pytest.approx(expected, abs=1e-11), done)
        assert_same_state(env, oracle)
        pose = np.array([*oracle.pose[:2], env.simulator.facing()])
        around = oracle.vtgt.get_vtgt_field_local(pose)
        np.testing.assert_allclose(observation[field], around.ravel(), atol=1e-11)
        if done:
            break
    if difficulty == 3:
        assert terminated
        assert env.task.footsteps == oracle.footstep["n"] > 0


@pytest.mark.parametrize(
    ("difficulty", "frames", "stride", "goals"),
    [(1, 2001, 100, 2), (2, 2001, 100, 2), (3, 2500, 90, 2), (3, 300, 900, 0)],
)
def test_2019_scripted_walks_to_the_goals(oracle_2019, frame, difficulty, frames, stride, goals):
    """A puppet follows the field, so goals and the last frame are reached with no simulation."""
    task = Task2019.start(difficulty, frames, SEED, 0j)
    oracle = oracle_2019(difficulty, SEED)
    oracle.reset()
    oracle.spec.timestep_limit = frames
    oracle.vtgt.vtgt_obj.get_vtgt_field_local = lambda pose: None  # slow, and not scored
    model, position = oracle.osim_model, 0j
    model.integrate = lambda: setattr(model, "istep", model.istep + 1)

    for index in range(1, frames + 1):
        velocity = 1.2 * task.target + cmath.rect(0.1, index / 20)
        position += 0.01 * velocity
        right = index % stride < stride / 2
        loads, activation = (0.06 if right else 0.04, 0.04 if right else 0.9), index % 7 / 7
        weight = oracle.MASS * oracle.G
        description = {
            "body_pos": {"pelvis": [position.real, 0.9, -position.imag]},
            "body_vel": {"pelvis": [velocity.real, 0, -velocity.imag]},
            "joint_pos": {"ground_pelvis": [0, 0, 0]},
            "muscles": {"only": {"activation": activation}},
            "forces": {"foot_r": [0, -loads[0] * weight], "foot_l": [0, -loads[1] * weight]},
        }
        model.compute_state_desc = description.copy
        expected = oracle.step([0] * 22, project=False)[1]
        ours = frame(
            index=index, position=position, velocity=velocity, loads=loads, effort=activation**2
        )
        assert task.score(ours) == pytest.approx(expected, abs=1e-9), index
        assert task.target == pytest.approx(complex(*oracle.vtgt.get_vtgt(oracle.pose)[:, 0]))
    assert task.goals_reached == oracle.vtgt.i_target - 1 == goals

    far = np.random.default_rng(0).uniform(-30, 30, (200, 2))
    expected = [complex(*oracle.vtgt.get_vtgt(point)[:, 0]) for point in far]
    np.testing.assert_allclose([task.field.at(complex(*p)) for p in far], expected, atol=1e-9)
