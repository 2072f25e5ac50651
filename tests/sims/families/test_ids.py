import os
import re
import subprocess
import sys

import numpy as np
import pytest
from family_marks import case
from ray import cloudpickle

import footfall
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.sims.factory import find_spec, make
from footfall.sims.families import seed_is_task
from footfall.sims.task import spaces_of

EACH = [
    case("dm_control/reacher-easy-v0"),
    case("Meta-World/push-v3"),
    case("myoElbowPoseTaskRandom-v0"),
    case("BabyAI-GoToLocal-v0"),
    case("ALE/Breakout-v5"),
]


@pytest.mark.parametrize(
    ("env_id", "package", "advice"),
    [
        ("dm_control/walker-walk-v0", "shimmy", "--excludes - 'footfall[dm-control]'"),
        ("Meta-World/reach-v3", "metaworld", "pip install 'footfall[metaworld]'"),
        ("myoLegWalk-v0", "myosuite", "pip install 'footfall[myosuite]'"),
        ("MiniGrid-Empty-5x5-v0", "minigrid", "pip install 'footfall[minigrid]'"),
        ("ALE/Pong-v5", "cv2", "pip install 'footfall[atari]'"),
    ],
)
def test_a_missing_extra_is_named(env_id, package, advice, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)  # Python's own mark of an absent module
    with pytest.raises(InputError, match="is not installed") as refusal:
        footfall.make(env_id)
    assert str(refusal.value).endswith(advice)


@pytest.mark.parametrize(
    ("meant", "typed"),
    [
        case("dm_control/walker-walk-v0", "dm_control/walker_walk"),
        case("dm_control/cheetah-run-v0", "cheetah-run"),
        case("Meta-World/push-v3", "push-v2"),
        case("myoLegWalk-v0", "MyoLegWalk"),
        case("BabyAI-GoToLocal-v0", "BabyAI-GotoLocl-v0"),
        case("ALE/Breakout-v5", "Breakout"),
        case("Hopper-v5", "hopper"),
    ],
)
def test_a_mistyped_id_gets_the_nearest(meant, typed):
    with pytest.raises(InputError, match=rf"did you mean {meant}\?"):
        footfall.make(typed)


@pytest.mark.parametrize("env_id", EACH)
def test_a_worker_makes_and_steps_it_without_a_word_a_file_or_a_socket(env_id, tmp_path):
    code = f"""
import pickle, sys
sys.addaudithook(lambda name, _: name in ("socket.connect", "socket.getaddrinfo") and print(name))
import footfall, gymnasium
spec = pickle.load(sys.stdin.buffer)
gymnasium.registry.setdefault(spec.id, spec)
env = footfall.make({env_id!r})
env.reset(seed=0)
env.step(env.action_space.sample())
env.close()
"""
    spec = cloudpickle.dumps(find_spec(env_id))
    done = subprocess.run(
        [sys.executable, "-c", code], input=spec, cwd=tmp_path, capture_output=True, timeout=200
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("env_id", EACH)
def test_the_seed_alone_decides_an_episode(env_id):
    env = footfall.make(env_id)
    flatten = spaces_of(env).flatten

    def play(seed):
        env.action_space.seed(0)
        first = env.reset(seed=seed)[0]
        later = [flatten(env.step(env.action_space.sample())[0]) for _ in range(20)]
        return np.stack([flatten(first), *later])

    once, other, again = play(1), play(2), play(1)
    np.testing.assert_array_equal(once, again)
    assert not np.array_equal(once, other)
    assert seed_is_task(EnvConfig(env_id)) == (env_id != "ALE/Breakout-v5")


@pytest.mark.parametrize(
    ("env_id", "own"),
    [
        case("dm_control/pendulum-swingup-v0", 1000),
        case("Meta-World/reach-v3", 500),
        case("myoElbowPose1D6MFixed-v0", 100),
    ],
)
def test_an_episode_has_its_usual_length_unless_it_is_given_a_longer_one(env_id, own):
    for limit in None, own + 5:
        env = make(EnvConfig(env_id, time_limit=limit))
        env.reset(seed=0)
        ends = [env.step(env.action_space.high / 2)[2:4] for _ in range(limit or own)]
        assert ends == [(False, False)] * (len(ends) - 1) + [(False, True)]


@pytest.mark.parametrize("env_id", [case("dm_control/cheetah-run-v0")])
def test_loading_a_family_gives_a_model_file_no_way_to_import_code(env_id):
    find_spec(env_id)
    with pytest.raises(InputError, match="would import code"):
        make(EnvConfig("GymV26Environment-v0", {"env_id": "planted:Env-v0"}))


@pytest.mark.parametrize("env_id", [case("dm_control/lqr-lqr_2_1-v0")])
def test_copies_of_a_task_with_a_random_body_have_the_same_one(env_id):
    one, other = (footfall.make(env_id).unwrapped for _ in range(2))
    assert list(one.physics.model.jnt_stiffness) == list(other.physics.model.jnt_stiffness)


@pytest.mark.parametrize("env_id", [case("dm_control/walker-walk-v0")])
def test_a_family_that_fails_to_load_says_why_in_a_line(env_id, tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", f"import footfall; footfall.make({env_id!r})"],
        env=os.environ | {"MUJOCO_GL": "eg1"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert re.search("InputError: cannot import dm_control .*MUJOCO_GL.*\n$", done.stderr)
