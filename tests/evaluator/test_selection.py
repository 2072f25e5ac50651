"""Screening and duels, between players whose episodes are given."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from footfall.core.config import Goal
from footfall.core.evaluation_config import EvaluationConfig, ZooConfig
from footfall.core.scores import RECORDS, Episode
from footfall.evaluator.leads import lead
from footfall.evaluator.ranking import ranks
from footfall.evaluator.scoring import score
from footfall.evaluator.selection import Player, Selection

FIXED = 10
WOBBLE = [3, -5, 4, -1, -4, 6, -2, 5, -6, 0]  # its mean is 0


class Ring:
    """Holders, and the seeds that each player has played. A player is a function of the seed."""

    def __init__(self, holder, width=1, savings=100, **settings):
        self.selection = Selection(EvaluationConfig(seed=0, **settings), ZooConfig(), width)
        self.holders, self.played = {}, []
        self.challenge(holder)
        self.selection.savings = savings

    def challenge(self, episode, **options):
        """The records that it takes."""
        self.played.append(seeds := [])

        def play(batch):
            seeds.extend(batch)
            return [replace(episode(seed), seed=seed) for seed in batch]

        player = Player(str(len(self.played)), play)
        self.screening = found = self.selection.screen(player, self.holders, **options)
        results = {**found.results, **self.selection.duel(player, self.holders, found.contested)}
        taken = {record for record, result in results.items() if result.won}
        self.holders |= dict.fromkeys(taken, player)
        return taken


def earning(fixed, fresh=None, wobble=0):
    def episode(seed):
        value = (fixed if seed < FIXED or fresh is None else fresh) + wobble * WOBBLE[seed % FIXED]
        return Episode(seed, value, value)

    return episode


def rated(value=0, *, env=0, fell=None, success=None):
    """`fell` and `success` are functions of the seed."""
    return lambda seed: Episode(seed, value, env, 1, fell and fell(seed), success and success(seed))


RETURNS = {"shaping_reward", "env_reward"}


def test_a_hopeless_checkpoint_is_dropped_after_three_seeds():
    ring = Ring(earning(100))
    assert not ring.challenge(earning(50, wobble=1))
    assert (ring.played, ring.screening.dropped) == ([[*range(10)], [0, 1, 2]], True)


@pytest.mark.parametrize(
    ("options", "settings"),
    [({"must_finish": lambda: True}, {}), ({}, {"screen": False}), ({}, {"width": 16})],
)
def test_it_is_scored_in_full_if_it_must_be_or_if_that_takes_no_longer(options, settings):
    ring = Ring(earning(100), **settings)
    assert not ring.challenge(earning(50, wobble=1), **options)
    assert (ring.played[1], ring.screening.dropped) == ([*range(10)], False)


def test_one_that_may_meet_a_goal_is_not_dropped():
    ring = Ring(earning(100))
    for goal, seeds in (45, 10), (95, 3):
        assert not ring.challenge(earning(50, wobble=1), goals=[Goal(env_reward=goal)])
        assert len(ring.played[-1]) == seeds


@pytest.mark.parametrize(("fresh", "taken", "seeds"), [(150, RETURNS, 1), (90, set(), 4)])
def test_a_clearly_better_one_holds_its_records_until_fresh_seeds_disagree(fresh, taken, seeds):
    ring = Ring(earning(100), savings=0)
    assert ring.challenge(earning(150, fresh, wobble=1)) == taken
    assert set(ring.screening.results) == RETURNS
    assert [len(each) for each in ring.played] == [FIXED + seeds] * 2


def test_a_clearly_better_one_is_not_undone_by_one_unlucky_seed():
    ring, unlucky = Ring(earning(100), savings=0), iter([150] * FIXED + [60, 150, 150, 150])
    assert ring.challenge(lambda seed: earning(next(unlucky))(seed)) == RETURNS


def test_a_clear_lead_does_not_stand_if_fresh_seeds_break_the_limit_on_falls():
    ring = Ring(rated(env=1, fell=lambda _: False))
    assert not ring.challenge(rated(env=9, fell=lambda seed: seed >= FIXED))
    assert set(ring.screening.results) == {"env_reward"}


@pytest.mark.parametrize(
    ("fixed", "fresh", "taken"), [(102, 99.9, set()), (102, 110, RETURNS), (99.8, 110, set())]
)
def test_fresh_seeds_decide_a_close_one(fixed, fresh, taken):
    ring = Ring(earning(100))

    def episode(seed):
        return earning(fixed, fresh, wobble=seed < FIXED)(seed)

    assert ring.challenge(episode) == taken
    holder, challenger = (seeds[FIXED:] for seeds in ring.played)
    assert holder == challenger
    assert bool(challenger) == (fixed > 100)  # a record never falls
    assert all(seed >= FIXED for seed in challenger)
    assert not taken or len(challenger) <= 6  # of 30: it stops once it is decided


def test_no_two_duels_share_a_seed():
    ring = Ring(earning(100))
    for _ in range(3):
        ring.selection.savings = 100
        assert not ring.challenge(earning(100))  # a tie, to the last seed
    assert Counter(ring.played[0]).most_common(1)[0][1] == 1
    assert len(ring.played[0]) == FIXED + 3 * 30


def test_without_savings_only_a_leader_duels_and_briefly():
    ring = Ring(earning(100), savings=0)
    ring.challenge(earning(100))
    ring.challenge(earning(101, wobble=1))
    assert [len(seeds) for seeds in ring.played[1:]] == [10, 13]


def test_the_one_that_meets_the_goal_does_not_wait_for_a_duel():
    ring = Ring(earning(100))
    assert ring.challenge(earning(102, wobble=1), goals=[Goal(env_reward=101)]) == RETURNS
    assert len(ring.played[1]) == FIXED


@pytest.mark.parametrize(("kind", "record"), [("fell", "fall_rate"), ("success", "success_rate")])
@pytest.mark.parametrize("is_luck", [True, False])
def test_a_lucky_rate_takes_no_record_and_a_better_one_does(kind, record, is_luck):
    def outcomes(passes):
        return {kind: lambda seed: passes(seed) == (kind == "success")}

    ring = Ring(rated(9, env=9, **outcomes(lambda seed: seed % 5 != 4)))
    luck = outcomes(lambda seed: seed < FIXED or not is_luck or seed % 2 == 0)
    assert ring.challenge(rated(1, env=1, **luck)) == (set() if is_luck else {record})


@pytest.mark.parametrize("holder_falls", [False, True], ids=["held", "vacant"])
@pytest.mark.parametrize("is_luck", [True, False])
def test_luck_does_not_pass_the_limit_on_falls(holder_falls, is_luck):
    ring = Ring(rated(env=1, fell=lambda _: holder_falls))
    falls = rated(env=9, fell=lambda seed: seed in (4, 8) or (is_luck and seed >= FIXED))
    assert ("env_reward" in ring.challenge(falls)) != is_luck


def test_faults_on_fresh_seeds_lose_a_duel_whatever_the_returns():
    ring = Ring(earning(100))

    def episode(seed):
        fault = "it broke" if seed >= FIXED and seed % 3 == 0 else None
        return replace(earning(102, 900, wobble=1)(seed), fault=fault)

    assert not ring.challenge(episode)


def test_a_worse_checkpoint_wins_by_luck_less_than_half_as_often_as_on_fixed_seeds():
    def noisy(mean, key):
        def episode(seed):
            return Episode(seed, value := np.random.default_rng([key, seed]).normal(mean), value)

        return episode

    def wins(**settings):
        rings = (Ring(noisy(0, 2 * trial), **settings) for trial in range(200))
        return sum(bool(ring.challenge(noisy(-0.4, 2 * i + 1))) for i, ring in enumerate(rings))

    plain = wins(screen=False, duel_episodes=0)
    assert plain / 200 == pytest.approx(stats.norm.cdf(-0.4 / (2 / FIXED) ** 0.5), abs=0.06)
    assert wins() < plain / 2


def test_a_lead_in_returns_is_the_paired_t_statistic():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 8))
    sides = ([Episode(0, env_reward=value) for value in side] for side in (ours, theirs))
    found, expected = lead("env_reward", *sides, ZooConfig()), stats.ttest_rel(ours, theirs)
    assert (found.errors, found.degrees) == pytest.approx((expected.statistic, expected.df))


small = st.integers(-2, 2)
any_episode = st.builds(
    Episode,
    *(small, small, small, small, st.booleans(), st.booleans()),
    st.sampled_from([None] * 7 + ["it broke"]),
)


@given(st.lists(st.tuples(any_episode, any_episode), min_size=1, max_size=5), st.booleans())
def test_a_lead_points_the_way_that_scores_rank(pairs, without_falls):
    config, sides = ZooConfig(rank_without_falls=without_falls), list(zip(*pairs, strict=True))
    ours, theirs = (ranks(score(side), config) for side in sides)
    for record in set(RECORDS) & ours.keys() & theirs.keys():
        order = (ours[record] > theirs[record]) - (ours[record] < theirs[record])
        assert np.sign(lead(record, *sides, config).errors) == order
