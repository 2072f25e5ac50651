"""Scores and selection in an env of several tasks, on episodes that are given."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from footfall.core.config import Goal
from footfall.core.curriculum import meets
from footfall.core.evaluation_config import EvaluationConfig, ZooConfig
from footfall.core.scores import RECORDS, Episode
from footfall.evaluator.intervals import strata_mean_interval, strata_rate_interval
from footfall.evaluator.leads import lead
from footfall.evaluator.ranking import ranks
from footfall.evaluator.rollout_scores import score_trials
from footfall.evaluator.roster import Roster
from footfall.evaluator.scoring import score
from footfall.evaluator.selection import Player, Selection

ROSTER = Roster((*((name, False) for name in "abcd"), ("new", True)))


def on(task, value=0.0, success=False, **more):
    return Episode(0, value, value, 1, success=success, task=task, held_out=task == "new", **more)


def test_each_task_weighs_the_same_and_a_held_out_one_stands_apart():
    episodes = [on("b", 10, True), on("b", 20, True), on("b", 30), on("a", 2), on("new", 99, True)]
    scores = score(episodes)
    assert (scores.episodes, scores.success_rate, scores.env_reward) == (5, 1 / 3, 11)
    assert (scores.held_out_success_rate, scores.held_out_env_reward) == (1, 99)
    assert [(t.name, t.held_out, t.episodes, t.success_rate) for t in scores.tasks] == [
        ("a", False, 1, 0),
        ("b", False, 3, 2 / 3),
        ("new", True, 1, 1),
    ]
    assert not meets(scores, Goal(success_rate=0.4))  # of all episodes, 3 in 5 succeed


def test_a_mean_rate_that_equals_a_goal_meets_it():
    episodes = [
        on(task, success=i < wins) for task, wins in (("a", 1), ("b", 7)) for i in range(10)
    ]
    assert meets(score(episodes), Goal(success_rate=0.4))  # in floats, 0.1 + 0.7 < 0.8


def test_scores_that_lack_a_task_say_so():
    scores = ROSTER.with_missed(score([on("c", success=True), on("new")]))
    assert [task.episodes for task in scores.tasks] == [0, 0, 1, 0, 1]
    assert scores.coverage == "only 1 of 4 tasks"
    assert not ROSTER.with_missed(score([on(task) for task in "abcd"])).coverage


@pytest.mark.parametrize(
    ("tasks", "settings", "episodes"),
    [
        (0, {}, 10),
        (4, {}, 40),
        (10, {}, 50),
        (50, {}, 100),
        (50, {"episodes": 10}, 50),
        (10, {"episodes": 25}, 25),
        (10, {"episodes": 25, "episodes_per_task": 50}, 500),
    ],
)
def test_the_fixed_seeds_reach_every_task(tasks, settings, episodes):
    roster = Roster(tuple((str(number), False) for number in range(tasks)))
    assert len(roster.fixed_seeds(EvaluationConfig(**settings))) == episodes


def test_the_interval_of_two_tasks_is_as_wide_as_welchs():
    first, second = np.random.default_rng(0).normal([[0], [900]], [[1], [3]], (2, 40))
    low, high = strata_mean_interval([first[:9].tolist(), second.tolist()])
    welch = stats.ttest_ind(first[:9], second, equal_var=False).confidence_interval()
    assert (low + high) / 2 == pytest.approx((first[:9].mean() + second.mean()) / 2)
    assert high - low == pytest.approx((welch.high - welch.low) / 2, rel=0.002)


@pytest.mark.parametrize("each", [1, 5, 50])
@pytest.mark.parametrize("rates", [[0.5] * 10, [0.03] * 10, [0, 0, 0, 0.1, 0.5, 0.9, 1, 1, 1, 1]])
def test_the_interval_of_a_mean_rate_covers_the_truth(rates, each):
    draws = np.random.default_rng(0).random((200, 10, each)) < np.array(rates)[:, None]
    intervals = [strata_rate_interval(tasks) for tasks in draws.tolist()]
    assert np.mean([low <= np.mean(rates) <= high for low, high in intervals]) > 0.9


def test_tasks_that_always_or_never_succeed_narrow_the_interval():
    low, high = strata_rate_interval([[True] * 50, [False] * 50] * 5)
    assert 0.48 < low < 0.5 < high < 0.52  # 500 tosses of a coin give ± 0.044


def test_a_trial_is_one_sample_of_its_task():
    episodes = [on(task, success=task == "a") for task in ["a", "b", "new"] * 2 for _ in range(3)]
    scores = score_trials(episodes, 3)
    for interval, counts in (
        (scores.success_rate_interval, (2, 4)),
        (
            scores.tasks[0].success_rate_interval,
            (2, 2),
        ),
    ):
        assert interval == pytest.approx(stats.binomtest(*counts).proportion_ci(method="wilson"))


small = st.sampled_from([-2, -1, 0, 1, 2])
outcome = st.builds(
    Episode,
    *(small, small, small, small, st.booleans(), st.booleans()),
    st.sampled_from([None] * 7 + ["it broke"]),
)


@given(st.lists(st.tuples(st.sampled_from(["a", "b", "new"]), outcome, outcome), max_size=6))
def test_leads_point_as_scores_rank_and_neither_sees_a_held_out_task(rows):
    config = ZooConfig()
    sides = [[replace(r[i], task=r[0], held_out=r[0] == "new") for r in rows] for i in (1, 2)]
    seen = [[each for each in side if not each.held_out] for side in sides]
    ours, theirs = keys = [ranks(score(side), config) for side in sides]
    assert keys == [ranks(score(side), config) for side in seen]
    for record in set(RECORDS) & ours.keys() & theirs.keys():
        order = (ours[record] > theirs[record]) - (ours[record] < theirs[record])
        assert lead(record, *sides, config) == lead(record, *seen, config)
        assert np.sign(lead(record, *sides, config).errors) == order


class Ring:
    """Holders, and each batch of seeds that was played. A player is a function of task and seed."""

    def __init__(self, holder):
        self.selection = Selection(EvaluationConfig(seed=3), ZooConfig(), roster=ROSTER)
        self.holders, self.number = {}, 0
        self.challenge(holder)

    def challenge(self, episode, most_fresh=None):
        """The results of its records."""
        self.batches, self.number = [], self.number + 1

        def play(seeds):
            seeds = seeds[: most_fresh if seeds[0] >= self.selection.seeds.stop else None]
            self.batches.append(seeds)
            return [replace(episode(ROSTER.tasks[s % 5][0], s), seed=s) for s in seeds]

        player = Player(str(self.number), play)
        self.screening = found = self.selection.screen(player, self.holders)
        results = {**found.results, **self.selection.duel(player, self.holders, found.contested)}
        self.holders |= {record: player for record, result in results.items() if result.won}
        return results


def test_a_worse_checkpoint_is_dropped_after_one_round_whatever_it_does_on_held_out_tasks():
    ring = Ring(lambda task, _: on(task, 5, task != "new"))
    assert not ring.challenge(lambda task, _: on(task, 999 * (task == "new"), task == "new"))
    assert (ring.screening.dropped, ring.batches) == (True, [range(3, 8)])


def test_only_success_gets_a_duel_and_it_is_in_whole_rounds_of_trained_tasks():
    ring = Ring(lambda task, seed: on(task, 5, task in "ab"))
    ring.selection.savings = 1000
    results = ring.challenge(lambda task, seed: on(task, 5 + np.sin(seed), task in "ab"))
    assert {record for record, result in results.items() if result.seeds} == {"success_rate"}
    assert set(results) == {"success_rate", "shaping_reward", "env_reward"}
    for batch in ring.batches:
        counts = Counter(seed % 5 for seed in batch)
        assert set(counts) == set(range(5 if batch[0] in ring.selection.seeds else 4))
        assert len(set(counts.values())) == 1


def test_a_duel_that_time_cuts_short_counts_no_part_of_a_round():
    ring = Ring(lambda task, seed: on(task, 5, task in "ab"))
    ring.selection.savings = 1000
    results = ring.challenge(
        lambda task, seed: on(task, 5, task in "ab" or seed == 7), most_fresh=3
    )
    assert (results["success_rate"].won, results["success_rate"].seeds) == (False, 0)


@pytest.mark.parametrize(("savings", "solved"), [(7, "ab"), (1000, "abcd")], ids=["poor", "clear"])
def test_no_duel_is_played_without_savings_or_for_a_lead_beyond_doubt(savings, solved):
    ring = Ring(lambda task, seed: on(task, 5, task in "ab"))
    ring.selection.savings = savings
    results = ring.challenge(lambda task, seed: on(task, 5, task in solved or seed == 7))
    assert (results["success_rate"].won, results["success_rate"].seeds) == (True, 0)
