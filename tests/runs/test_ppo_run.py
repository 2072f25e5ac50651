"""PPO through the command and real Ray."""

import gymnasium as gym
import pytest

import footfall


@pytest.mark.parametrize("goal", [150, pytest.param(475, marks=pytest.mark.long)])
def test_it_balances_cart_pole_with_its_defaults(user, goal):
    """At random the pole falls after about 22 steps."""
    options = ("--until-return", goal, "--steps", 300_000, "--run-dir", "run")
    options += ("--set=learner.checkpoint_seconds=1", "--set=evaluation.duel_episodes=0")
    options += ("--set=evaluation.cpu_share=0.5", "--set=evaluation.workers=1")  # to stop in time
    best = user.json("train", "--env", "CartPole-v1", "--algo", "ppo", *options)["best"]
    assert best["env_reward"] >= goal
    policy = footfall.load(user.folder / "run/zoo" / f"{best['id']}.safetensors")
    env, steps = gym.make("CartPole-v1"), 0
    for seed in best["seeds"]:
        observation, ended = env.reset(seed=seed)[0], False
        while not ended:
            observation, _, terminated, truncated, _ = env.step(policy.act(observation))
            steps, ended = steps + 1, terminated or truncated
    assert steps / len(best["seeds"]) == pytest.approx(best["env_reward"])


def test_the_default_algorithm_points_to_it_and_writes_nothing(user):
    assert "use --algo ppo" in user.refused("train", "--env", "CartPole-v1", "--run-dir", "run")
    assert not (user.folder / "run").exists()
