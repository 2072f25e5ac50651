"""Physical parameters as a user sets, draws and observes them."""

from dataclasses import replace
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from family_marks import case
from gymnasium.utils.env_checker import check_env
from scipy.stats import kstest

import footfall
from footfall.actors.player import Jobs
from footfall.actors.rollout import RolloutPlayer
from footfall.actors.shift import Shift
from footfall.core.errors import InputError
from footfall.services.model_jobs import Planner
from footfall.services.rollout_request import Request
from footfall.services.settings.sources import Sources
from footfall.sims import states
from footfall.sims.factory import make
from footfall.sims.physics.env import find_physics
from footfall.sims.task import describe, spaces_of

HOPPER = "footfall/HopperParams-v0"
RANGES = {
    "damping": (0.5, 3),
    "friction": (0.2, 1),
    "mass": (2, 15),
    "power": (100, 300),
    "restitution": (0.01, 0.3),
}
HEAVIER = {"mass": {"range": [0.5, 2], "factor": True}}


def motion(env, steps=30, **reset):
    env.reset(**reset)
    env.action_space.seed(0)
    for _ in range(steps):
        env.step(env.action_space.sample())
    return states.positions(env)


@pytest.fixture(scope="module")
def hopper():
    return footfall.make(HOPPER)


@pytest.mark.parametrize("name", RANGES)
def test_each_of_the_hoppers_parameters_changes_its_motion(hopper, name):
    middle = dict.fromkeys(RANGES, 0.5)
    low, high = (
        motion(hopper, seed=0, options={"scaled_physics": middle | {name: end}}) for end in (0, 1)
    )
    assert np.abs(low - high).max() > 1e-3


def test_draws_are_even_over_each_range_and_independent(hopper):
    draws = np.array([[*hopper.draw_physics(seed).values()] for seed in range(200)])
    for column, (low, high) in zip(draws.T, RANGES.values(), strict=True):
        assert kstest(column, "uniform", (low, high - low)).pvalue > 0.001
    assert np.abs(np.corrcoef(draws.T) - np.eye(5)).max() < 0.25


def test_a_seed_gives_the_same_episode_whatever_came_before(hopper):
    fresh = motion(footfall.make(HOPPER), seed=3)
    for seed in range(3):
        motion(hopper, seed=seed)
        hopper.set_physics({"mass": 40, "restitution": 0.9})
    assert np.array_equal(motion(hopper, seed=3), fresh)
    assert hopper.reset()[1]["physics"] != hopper.reset()[1]["physics"]


@pytest.mark.parametrize("maker", [footfall.make, gym.make])
@pytest.mark.parametrize(("count", "names"), [(2, ["friction", "mass"]), (5, [*RANGES])])
def test_the_observation_ends_in_the_scaled_truth(maker, count, names):
    env = maker(HOPPER, parameters=count)
    observation, info = env.reset(seed=1, options={"physics": {"mass": 5.25}})
    assert np.array_equal(observation[:11], gym.make("Hopper-v5").reset(seed=1)[0])
    assert [*info["physics"]] == names
    assert info["physics"]["mass"] == env.unwrapped.model.body("torso").mass == 5.25
    scaled = [np.interp(info["physics"][name], RANGES[name], (0, 1)) for name in names]
    assert find_physics(env).columns(env) == slice(11, 11 + count)
    assert env.step(np.zeros(3))[0][11:] == pytest.approx(scaled)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_hopper_passes_gymnasiums_checks():
    check_env(gym.make(HOPPER, observation_noise=0.1), skip_render_check=True)


def test_noise_is_on_the_envs_own_observation_alone(hopper):
    noisy = footfall.make(HOPPER, observation_noise=0.05)
    for env in hopper, noisy:
        env.reset(seed=2)
    errors = np.array([noisy.step(np.zeros(3))[0] - hopper.step(np.zeros(3))[0] for _ in range(99)])
    assert errors[:, :11].std() == pytest.approx(0.05, rel=0.1)
    assert not errors[:, 11:].any()


@pytest.mark.parametrize("id", ["Ant-v5", case("dm_control/walker-walk-v0")])
def test_a_change_in_an_episode_acts_at_once_and_disturbs_nothing(build, id):
    changed, plain, heavy = build(id, HEAVIER), build(id), build(id, HEAVIER)
    same = motion(changed, 5, seed=0, options={"physics": [1]}), motion(plain, 5, seed=0)
    np.testing.assert_allclose(*same, atol=1e-9)
    state, action = states.save(changed), changed.action_space.sample()
    changed.set_physics({"mass": 2})
    assert np.array_equal(states.save(changed), state)
    heavy.reset(seed=0, options={"physics": [2]})
    states.restore(heavy, state)
    for env in changed, plain, heavy:
        env.step(action)
    assert np.array_equal(states.positions(changed), states.positions(heavy))
    assert not np.allclose(states.positions(changed), states.positions(plain), atol=1e-4)


@pytest.mark.parametrize("id", [case("dm_control/reach_site_features-v0")])
def test_a_model_that_is_compiled_at_each_reset_gets_its_parameters(build, id):
    env = build(id, {"mass": {"of": "*/b_2", "range": [2, 3]}})
    for seed in 0, 1:
        mass = env.reset(seed=seed)[1]["physics"]["mass"]
        assert states.physics_of(env)[0].body("jaco_arm/b_2").mass == mass


@pytest.mark.parametrize(
    ("id", "settings"),
    [
        case("dm_control/cartpole-balance-v0", {}),
        (
            "Hopper-v5",
            {"wrappers": [{"name": "FrameStackObservation", "kwargs": {"stack_size": 2}}]},
        ),
        ("Walker2d-v5", {"tracking": {"reference": "walk", "steps": 5}}),
    ],
)
def test_parameters_join_any_observation(build, id, settings):
    env = build(id, HEAVIER, physics={"observe": True}, **settings)
    observation, _ = env.reset(seed=0, options={"physics": {"mass": 0.875}})
    assert observation in env.observation_space
    assert spaces_of(env).flatten(observation)[find_physics(env).columns(env)].tolist() == [0.25]


def test_each_task_of_a_set_is_randomised(build):
    env = build("", HEAVIER, tasks=["Walker2d-v5", "HalfCheetah-v5"])
    assert len({env.reset(seed=seed)[1]["physics"]["mass"] for seed in range(2)}) == 2


def test_a_reference_is_tracked_under_the_drawn_physics(build):
    env = build("Walker2d-v5", HEAVIER, tracking={"reference": "walk", "steps": 9})
    errors = []
    for mass in 1, 2:
        env.reset(seed=0, options={"reset_step": 4, "physics": [mass]})
        actions = env.get_wrapper_attr("reference").actions[4:]
        errors.append([env.step(action)[4]["tracking_error"] for action in actions][-1])
    assert errors[0] < 1e-6 < 1e-2 < errors[1]


def test_parts_go_by_name_pattern_or_number_and_factors_multiply(build):
    parameters = {
        "all": {"kind": "power", "value": 0.5, "factor": True},
        "hip": {"kind": "power", "of": "thigh_joint", "value": 80},
        "ankle": {"kind": "power", "of": [2], "value": 3, "factor": True},
        "armature": {"of": "*_joint", "value": 2},
        "damping": {"value": 7},
    }
    model = build("Hopper-v5", parameters).unwrapped.model
    assert model.actuator_gear[:, 0].tolist() == [40, 100, 300]
    assert model.dof_armature.tolist() == [0, 0, 0, 2, 2, 2]
    assert model.dof_damping.tolist() == [0, 0, 0, 7, 7, 7]


def mass_and_its_scaled_value(config):
    observation, info = make(config).reset(seed=0)
    return info["physics"]["mass"], observation[11 + [*info["physics"]].index("mass")]


@pytest.mark.parametrize("id", [HOPPER, "Hopper-v5"])
def test_stages_evaluation_and_options_move_the_draws_and_keep_the_scale(config, id):
    env = config(id)
    if id != HOPPER:
        env = config(id, {"mass": {"of": "torso", "range": [2, 15]}}, physics={"observe": True})
    settings = {
        "curriculum": [{"env": {"physics": {"parameters": {"mass": {"range": [3, 4]}}}}}],
        "evaluation.env.physics.parameters.mass.value": 28,
    }
    run = replace(Sources(None, (settings,)).config(), env=env)
    assert mass_and_its_scaled_value(run.evaluation_envs[0]) == (28, 2)
    option = Sources(None, ({"env.physics.parameters.mass.range": [3, 4]},))
    for each in run.stage_envs[0], Planner(option).config("model", env).env:
        mass, scaled = mass_and_its_scaled_value(each)
        assert 3 < mass < 4
        assert scaled == pytest.approx((mass - 2) / 13)


@pytest.mark.parametrize(
    ("change", "parts"),
    [({"observation_noise": 0.1}, False), ({"parameters.mass.value": 30}, True)],
)
def test_a_replay_has_the_same_draw_unless_it_is_set(config, change, parts):
    env = config(HOPPER, time_limit=20)
    replay_set = {f"env.physics.{key}": value for key, value in change.items()}
    rollout, shift = Request(replay_set=replay_set).rollout(env), Shift()
    player = RolloutPlayer(env, describe([env]).spaces, rollout, {})
    constant = SimpleNamespace(decide=lambda rows: np.full((len(rows), 3), -0.3, np.float32))
    player.accept(Jobs(b"", env, (5,), rollout), constant)
    while player.unfinished:
        player.step(shift)
    assert (shift.episodes[0].replay.largest_gap > 0) == parts


@pytest.mark.parametrize(
    ("id", "parameters", "message"),
    [
        ("Pendulum-v1", HEAVIER, "for MuJoCo's envs, and Pendulum-v1 is none"),
        ("Hopper-v5", {"mas": {"value": 1}}, "needs a kind .*did you mean mass?"),
        ("Hopper-v5", {"m": {"kind": "mas", "value": 1}}, "did you mean mass?"),
        ("Hopper-v5", {"mass": {"rnage": [1, 2]}}, r"unknown setting .*did you mean .*\.range"),
        ("Hopper-v5", {"mass": {"of": "torsos", "value": 1}}, "no body torsos; did you mean torso"),
        ("Hopper-v5", {"mass": {"of": "world", "value": 1}}, "world has no mass"),
        ("Hopper-v5", {"mass": {"of": "torso"}}, "needs a range, or a value"),
        ("Hopper-v5", {"mass": {"range": [2, 1]}}, "put the lowest first"),
        ("Hopper-v5", {"mass": {"range": [0, 1]}}, "cannot be 0: it must be above 0"),
        ("Hopper-v5", {"stiffness": {"value": 2, "factor": True}}, "own stiffness is 0"),
        (HOPPER, {"restitution": {"value": 1}}, "from 0 to under 1"),
        (HOPPER, {"all": {"kind": "mass", "value": 1}}, "all and mass both set one body's mass"),
    ],
)
def test_wrong_settings_are_named(build, id, parameters, message):
    with pytest.raises(InputError, match=message):
        build(id, parameters)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"frction": 1}, "did you mean friction?"),
        ({"power": np.nan}, "power cannot be nan"),
        ({"power": "much"}, "must be numbers"),
        ([1, 2], r"the values are \[2\]"),
    ],
)
def test_wrong_values_change_nothing(hopper, values, message):
    before = hopper.get_physics()
    with pytest.raises(InputError, match=message):
        hopper.set_physics(values)
    assert hopper.get_physics() == before
