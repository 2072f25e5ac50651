"""Rollouts on the worker's own loop, without Ray."""

import json
from dataclasses import replace
from importlib.resources import files
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

from footfall.actors.player import Jobs
from footfall.actors.rollout import RolloutPlayer, rehearse
from footfall.actors.shift import Shift
from footfall.core.env_config import EnvConfig, WrapperConfig
from footfall.core.errors import InputError
from footfall.core.model_file import Model
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig
from footfall.core.rollout_file import encode_rollout, read_rollout
from footfall.core.rollouts import Rollout
from footfall.sims import states
from footfall.sims.factory import make
from footfall.sims.task import describe

CART = EnvConfig("rollout_envs:Cart-v0")
HOPPER = EnvConfig("Hopper-v5", time_limit=40)


def cart(**kwargs):
    return replace(CART, kwargs=kwargs)


def model_for(env, seed=0):
    torch.manual_seed(seed)
    return Model.of(Policy(describe([env]).spaces, AlgorithmConfig()), env)


def play(env, seeds=(0,), model=None, action=0.5, **options):
    """Without a model, the action is constant: by default 1 in a cart's units."""
    spaces, rollout = describe([env]).spaces, Rollout(**options)
    constant = SimpleNamespace(
        decide=lambda rows: np.full((len(rows), spaces.action_size), action, np.float32)
    )
    player, shift = RolloutPlayer(env, spaces, rollout, {}), Shift()
    player.accept(Jobs(b"", env, seeds, rollout), model.exact_policy() if model else constant)
    while player.unfinished:
        player.step(shift)
    player.stepper.close()
    shift.episodes.sort(key=lambda episode: episode.seed)
    return shift


def one(*arguments, **options):
    (episode,) = play(*arguments, **options).episodes
    return episode


def test_drawn_actions_depend_on_the_seed_alone():
    model = model_for(CART)
    together = play(CART, (0, 1, 2), model, stochastic=True).episodes
    assert one(CART, (2,), model, stochastic=True) == together[2]
    assert len({each.env_reward for each in (*together, one(CART, (2,), model))}) == 4


def test_past_termination_it_runs_to_the_limit_and_the_fall_still_counts():
    stopped, carried = (one(cart(fall_at=3), past_termination=flag) for flag in (False, True))
    assert (stopped.length, stopped.env_reward, stopped.fell) == (3, 3, True)
    assert (carried.length, carried.env_reward, carried.fell) == (20, 20, True)
    assert stopped.terminated_at == carried.terminated_at == 3
    assert one(cart(fall_at=20), past_termination=True).length == 20


def test_agreement_of_continuous_actions():
    agreement = one(CART, teacher="rollout_envs:early_riser").agreement
    # In halves of [-2, 2], 1.1 is 0.05 from 1, and 9 counts as 2, which is 0.5 from it.
    assert (agreement.share, agreement.error) == pytest.approx((4 / 20, (4 * 0.05 + 16 * 0.5) / 20))
    assert one(CART, teacher="rollout_envs:early_riser", agree_within=0.04).agreement.share == 0


def test_agreement_of_discrete_actions():
    env = EnvConfig("rollout_envs:Switch-v0")
    agreement = one(env, action=1, teacher="rollout_envs:every_fifth", agree_within=2).agreement
    assert (agreement.share, agreement.error) == (0.2, None)


def test_a_model_agrees_with_itself_and_not_with_another():
    model, other = model_for(CART), model_for(CART, 1)
    own, foreign = (
        one(CART, model=model, teacher=each.encode(), agree_within=0) for each in (model, other)
    )
    assert (own.agreement.share, own.agreement.error) == (1, 0)
    assert foreign.agreement.share < 1


def test_a_reward_predictor_sees_both_observations_of_a_step():
    prediction = one(CART, reward_predictor="rollout_envs:generous").prediction
    assert list(vars(prediction).values()) == pytest.approx([23, 3 / 20, 9 / 20])


def test_an_env_remembers_the_episodes_of_a_trial_and_no_others():
    env = replace(CART, wrappers=(WrapperConfig("rollout_envs:Practice"),))
    episodes = play(env, (0, 3), trial_episodes=3).episodes
    assert [(each.seed, each.shaping_reward / 20) for each in episodes] == [
        *enumerate([0, 1, 2, 0, 1, 2])
    ]


def test_a_trial_stays_on_one_level():
    pytest.importorskip("minigrid")
    env = EnvConfig("BabyAI-GoToRedBall-v0", time_limit=2)
    episodes = play(env, (0, 2), action=0, trial_episodes=2, keep=True).episodes
    a, b, c, d = (each.trajectory.observations[0].tolist() for each in episodes)
    assert a == b != c == d


def test_a_trial_keeps_its_goal_in_an_env_of_no_family():
    env = EnvConfig("Reacher-v5", time_limit=2)
    episodes = play(env, (0, 2), trial_episodes=2, keep=True).episodes
    a, b, c, d = (each.trajectory.positions[0, -2:].tolist() for each in episodes)
    assert a == b != c == d


@pytest.mark.parametrize(
    ("speed", "steps", "fps"),
    [(1, range(0, 21, 2), 25), (0.2, range(21), 10), (4, [0, 7, 14, 20], 200 / 7)],
)
def test_only_the_steps_that_playback_needs_are_drawn(speed, steps, fps):
    frames = play(CART, speed=speed).frames
    assert [frame.pixels[0, 0, 0] / 4 for frame in frames] == [*steps]
    assert frames[0].fps == pytest.approx(fps)


def test_a_replay_parts_at_the_step_where_the_gap_passes_the_threshold():
    replay = one(CART, replay=cart(gain=1.125), part_at=0.7).replay
    assert (replay.parted_at, replay.start_gap, replay.largest_gap) == (6, 0, 2.5)
    assert (replay.episode.env_reward, replay.compared) == (22.5, "observations")
    assert one(CART, replay=CART, part_at=0).replay.parted_at is None


@pytest.mark.parametrize("end", ["fall_at", "break_at"])
def test_a_replay_that_ends_early_parts_there_and_stands_still(end):
    shift = play(CART, replay=cart(**{end: 5}), speed=1)
    (episode,) = shift.episodes
    assert (episode.length, episode.fault, episode.replay.parted_at) == (20, None, 5)
    assert (episode.replay.episode.fault is None) == (end == "fall_at")
    left, right = shift.frames[-1].pixels[200, [200, -200], 0] / 4
    assert (left, right) == (20, 5 if end == "fall_at" else 4)


def test_other_physics_start_from_the_same_state_and_are_drawn_beside_the_first(tmp_path):
    body = files("gymnasium.envs.mujoco").joinpath("assets/hopper.xml").read_text()
    (tmp_path / "moon.xml").write_text(body.replace("<option ", '<option gravity="0 0 -1.6" '))
    moon = replace(HOPPER, kwargs={"xml_file": str(tmp_path / "moon.xml"), "reset_noise_scale": 0})
    shift = play(HOPPER, (0, 1), action=0, replay=moon, part_at=0.02, speed=4)
    for episode in shift.episodes:
        # Free fall: ½ × 8.21 m/s² × t² reaches 2 cm at 0.070 s, in the ninth step of 8 ms.
        assert (episode.replay.start_gap, episode.replay.parted_at) == (0, 9)
    left, right = np.hsplit(shift.frames[0].pixels[28:].astype(int), 2)
    assert left.std() > 20
    assert np.abs(left - right).mean() < 0.1
    assert one(HOPPER, replay=HOPPER, part_at=0).replay.parted_at is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"teacher": "rollout_envs:two_numbers"}, r"teacher failed: .* gave \[0.0, 0.0\]"),
        ({"teacher": "rollout_envs:generous"}, "teacher failed: TypeError"),
        ({"teacher": "expert"}, "has no expert"),
        ({"reward_predictor": "rollout_envs:two_numbers"}, "reward predictor failed"),
        ({"replay": HOPPER}, r"cannot replay the actions: actions are \[1\] in one"),
        ({"replay": EnvConfig("Pendulum-v1")}, "cannot be compared"),
        ({"replay": EnvConfig("toy_envs:Clock-v0"), "speed": 1}, "Clock-v0 cannot be filmed"),
    ],
)
def test_what_cannot_work_is_refused_beforehand(options, cause):
    with pytest.raises(InputError, match=cause):
        rehearse(CART, describe([CART]).spaces, Rollout(**options))


def saved(tmp_path, env, **options):
    model, path = model_for(env), tmp_path / "saved.safetensors"
    episode = one(env, (7,), model, stochastic=True, keep=True, **options)
    path.write_bytes(encode_rollout(model, {7: episode.trajectory}))
    return episode, path


def check_each_state_leads_to_the_next(config, trajectory, steps):
    env = make(config)
    for step in steps:
        env.reset(seed=99)
        states.restore(env, trajectory.states[step])
        observation, reward, *_ = env.step(trajectory.actions[step])
        assert (observation.astype(np.float32) == trajectory.observations[step + 1]).all()
        assert (states.positions(env) == trajectory.positions[step + 1]).all()
        assert reward == pytest.approx(trajectory.env_rewards[step])


def test_saved_mujoco_states_restore_exactly_and_saved_actions_play_again(tmp_path):
    episode, path = saved(tmp_path, HOPPER, past_termination=True)
    env = gym.make("Hopper-v5")
    env.reset(seed=7)
    rewards = [env.step(action)[1] for action in load_file(path)["rollout.0.actions"]]
    assert (len(rewards), sum(rewards)) == (40, pytest.approx(episode.env_reward))
    scripts = read_rollout(path)
    check_each_state_leads_to_the_next(HOPPER, scripts[7], [39, 25, 0])
    again = one(replace(HOPPER, time_limit=99), (7,), scripts=scripts, past_termination=True)
    assert again == replace(episode, trajectory=None)


def test_saved_opensim_states_restore_exactly(opensim, tmp_path):
    env = EnvConfig("footfall/Prosthetics-v0", {"max_frames": 6, "frame_skip": 2})
    episode, path = saved(tmp_path, env, replay=env, part_at=0)
    assert (episode.replay.compared, episode.replay.parted_at) == ("positions", None)
    check_each_state_leads_to_the_next(env, read_rollout(path)[7], [2, 1])


def test_a_saved_rollout_that_is_newer_or_damaged_is_refused(tmp_path):
    episode, path = saved(tmp_path, CART)
    model, trajectory = Model.read(path), episode.trajectory
    for data, cause in (
        (model.encode(), "no saved rollout"),
        (model.encode(rollout=json.dumps({"format": 2})), "format 2: upgrade"),
        (encode_rollout(model, {7: replace(trajectory, actions=np.zeros((20, 2)))}), "damaged"),
        (path.read_bytes()[:-1] + b"\x07", "checksum"),
    ):
        path.write_bytes(data)
        with pytest.raises(InputError, match=cause):
            read_rollout(path)
