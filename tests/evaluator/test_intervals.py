import numpy as np
import pytest
from scipy import stats

from footfall.core.scores import Episode
from footfall.evaluator.intervals import mean_interval, rate_interval
from footfall.evaluator.scoring import score


@pytest.mark.parametrize("count", [2, 3, 4, 5, 10, 31, 300, 5000])
def test_a_means_interval_is_scipys(count):
    values = np.random.default_rng(count).normal(0, 40, count)
    low, high = mean_interval(values.tolist())
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (low + high) / 2 == pytest.approx(values.mean())
    assert high - low == pytest.approx(np.ptp(expected), rel=2e-3 if count > 1000 else 1e-9)


@pytest.mark.parametrize(("count", "trials"), [(0, 1), (0, 10), (3, 10), (10, 10), (299, 300)])
def test_a_rates_interval_is_scipys(count, trials):
    expected = stats.binomtest(count, trials).proportion_ci(method="wilson")
    assert rate_interval(count, trials) == pytest.approx(tuple(expected))


def test_a_lengths_interval_stops_at_zero_and_a_returns_does_not():
    scores = score([Episode(0, 1, 1, 1), Episode(1, 3, 3, 3)])
    assert scores.length_interval == pytest.approx((0, 2 + 12.706), abs=1e-3)
    assert scores.env_reward_interval == pytest.approx((2 - 12.706, 2 + 12.706), abs=1e-3)


def test_scores_have_an_interval_where_they_have_a_mean_of_several():
    one = score([Episode(0, 1, 2, 5)])
    assert (one.env_reward_interval, one.fall_rate_interval) == (None, None)
    two = score([Episode(0, 1, 10, 5, fell=True), Episode(1, 3, 10, 5, fell=False)])
    assert two.shaping_reward_interval == pytest.approx((2 - 12.706, 2 + 12.706), abs=1e-3)
    assert (two.env_reward_interval, two.length_interval) == ((10, 10), (5, 5))
    assert two.fall_rate_interval == pytest.approx((0.0945, 0.9055), abs=1e-4)
    assert two.success_rate_interval is None
