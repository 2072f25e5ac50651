"""Refuses to build from a checkout without symlinks, which would give a hollow package."""

from pathlib import Path

from setuptools import setup

for role in ("actors", "evaluator", "learner", "services"):
    if not (Path(__file__).parent / "footfall" / role).is_dir():
        raise SystemExit(
            f"footfall/{role} must be a symlink to ../{role}. Clone with "
            "`git clone -c core.symlinks=true`; on Windows, do so inside WSL."
        )

setup()
