import shutil
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[3] / "examples/own_robot"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A copy of the example, and a working directory apart from it."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    return shutil.copytree(EXAMPLE, tmp_path / "my röbot")
