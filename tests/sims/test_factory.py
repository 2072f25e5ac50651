import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import footfall
from footfall.core.env_config import EnvConfig, WrapperConfig
from footfall.core.errors import InputError
from footfall.core.spaces import Spaces
from footfall.sims.factory import make
from footfall.sims.task import describe


def test_make_gives_a_gymnasium_env_with_the_arguments():
    env = footfall.make("Pendulum-v1", g=3.0)
    assert (env.unwrapped.g, env.spec.max_episode_steps) == (3.0, 200)


def test_checking_halfcheetah_prints_nothing_and_leaves_no_file(tmp_path):
    code = (
        "from footfall.core.env_config import EnvConfig; from footfall.sims.task import describe\n"
        "describe([EnvConfig('HalfCheetah-v5')])"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert not list(tmp_path.iterdir())


def test_wrappers_apply_innermost_first_and_shaping_sees_their_result():
    wrappers = (
        WrapperConfig("toy_envs:Offset", {"by": 10}),
        WrapperConfig("ClipReward", {"max_reward": 4}),
    )
    env = make(EnvConfig("toy_envs:Clock-v0", wrappers=wrappers, shaping="toy_envs:doubled"))
    env.reset(seed=0)
    _, reward, _, _, info = env.step([0])
    assert (reward, info["shaping_reward"]) == (4, 8)


@pytest.mark.parametrize(
    ("env", "limit", "steps"),
    [("Endless-v0", None, 1000), ("Clock-v0", None, 10), ("Clock-v0", 25, 25)],
)
def test_every_env_has_a_time_limit(env, limit, steps):
    env = make(EnvConfig(f"toy_envs:{env}", time_limit=limit))
    env.reset(seed=0)
    assert [env.step([0])[3] for _ in range(steps)] == [False] * (steps - 1) + [True]


def test_the_time_limit_goes_over_gymnasiums_argument():
    env = make(EnvConfig("Pendulum-v1", {"max_episode_steps": 50}, time_limit=20))
    assert env.spec.max_episode_steps == 20


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (EnvConfig("HalfCheeta-v5"), "did you mean HalfCheetah-v5"),
        (EnvConfig("hopper"), "did you mean Hopper-v5"),
        (EnvConfig("nowhere:Thing-v0"), "cannot import nowhere"),
        (EnvConfig("Pendulum-v1", {"gravity": 1}), "gravity"),
        (
            EnvConfig("Pendulum-v1", wrappers=(WrapperConfig("ClipRewad"),)),
            "did you mean ClipReward",
        ),
        (EnvConfig("Pendulum-v1", wrappers=(WrapperConfig("NormalizeReward"),)), "in no model"),
        (EnvConfig("Pendulum-v1", shaping="shape"), "module:function"),
        (EnvConfig("Pendulum-v1", shaping="__main__:shape"), "a module of its own"),
        (EnvConfig("toy_envs:Unbounded-v0"), "bounds must be finite"),
    ],
)
def test_an_env_that_cannot_be_trained_is_refused_in_one_line(config, words):
    with pytest.raises(InputError, match=words) as refusal:
        describe([config])
    assert "\n" not in str(refusal.value)


def test_dict_observations_are_flattened_in_the_order_of_their_space():
    spaces = describe([EnvConfig("toy_envs:Aim-v0")]).spaces
    observation = {"m_side": 6, "a_last": [3, -60], "z_goal": [0.25]}
    assert spaces.flatten(observation).tolist() == [0.25, 3, -60, 0, 1]


@given(st.floats(-1e6, 1e6, width=32), st.floats(0, 1e6, width=32), st.floats(-1, 1, width=32))
def test_actions_reach_both_bounds_and_never_pass_them(low, width, unit):
    high = float(np.float32(low + width))
    actions = Spaces.flat(1, 1, low, high).to_env(np.float32([[-1], [unit], [1]]))[:, 0]
    assert actions.dtype == np.float32
    assert low <= actions[1] <= high
    wanted = [low, np.interp(unit, [-1, 1], [low, high]), high]
    np.testing.assert_allclose(actions, wanted, rtol=1e-6, atol=1e-9)


def test_sources_are_the_users_files_and_not_installed_ones(tmp_path):
    for name, counts in (("body.xml", True), ("episodes.csv", False)):
        (file := tmp_path / name).touch()
        sources = describe([EnvConfig("toy_envs:Aim-v0", {"noisy": str(file)})]).sources
        assert (f"the file {file}" in sources) == counts
    assert describe([EnvConfig("Hopper-v5")]).sources == {}
    assert list(describe([EnvConfig("toy_envs:Aim-v0")]).sources) == ["the module toy_envs"]
