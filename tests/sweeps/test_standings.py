import csv
import io
import json
import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.core.env_config import EnvConfig
from footfall.core.evaluation_config import ZooConfig
from footfall.core.scores import Episode
from footfall.evaluator.scoring import score
from footfall.services.model_jobs import pool_sizes
from footfall.services.standings import Standing, as_csv, as_table, ranked
from footfall.services.tables import csv_bytes, text_table
from footfall.services.winners import winners

WALK = EnvConfig("Walk-v0")


def standing(name, shaping, reward, falls=0, faults=0, env=WALK):
    episodes = [
        Episode(seed, shaping, reward, 5, seed < falls, fault="broke" if seed < faults else None)
        for seed in range(4)
    ]
    return Standing(Path(name), score(episodes), env=env)


FIELD = [
    standing("steady", 1, 5),
    standing("shaped", 9, 2, falls=1),
    standing("reckless", 3, 8, falls=3),
    standing("steady too", 1, 5),
    standing("faulty", 99, 99, faults=1),
    standing("broken", 0, 0, faults=4),
]


@pytest.mark.parametrize(
    ("by", "ranks"),
    [
        (None, [3, 1, 2, 3, 5, 6]),
        ("success_rate", [3, 1, 2, 3, 5, 6]),  # which this env has not
        ("env_reward", [2, 4, 1, 2, 5, 6]),
        ("fall_rate", [1, 3, 5, 1, 4, 6]),
    ],
)
def test_equals_share_a_rank_and_no_return_makes_up_for_a_fault(by, ranks):
    assert [each.rank for each in ranked(FIELD, by)] == ranks


def test_winners_hold_a_record_each_and_the_fall_limit_applies():
    assert winners([each.scores for each in FIELD], ZooConfig()) == [1, 0]
    assert winners([each.scores for each in FIELD], ZooConfig(max_fall_rate=1)) == [1, 2, 0]


def test_each_env_has_a_ranking_of_its_own():
    envs = [EnvConfig("Walk-v0", kwargs) for kwargs in ({"a": 1, "b": 2}, {"b": 2, "a": 1}, {})]
    standings = ranked([standing(f"m{i}", i, i, env=env) for i, env in enumerate(envs)])
    assert [each.rank for each in standings] == [2, 1, 1]
    titles = [part.partition(": 4 episodes")[0] for part in as_table(standings).split("\n\n")]
    assert titles == ['Walk-v0 (kwargs={"b": 2, "a": 1})', "Walk-v0 (kwargs={})"]


def test_scores_on_other_seeds_are_not_ranked_together():
    lucky = Standing(Path("saved"), score([Episode(7, 9, 9, 5)]), env=WALK)
    assert [each.rank for each in ranked([standing("model", 1, 1), lucky])] == [1, 1]


def test_json_stays_valid_with_an_infinite_argument():
    plain = standing("m", 1, 1, env=EnvConfig("Hopper-v5", {"range": [0.7, math.inf]})).plain()
    assert '[0.7, "Infinity"]' in json.dumps(plain, allow_nan=False)


def cells(data):
    """As a spreadsheet takes them: what is not quoted is a number."""
    return list(csv.DictReader(io.StringIO(data.decode()), quoting=csv.QUOTE_STRINGS))


def test_a_formula_stays_text_and_a_negative_number_stays_a_number():
    (row,) = cells(as_csv([standing("=1+1", -3.5, -1e-9, falls=2, env=EnvConfig("@SUM(A1)"))]))
    assert (row["model"], row["env"]) == ("'=1+1", "'@SUM(A1)")
    assert (row["shaping_reward"], row["env_reward"], row["success_rate"]) == (-3.5, -1e-9, None)
    wilson = pytest.approx((0.1500, 0.8500), abs=1e-4)
    assert (row["fall_rate_low"], row["fall_rate_high"]) == wilson


@given(st.lists(st.sampled_from('=+-@\t\r\n ,"a1é\x1b\0\udcff＝'), min_size=1).map("".join))
def test_no_text_becomes_a_formula_a_row_or_a_terminal_code(text):
    (row,) = cells(csv_bytes([{"name": text, "number": -1}]))
    assert row["number"] == -1
    assert row["name"].lstrip()[:1] not in [*"=+-@＝"]
    assert all(line.isprintable() for line in text_table({"name": [text]}).split("\n", 1))


def test_wide_characters_keep_columns_in_line():
    assert text_table({"a": ["歩行", "x"], "b": ["1", "22"]}, left={"a"}).split("\n") == [
        "a      b",
        "歩行   1",
        "x     22",
    ]


@given(st.integers(1, 64), st.integers(1, 2000), st.integers(1, 200))
def test_no_worker_is_left_without_an_episode_that_it_could_play(workers, models, episodes):
    sizes = pool_sizes(workers, models, episodes)
    assert sum(sizes) == min(workers, models * episodes)
    assert len(sizes) <= models
    assert all(1 <= size <= episodes for size in sizes)
