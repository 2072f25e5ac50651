"""Starting at any step, on MuJoCo."""

import logging
import warnings

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import footfall
from footfall.core.env_config import EnvConfig, TaskConfig, TrackingConfig, WrapperConfig
from footfall.services.settings.sources import Sources
from footfall.services.task_checks import check_tasks
from footfall.sims import factory
from footfall.sims.families import family_of
from footfall.sims.simulator import Simulator
from footfall.sims.task import describe

WALK = TrackingConfig("walk")
REPEATED = {"environment_kwargs": {"n_sub_steps": 3}}


@pytest.mark.parametrize(
    ("env_id", "kwargs"),
    [
        ("Walker2d-v5", {}),
        ("Hopper-v5", {"frame_skip": 2}),
        ("Humanoid-v5", {}),  # whose reward reads positions that are a substep old
        ("tracking_envs:Lagging-v0", {}),
        ("dm_control/cheetah-run-v0", REPEATED),
        ("dm_control/reacher-easy-v0", {}),  # whose goal is no part of the state
        pytest.param("myoElbowPose1D6MRandom-v0", {}, marks=pytest.mark.pinned),
    ],
)
def test_any_start_gives_the_rollout_bit_for_bit(env_id, kwargs, save_rollout, assert_exact):
    if (family := family_of(env_id)) and not family.is_installed:
        pytest.skip(f"needs {family.name}")
    path, episodes = save_rollout(EnvConfig(env_id, kwargs), 12, seeds=[5])
    footfall.track(env_id, path, kwargs=kwargs).close()  # so the next one has not loaded it itself
    rows = assert_exact(footfall.track(env_id, path, kwargs=kwargs), [0, 1, 6, 11])
    assert np.array_equal([row[0] for row in rows], episodes[5].states[1:])
    own_rewards = [row[4]["simulator_reward"] for row in rows]
    assert own_rewards == pytest.approx(episodes[5].env_rewards, abs=1e-6)


def test_what_an_episode_did_to_the_env_does_not_outlast_it(save_actions, assert_exact):
    env = footfall.track("tracking_envs:Lagging-v0", save_actions(np.full((6, 3), 0.1)))
    env.reset()
    env.body.step(np.ones(3))
    assert env.unwrapped.is_broken
    assert_exact(env, [2, 4])


def test_the_simulators_own_task_is_not_trained_on(save_actions):
    tracking = TrackingConfig(str(save_actions(np.zeros((1, 3)))))
    env = EnvConfig("tracking_envs:Ambitious-v0", tracking=tracking)
    simulator = Simulator(env, describe([env]).spaces)
    simulator.reset(0)
    assert simulator.step(np.zeros(3))[1] == 1
    assert simulator.episode().success is None


def test_a_stage_begins_at_its_step_under_a_wrapper_that_drops_options():
    env = EnvConfig(
        "Walker2d-v5", wrappers=(WrapperConfig("tracking_envs:Optionless"),), tracking=WALK
    )
    simulator = Simulator(env, describe([env]).spaces)
    simulator.reset(0)
    simulator.restage(env.starting_at(284))
    simulator.reset(0)
    assert simulator.env.get_wrapper_attr("reference_step") == 284


def test_a_reset_takes_no_step(save_actions):
    env = footfall.track("Hopper-v5", save_actions(np.zeros((20, 3))))
    env.unwrapped.do_simulation = None
    assert env.reset(options={"reset_step": 19})[1] == {"reference_step": 19}
    assert env.unwrapped.data.time == pytest.approx(19 * 0.008)


def test_a_simulator_that_cannot_be_restored_is_refused(save_actions, refusal):
    path = save_actions(np.zeros((6, 3)))
    assert "cannot be restored exactly" in refusal("tracking_envs:Gusty-v0", path)
    assert "only MuJoCo's and OpenSim's" in refusal("Pendulum-v1", path)
    assert "Discrete" in refusal("CartPole-v1", path)


@pytest.mark.parametrize("mujoco", ["newest", pytest.param("older", marks=pytest.mark.pinned)])
def test_the_shipped_walk_holds_on_any_mujoco(mujoco, replay):
    env = footfall.track("Walker2d-v5", "walk")
    assert len(env.reference) == 300
    assert [row[2] for row in replay(env, 284)] == pytest.approx([1] * 16)
    assert env.unwrapped.data.qpos[0] > 1  # metres


def test_it_passes_gymnasiums_checker():
    with warnings.catch_warnings(action="ignore"):  # of a wrapper, and of unbounded observations
        check_env(footfall.track("Walker2d-v5", "walk", action_noise=0.1), skip_render_check=True)


def test_a_wrong_setting_is_named(refusal):
    assert "action_noise" in refusal("Walker2d-v5", "walk", action_nose=0.1)
    assert "0 to 299" in refusal("Walker2d-v5", "walk", reset_step=300)
    assert "needs a motion" in refusal("Walker2d-v5")
    assert "goes with a .npy" in refusal("Walker2d-v5", "walk", clip="CMU_069_02")
    assert "set of tasks" in refusal("footfall/FourGoals-v0", "walk")
    with pytest.raises(footfall.InputError, match=r"leave out env\.tasks"):
        EnvConfig(tasks=(TaskConfig("Hopper-v5"),), tracking=WALK)


def test_a_time_limit_cuts_each_episode_and_not_the_reference():
    env = factory.make(EnvConfig("Walker2d-v5", time_limit=3, tracking=WALK))
    assert len(env.get_wrapper_attr("reference")) == 300
    for start in (0, 200):
        env.reset(options={"reset_step": start})
        assert [env.step(np.zeros(6))[3] for _ in range(3)] == [False, False, True]


def test_a_time_limit_is_refused_only_where_a_target_is_out_of_reach():
    def check(preset, **more):
        env = {"env.id": "Walker2d-v5", "env.tracking.reference": "walk", "env.time_limit": 100}
        check_tasks(Sources(preset, (env, more)).config())

    check(None)
    check("backward", **{"env.tracking.reset_step": 200})
    check("backward", **{"evaluation.env.time_limit": 300})
    with pytest.raises(footfall.InputError, match="the last stage needs 101"):
        check("backward", **{"env.tracking.reset_step": 199})


def test_no_default_time_limit_is_announced(caplog):
    with caplog.at_level(logging.INFO):
        factory.announce_default_limit(EnvConfig("tracking_envs:Lagging-v0", tracking=WALK))
    assert not caplog.records
