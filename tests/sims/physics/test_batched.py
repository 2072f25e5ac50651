"""Batched rollouts against the env's own steps. tests/faults has those on workers."""

from collections import deque
from contextlib import suppress

import mujoco
import numpy as np
import pytest
from family_marks import case

from footfall.actors.orders import BatchOrder
from footfall.core.batches import Batch
from footfall.core.errors import InputError, RunError
from footfall.sims import mujoco_warnings, states
from footfall.sims.factory import make
from footfall.sims.physics.batched import Predictor
from footfall.sims.physics.lane import untimed

HOPPER = "footfall/HopperParams-v0"
FACTORS = {kind: {"range": [0.5, 2], "factor": True} for kind in ("mass", "friction", "power")}
MIDDLE = [1.75, 0.6, 8.5, 200, 0.15]


def recorded(env, seeds=range(4), steps=15):
    """Windows from the middle of episodes, in which something pushes the body."""
    env.action_space.seed(0)
    windows = []
    for seed in seeds:
        values = [*env.reset(seed=seed)[1]["physics"].values()]
        data = states.physics_of(env)[1]
        for _ in range(12):
            env.step(env.action_space.sample() / 10)
        data.xfrc_applied[1, 0] = seed
        start, actions = states.save(env), [env.action_space.sample() for _ in range(steps)]
        rows = [(*env.step(a)[:3], data.qpos.copy(), data.qvel.copy()) for a in actions]
        windows.append((values, start, actions, *zip(*rows, strict=True)))
    return [np.array(column) for column in zip(*windows, strict=True)]


@pytest.fixture(scope="module")
def hopper(config):
    return Predictor(config(HOPPER, kwargs={"observation_noise": 0.1}), threads=2)


@pytest.fixture(scope="module")
def windows(build):
    return recorded(build(HOPPER, kwargs={"observe": False}), steps=40)


@pytest.mark.parametrize(
    ("id", "kwargs"),
    [
        (HOPPER, {"observe": False}),
        ("Hopper-v5", {"healthy_state_range": [-3, 3], "frame_skip": 2, "healthy_reward": 0.3}),
        ("Walker2d-v5", {"exclude_current_positions_from_observation": False}),
        ("HalfCheetah-v5", {"forward_reward_weight": 0.7}),
        ("Swimmer-v5", {}),
        ("InvertedPendulum-v5", {}),
    ],
)
def test_every_bit_is_as_the_env_steps(config, id, kwargs):
    env = config(id, None if id == HOPPER else FACTORS, kwargs=kwargs)
    *batch, observations, rewards, terminated, _, _ = recorded(make(env))
    got = Predictor(env, threads=2).predict(*batch, past_termination=True)
    assert got.valid.all()
    assert np.array_equal(got.observations, observations)
    assert np.array_equal(got.rewards, rewards)
    assert np.array_equal(got.terminated, terminated)


@pytest.mark.parametrize(
    ("id", "wrappers"),
    [
        ("Ant-v5", []),
        case("dm_control/walker-walk-v0", []),
        ("Hopper-v5", ["TimeAwareObservation"]),
    ],
)
def test_other_envs_get_positions_and_velocities(config, id, wrappers):
    env = config(id, FACTORS, wrappers=wrappers)
    *batch, _, _, _, positions, velocities = recorded(make(env), range(2), 8)
    got = Predictor(env).predict(*batch)
    assert np.array_equal(got.positions, positions)
    assert np.array_equal(got.velocities, velocities)
    assert got.observations is got.rewards is got.terminated is None


def test_steps_after_a_termination_are_masked(hopper, windows):
    got = hopper.predict(*windows[:3])
    assert not got.valid.all()
    for row, terminated in enumerate(windows[5].tolist()):
        count = terminated.index(True) + 1 if any(terminated) else 40
        assert got.valid[row].tolist() == [True] * count + [False] * (40 - count)
        assert np.array_equal(got.observations[row, :count], windows[3][row, :count])
        assert not got.rewards[row, count:].any()
    assert not got.unstable.any()


def test_each_candidate_is_tried_on_each_window(hopper, windows):
    values, starts, actions, observations = windows[:4]
    got = hopper.predict(values[:, None], starts, actions, past_termination=True)
    assert np.array_equal((got.observations == observations).all(axis=(2, 3)), np.eye(4))


def test_a_start_from_measurements_agrees_to_the_solvers_tolerance(hopper, build):
    values, _, actions, observations, _, _, *motion = recorded(build(HOPPER), [0])
    start = hopper.states_at(motion[0][0, 2], motion[1][0, 2])
    got = hopper.predict(values[0], start, actions[0, 3:], past_termination=True)
    np.testing.assert_allclose(got.observations, observations[0, 3:, :11], atol=1e-5)


@pytest.mark.parametrize("at", [0, 5, 9])
def test_an_unstable_candidate_is_masked_in_silence(
    hopper, windows, at, tmp_path, monkeypatch, capfd, caplog
):
    monkeypatch.chdir(tmp_path)
    values, start, actions = (
        [MIDDLE, [*MIDDLE[:3], 1e14, 0.15]] * 3,
        windows[1][0],
        np.zeros((10, 3)),
    )
    actions[at] = 1
    got = hopper.predict(values, start, actions, past_termination=True)
    assert got.valid.sum(axis=1).tolist() == [10, at] * 3
    assert got.unstable.tolist() == [False, True] * 3
    alone = hopper.predict(MIDDLE, start, actions, past_termination=True)
    assert (got.observations[::2] == alone.observations).all()
    assert (*capfd.readouterr(), caplog.records, [*tmp_path.iterdir()]) == ("", "", [], [])
    assert mujoco_warnings.take_instability() is None


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(4,), (), (9, 3)], r"the values are \[1, 4\]"),
        ([(5,), (), (9, 2)], "3 actuators, not 2"),
        ([(2, 5), (3,), (9, 3)], "leading axes broadcast"),
        ([(5,), (), (3,)], "leading axes broadcast"),
    ],
)
def test_wrong_shapes_are_named(hopper, windows, shapes, message):
    starts = np.tile(windows[1][0], (*shapes[1], 1))
    with pytest.raises(InputError, match=message):
        hopper.predict(np.full(shapes[0], 0.5), starts, np.zeros(shapes[2]))


def test_an_env_that_changes_its_actions_is_refused(config):
    sticky = {"name": "StickyAction", "kwargs": {"repeat_action_probability": 0.999}}
    with pytest.raises(InputError, match="Hopper-v5 has no batched rollouts"):
        Predictor(config("Hopper-v5", FACTORS, wrappers=[sticky]))


def test_the_rows_of_a_failed_job_are_masked_with_its_fault(config, hopper, windows):
    batch, _ = Batch.of(*windows[:3], past_termination=True)
    order = BatchOrder(config(HOPPER), deque([0, 1]), parts=[batch[:3], batch[3:]])
    for part in 0, 1:
        order.fail(part, "it died")
    with pytest.raises(RunError, match="it died"):
        order.joined()
    order.results[1] = hopper.run(batch[3:])
    got = order.joined()
    assert got.valid.any(axis=1).tolist() == (~got.unstable).tolist() == [False] * 3 + [True]
    assert np.array_equal(got.observations[3], windows[3][3])
    assert got.faults == ("it died",)


def test_mujocos_profiler_is_off_in_a_batch_and_back_after_an_error():
    model = mujoco.MjModel.from_xml_string("<mujoco/>")
    data = mujoco.MjData(model)

    def is_timed():
        before = data.timer.duration.sum()
        mujoco.mj_step(model, data, 100)
        return data.timer.duration.sum() > before

    with suppress(KeyError), untimed():
        with untimed():
            pass
        assert not is_timed()
        raise KeyError
    assert is_timed()
