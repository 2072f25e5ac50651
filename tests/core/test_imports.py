import subprocess
import sys

import pytest

HEAVY = {"ray", "torch", "grpc", "gymnasium", "numpy"}


def loaded_by(code):
    script = f"{code}; import sys; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


@pytest.mark.parametrize(
    "imports",
    [
        "import footfall, gymnasium",
        "import gymnasium, footfall",
        "import footfall, importlib.util as u; u.find_spec('gymnasium'); import gymnasium",
    ],
)
def test_importing_footfall_registers_its_envs_and_loads_nothing_heavy(imports):
    loaded = loaded_by(f"{imports}; gymnasium.spec('footfall/Prosthetics-v0')")
    assert not loaded & {"ray", "opensim", "torch", "mujoco"}


def test_each_public_name_can_be_imported():
    assert "footfall.services.rollout" in loaded_by(
        "from footfall import *; assert callable(rollout)"
    )


def test_the_command_starts_without_the_heavy_libraries():
    assert not loaded_by("import footfall.services.cli.main") & HEAVY


def test_the_replay_needs_no_more_than_torch_and_numpy():
    absent = "import sys; sys.modules.update(dict.fromkeys(['gymnasium', 'pydantic', 'ray']))"
    assert "torch" in loaded_by(f"{absent}; import footfall.learner.replay")
