import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from footfall.core.model_file import Model

EXAMPLE = Path(__file__).parents[3] / "examples" / "wrap_walker.py"


def test_the_wrapped_walker_gives_the_traces_excitations(reference, trace, tmp_path, monkeypatch):
    out = tmp_path / "walker.safetensors"
    monkeypatch.setattr(sys, "argv", ["", str(reference("walker_2018.npz")), str(out)])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    policy = Model.read(out).policy()
    excitations = [policy.act(features) for features in trace["features"]]
    np.testing.assert_allclose(excitations, trace["excitations"], rtol=0, atol=0.02)

    with pytest.raises(SystemExit, match="2"):  # the file is there now
        runpy.run_path(str(EXAMPLE), run_name="__main__")
