"""Marks for tests that need a family of simulators, which is named by the start of its ids."""

import pytest

from footfall.sims.families import family_of

PINNED = ("metaworld", "myosuite")  # they need MuJoCo 3


def marks(env_id):
    if not (family := family_of(env_id)):
        return []
    skip = pytest.mark.skipif(not family.is_installed, reason=f"needs the {family.extra} extra")
    return [skip, pytest.mark.pinned] if family.extra in PINNED else [skip]


def case(env_id, *values):
    return pytest.param(env_id, *values, marks=marks(env_id), id=env_id)
