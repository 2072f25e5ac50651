"""The expected values are rliable's.

They were printed by rliable 1.2.0 with arch 7.1.0, in an environment of their own, as rliable
fails on later versions of arch:

    np.random.seed(0)
    library.get_interval_estimates(
        {"a": np.array(scores, float)[:, None]},
        lambda x: np.array([metrics.aggregate_iqm(x)]),
        reps=50_000,
    )
"""

import numpy as np
import pytest
from numpy import nan

from footfall.services.report.estimates import CURVE_RESAMPLES, RESAMPLES, estimate

RLIABLE = [
    ([-151, -118, -1204], -491.0, -1204.0, -118.0),
    ([-151, -118, -1204, -163, -240], -184.66666667, -882.66666667, -129.0),
    ([310, 2875, 3120, 1490, 3305, 2990, 870, 3210, 2650, 3055], 2696.66666667, 1654.9375, 3107.5),
    ([(i * 37 % 101) ** 2 for i in range(23)], 2485.38461538, 1140.22692308, 4263.79038462),
]


@pytest.mark.parametrize(("resamples", "share"), [(RESAMPLES, 0.03), (CURVE_RESAMPLES, 0.06)])
@pytest.mark.parametrize(("scores", "iqm", "low", "high"), RLIABLE)
def test_estimates_are_rliables(scores, iqm, low, high, resamples, share):
    """Intervals agree within the noise of resampling, as a share of their width."""
    found = estimate(np.array(scores, float)[:, None], resamples)
    assert found.iqm == pytest.approx([iqm])
    assert [*found.low, *found.high] == pytest.approx([low, high], abs=share * (high - low))


def test_each_point_rests_on_the_seeds_that_it_has():
    values = [[1, 1, nan, nan], [2, nan, nan, nan], [4, 4, 4, nan], [90, nan, nan, nan]]
    found = estimate(np.array(values))
    np.testing.assert_equal([found.seeds, found.iqm], [[4, 2, 1, 0], [3, 2.5, 4, nan]])
    assert np.isnan(found.low).tolist() == [False, True, True, True]
