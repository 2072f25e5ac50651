import cmath
import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from footfall.sims.prosthetics.settings import ProstheticsSettings
from footfall.sims.prosthetics.targets import draw_targets


def episodes(count, frames=1000, **kwargs):
    rng, chosen = np.random.default_rng(0), ProstheticsSettings(**kwargs)
    return [draw_targets(chosen, frames, rng) for _ in range(count)]


def signed_speed(target):
    """Three changes turn the heading by less than a quarter turn, so x has the speed's sign."""
    return math.copysign(abs(target), target.real)


def test_fixed_targets_never_change_and_are_not_clamped():
    assert episodes(1, round=1) == episodes(1, speed=3.0) == [{0: 3}]


def test_round_2_follows_the_challenges_distributions():
    drawn = episodes(2000)
    gaps = np.diff([list(targets)[:3] for targets in drawn])
    assert (gaps.mean(), gaps.var()) == (pytest.approx(300, abs=1), pytest.approx(300, rel=0.1))
    first = np.array([list(targets.values())[1] for targets in drawn])
    quantiles = np.linspace(0, 1, 5)
    assert np.quantile(abs(first), quantiles) == pytest.approx(0.75 + quantiles, abs=0.03)
    headings = np.quantile(np.angle(first), quantiles)
    assert headings == pytest.approx((2 * quantiles - 1) * math.pi / 8, abs=0.03)


def test_extreme_changes_are_the_largest_in_all_four_directions():
    first = [list(targets.values())[1] for targets in episodes(50, targets="extreme")]
    changes = {(round(abs(t), 9), round(cmath.phase(t) * 8 / math.pi, 9)) for t in first}
    assert changes == {(0.75, -1), (0.75, 1), (1.75, -1), (1.75, 1)}


@pytest.mark.parametrize("changes", [1, 2, 3])
def test_binned_speeds_fill_their_reach_evenly(changes):
    drawn = episodes(2000, targets="binned", max_changes=changes)
    last = [signed_speed(list(targets.values())[-1]) for targets in drawn]
    counts, _ = np.histogram(last, 10, (1.25 - changes / 2, 1.25 + changes / 2))
    assert counts == pytest.approx([200] * 10, abs=45)


def test_the_clamp_keeps_the_direction():
    free = episodes(200, targets="extreme")
    clamped = episodes(200, targets="extreme", speed_limits=(-0.1, 2.0))
    speeds = set()
    for before, after in zip(free, clamped, strict=True):
        for start, target in before.items():
            speed = signed_speed(target)
            assert after[start] == pytest.approx(target / speed * min(max(speed, -0.1), 2.0))
            speeds.add(round(speed, 2))
    assert {-0.25, 2.75} < speeds


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    kind=st.sampled_from(["random", "binned", "extreme"]),
    max_changes=st.none() | st.integers(0, 6),
    bins=st.integers(1, 20),
    frames=st.integers(1, 6000),
)
def test_every_generator_keeps_to_the_rules(kind, max_changes, bins, frames):
    (targets,) = episodes(1, frames, targets=kind, max_changes=max_changes, speed_bins=bins)
    assert targets[0] == 1.25
    assert max(targets) <= frames
    assert max_changes is None or len(targets) <= 1 + max_changes
    for old, new in pairwise(targets.values()):
        assert abs(new) <= 2.75 + 1e-9
        assert abs(abs(new) - abs(old)) <= 0.5 + 1e-9
        assert abs(math.remainder(cmath.phase(new / old), math.pi)) <= math.pi / 8 + 1e-9
