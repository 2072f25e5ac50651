import numpy as np
import pytest
from zoo_selection import TABLES, Table, compare, real, rules, trial


def test_regret_and_cost_of_a_hand_worked_table():
    returns = np.repeat([[0.0], [10], [4], [8]], 5, axis=1)
    assert trial(Table(returns), rules(10)["zoo"], 0) == {
        "episodes": (10 + 12 + 3 + 10) / 4,  # first, confirmed on one seed, dropped, last
        "shaping_reward": 0,
        "shaping_reward blunders": 0,
    }


def test_on_hopper_it_picks_as_well_as_scoring_all_at_a_third_of_the_episodes():
    found = compare(lambda _: real(TABLES / "Hopper-v5.npz"), trials=3, seed=0, episodes=50)
    zoo, every_seed = found["zoo"], found["fixed seeds only"]
    assert zoo["episodes"].max() <= 50 / 3
    for record in ("shaping_reward", "env_reward", "fall_rate"):
        assert zoo[record].mean() == pytest.approx(every_seed[record].mean(), abs=0.1)
