import json
import os
import subprocess
import sys
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from footfall.core.errors import InputError
from footfall.sims.prosthetics import targets
from footfall.sims.prosthetics.simulator import IntegratorError

HALF = np.full(19, 0.5)
WINNERS_STAGES = [
    {"speed": 3.0, "shaping": "sprint"},
    {"speed": 3.0, "shaping": "fixed_speed", "action_floor": 1.5},
    {"speed": 1.25, "shaping": "fixed_speed", "action_floor": 0.6},
    {"speed": None, "shaping": "round_2", "targets": "binned"},
]


def run(env, actions):
    """Each step's result, in a form that == compares."""
    return [(step[0].tolist(), *step[1:]) for step in map(env.step, actions)]


def random_actions(env, count, seed=0):
    return np.random.default_rng(seed).random((count, *env.action_space.shape))


@pytest.mark.parametrize("name", ["Prosthetics", "LearnToMove"])
def test_passes_gymnasiums_checker(make, name):
    with warnings.catch_warnings(action="ignore"):  # unbounded features, actions in [0, 1]
        check_env(make(name, frame_skip=2, excitation_noise=1e-3))


def test_round_1_reference_values(make):
    env = make(round=1, frame_skip=1, fall_penalty=50, max_frames=99)
    env.reset()
    rewards = [env.step(HALF)[1] for _ in range(5)]
    assert rewards == pytest.approx([1.50734125, 2.00490301, 1.38994807, 1.44928473, 1.78088985])
    pelvis = env.simulator.skeleton.pelvis.getPositionInGround(env.simulator.state).to_numpy()
    assert pelvis == pytest.approx([0.012703, 0.941715, -0.000487], abs=1e-6)

    steps = [env.step(HALF) for _ in range(94)]
    assert sum(rewards) + sum(step[1] for step in steps) == pytest.approx(-558.02, abs=0.005)
    assert [step[4]["fell"] for step in steps] == [False] * 93 + [True]
    # The fall is on the episode's last frame, and is a fall all the same.
    _, reward, terminated, truncated, info = steps[-1]
    assert (terminated, truncated) == (True, False)
    assert (info["env_reward"], info["shaping_reward"]) == (reward, reward - 50)
    assert steps[-2][4]["shaping_reward"] == steps[-2][1]


def test_round_2_reference_values_are_summed_over_a_decision(make):
    frames = [9.02278948, 9.19550685, 8.97825255, 8.99944687, 9.11742355]
    env = make(max_frames=5)
    env.reset(seed=0)
    first, second = env.step(HALF), env.step(HALF)
    assert first[1:4] == (pytest.approx(sum(frames[:4])), False, False)
    assert second[1:4] == (pytest.approx(frames[4]), False, True)
    assert (first[4]["frame_count"], second[4]["frame_count"]) == (4, 1)


def test_shaping_is_summed_over_a_decision_and_leaves_the_reward_alone(make):
    # Round 1's reference rewards are 9 − (vx − 3)², and the sideways speed is still small.
    frames = [1.50734125, 2.00490301, 1.38994807, 1.44928473]
    env = make(round=1, shaping="fixed_speed")
    env.reset()
    _, reward, _, _, info = env.step(HALF)
    assert reward == info["env_reward"] == pytest.approx(sum(frames))
    expected = sum(frames) + 4 * (27 - 5 * 0.5 * 19**0.5)
    assert info["shaping_reward"] == pytest.approx(expected, abs=0.005)


def test_sprint_pays_the_shanks_advance(make):
    env = make(speed=3.0, shaping="sprint", frame_skip=1)
    env.reset()
    shanks = [env.simulator.skeleton.bodies[name] for name in ("tibia_l", "pros_tibia_r")]

    def forward():
        return np.array([shank.getPositionInGround(env.simulator.state)[0] for shank in shanks])

    before = forward()
    shaped = env.step(HALF)[4]["shaping_reward"]
    assert shaped == pytest.approx((forward() - before).max())


def test_a_change_of_target_ends_the_decision_and_restarts_the_clock(make):
    env = make(shaping="round_2")
    env.reset(seed=0)
    state = env.save_state()
    state["task"]["targets"] = {"0": "1.25", "6": "2"}
    state["clock"]["frames"] = 60  # the free frames are over
    env.restore_state(state)
    steps = [env.step(HALF) for _ in range(3)]
    infos = [step[4] for step in steps]
    assert [info["frame_count"] for info in infos] == [4, 2, 4]
    assert [info["target_changed"] for info in infos] == [False, True, False]
    assert [info["target_changes"] for info in infos] == [0, 1, 1]
    clock = env.feature_names.index("clock")
    assert [step[0][clock] for step in steps] == pytest.approx([-0.992, -0.992, -0.984])
    # Apart from the charge for excitation, shaping loses 20 times what the env reward does,
    # less 19 × 0.001 A, which is under 0.1 a frame.
    charges = [
        (20 * (info["env_reward"] - 9.5 * info["frame_count"]) - info["shaping_reward"])
        for info in infos
    ]
    assert charges == pytest.approx(np.array([4, 1, 0]) * 7 * 0.5 * 19**0.5, abs=0.4)


def test_reward_and_observation_use_the_same_clamped_target(make, monkeypatch):
    monkeypatch.setattr(targets, "MEAN_GAP", 1)
    env = make(targets="extreme", speed_limits=[1.25, 1.25], frame_skip=1, max_frames=4)
    env.reset(seed=0)
    observation, reward, _, _, info = [env.step(HALF) for _ in range(4)][-1]
    seen = dict(zip(env.feature_names, observation, strict=True))
    effort = sum(value**2 for name, value in seen.items() if name.endswith(".activation"))
    error = seen["target.forward"] ** 2 + seen["target.side"] ** 2
    assert info["target_changes"] > 0
    assert seen["target.speed"] + np.hypot(seen["pelvis.vel.x"], seen["pelvis.vel.z"]) == (
        pytest.approx(1.25)
    )
    assert reward == pytest.approx(10 - error - 0.001 * effort)


def test_the_winners_stages_share_their_spaces(make):
    for env in [make(**stage) for stage in WINNERS_STAGES] + [make(round=1, planar=True)]:
        assert env.observation_space == gymnasium.spaces.Box(-np.inf, np.inf, (187,), np.float64)
        assert env.action_space == gymnasium.spaces.Box(0, 1, (19,), np.float32)


@pytest.mark.parametrize("name", ["Prosthetics", "LearnToMove"])
def test_a_seed_gives_the_same_episode_after_any_other(make, name):
    fresh, used = (make(name, excitation_noise=1e-3) for _ in range(2))
    used.reset(seed=1)
    run(used, random_actions(used, 2, seed=1))
    used.restore_state(used.save_state())
    np.testing.assert_array_equal(fresh.reset(seed=7)[0], used.reset(seed=7)[0])
    assert fresh.task == used.task
    assert run(fresh, random_actions(fresh, 2)) == run(used, random_actions(used, 2))


def test_excitation_noise_is_slight_and_follows_the_seed(make):
    env = make(speed=1.25, excitation_noise=1e-6, frame_skip=1)
    observations = []
    for seed in (0, 1):
        env.reset(seed=seed)
        observations.append(env.step(HALF)[0])
    assert 0 < np.abs(np.diff(observations, axis=0)).max() < 1e-3


@pytest.mark.parametrize("name", ["Prosthetics", "LearnToMove"])
def test_a_saved_state_goes_on_exactly_in_any_env(make, name):
    env, other = (make(name, excitation_noise=1e-3) for _ in range(2))
    actions = random_actions(env, 4)
    env.reset(seed=3)
    observation = run(env, actions[:2])[-1][0]
    saved = json.loads(json.dumps(env.save_state()))
    expected = run(env, actions[2:])

    assert env.restore_state(saved).tolist() == observation
    assert run(env, actions[2:]) == expected
    assert other.reset(options={"state": saved})[0].tolist() == observation
    assert run(other, actions[2:]) == expected
    assert other.task == env.task


def test_refuses_states_of_other_envs(make):
    env, intact, other_year = make(), make(prosthetic=False), make("LearnToMove")
    for each in (env, intact, other_year):
        each.reset()
    with pytest.raises(InputError, match="another body"):
        env.restore_state(intact.save_state())
    for saved in ({}, other_year.save_state()):
        with pytest.raises(InputError, match="no state"):
            intact.restore_state(saved)


def test_an_integrator_failure_is_an_error_and_reset_recovers(make):
    env = make(round=1, frame_skip=1)
    env.reset()
    saved = env.save_state()
    saved["body"]["values"][17:34] = [1e150] * 17  # the speeds
    env.restore_state(saved)
    with pytest.raises(IntegratorError, match="frame 1"):
        env.step(HALF)
    env.reset()
    assert env.step(HALF)[1] == pytest.approx(1.50734125)


@pytest.mark.parametrize("action", [np.full(19, np.nan), np.zeros(18), 0.5])
def test_refuses_malformed_actions(make, action):
    env = make()
    env.reset()
    with pytest.raises(ValueError, match="19 finite numbers"):
        env.step(action)


def test_runs_a_users_own_model(make, edited_model):
    env = make(model=edited_model(("pros_tibia_r", "socket"), ("vasti_l", "quads_l")), round=1)
    env.reset()
    assert {"socket.pos.x", "quads_l.activation"} < set(env.feature_names)
    assert env.step(HALF)[1] == pytest.approx(1.50734125 + 2.00490301 + 1.38994807 + 1.44928473)


@pytest.mark.parametrize(
    ("replacement", "cause"),
    [
        (("knee_l", "stifle_l"), "no joint named knee_l"),
        (('name="foot_l"', 'name="sole"'), "ends in foot_l"),
        (("</OpenSimDocument>", "<"), "mine.osim"),
    ],
)
def test_names_what_is_wrong_with_a_model(make, edited_model, replacement, cause):
    with pytest.raises(InputError, match=cause) as raised:
        make(model=edited_model(replacement))
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "kwargs", "cause"),
    [
        ("Prosthetics", {"sped": 2}, "did you mean speed"),
        ("Prosthetics", {"round": 3}, "round=3"),
        ("Prosthetics", {"round": 1, "speed": 2}, "leave out speed"),
        ("Prosthetics", {"frame_skip": 0}, "frame_skip=0"),
        ("Prosthetics", {"speed": float("nan")}, "speed=nan"),
        ("Prosthetics", {"speed_limits": [2, 1]}, "lowest, highest"),
        ("Prosthetics", {"shaping": "tracking"}, "'round_2' or 'follow'"),
        ("Prosthetics", {"model": "absent.osim"}, "no OpenSim model file"),
        ("Prosthetics", {"model": "mine.osim", "planar": True}, "leave it out"),
        ("Prosthetics", {"render_mode": "ansi"}, "only rgb_array"),
        ("LearnToMove", {"difficulty": 0}, "difficulty=0"),
    ],
)
def test_names_a_wrong_argument_in_one_line(make, name, kwargs, cause):
    with pytest.raises(InputError, match=cause) as raised:
        make(name, **kwargs)
    assert "\n" not in str(raised.value)


def python(code, folder):
    start = "import os, sys, gymnasium\nfrom footfall.sims.registry import register\nregister()\n"
    return subprocess.run(
        [sys.executable, "-W", "ignore", "-c", start + code],
        cwd=folder,
        env=os.environ | {"LD_LIBRARY_PATH": "/mine"},
        capture_output=True,
        text=True,
    )


def test_opensim_leaves_no_trace(opensim, tmp_path):
    result = python(
        "assert 'opensim' not in sys.modules\n"
        "env = gymnasium.make('footfall/Prosthetics-v0', render_mode='rgb_array')\n"
        "env.reset(); env.step(env.action_space.sample()); env.render()\n"
        "assert os.environ['LD_LIBRARY_PATH'] == '/mine'",
        tmp_path,
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("absent", "machine", "minor", "advice"),
    [
        ("opensim", "x86_64", 13, "needs opensim: in footfall's checkout, pip install"),
        ("opensim", "x86_64", 14, "pip install '.[opensim]' with Python 3.13"),
        ("osim", "x86_64", 13, "pip install '.[opensim]'"),
        ("opensim", "aarch64", 13, "no wheel for Linux on ARM"),
    ],
)
def test_says_what_to_install(tmp_path, absent, machine, minor, advice):
    result = python(
        f"import platform; platform.machine = lambda: '{machine}'\n"
        f"sys.modules['{absent}'] = None\n"
        f"import footfall.sims.prosthetics.envs; sys.version_info = (3, {minor})\n"
        "gymnasium.make('footfall/Prosthetics-v0')",
        tmp_path,
    )
    last_line = result.stderr.splitlines()[-1]
    assert last_line.startswith("footfall.core.errors.InputError")
    assert advice in last_line
