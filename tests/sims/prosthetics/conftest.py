import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from footfall.sims.prosthetics.frame import Frame
from footfall.sims.prosthetics.opensim_package import challenge_model
from footfall.sims.registry import register

REFERENCES = Path(__file__).parents[4] / "shared" / "prosthetics"


@pytest.fixture(scope="session")
def make(opensim):
    """make("Prosthetics", **kwargs) gives the env without Gymnasium's wrappers."""
    register()

    def make(name="Prosthetics", **kwargs):
        with warnings.catch_warnings(action="ignore"):
            return gymnasium.make(f"footfall/{name}-v0", **kwargs).unwrapped

    return make


@pytest.fixture(scope="session")
def reference():
    """The path of one of the 2018 winner's files."""

    def reference(name):
        if not (REFERENCES / name).is_file():
            pytest.skip(f"needs the 2018 winner's {name} in ../shared/prosthetics")
        return REFERENCES / name

    return reference


@pytest.fixture(scope="session")
def trace(reference):
    with np.load(reference("walker_2018_trace.npz")) as file:
        return dict(file)


@pytest.fixture
def edited_model(opensim, tmp_path):
    """A copy of the prosthetic model with each (old, new) pair of texts replaced."""

    def edited_model(*replacements):
        text = challenge_model(prosthetic=True, planar=False).read_text()
        for old, new in replacements:
            assert old in text
            text = text.replace(old, new)
        path = tmp_path / "mine.osim"
        path.write_text(text)
        return str(path)

    return edited_model


@pytest.fixture(scope="session")
def frame():
    """A frame of someone standing still, with the given changes."""
    standing = {
        "index": 1,
        "position": 0j,
        "height": 0.94,
        "velocity": 0j,
        "head": 0j,
        "effort": 0.0,
        "shanks": (0.0, 0.0),
        "knees": (0.0, 0.0),
        "loads": (0.5, 0.5),
    }
    return lambda **changes: Frame(**standing | changes)
