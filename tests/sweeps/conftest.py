import math

import pytest
import toy_envs  # noqa: F401  (registers the envs)

from footfall.core.env_config import EnvConfig
from footfall.core.model_file import Model, Origin
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig
from footfall.services.run_directory import RunDirectory
from footfall.services.settings.sources import Sources
from footfall.sims.task import describe


@pytest.fixture(scope="session")
def model_at():
    """Writes a model whose action is always `pay`, which is what each step of Scalar-v0 earns."""

    def write(path, pay=0.0, origin=None, algo="td3", fits="Scalar-v0", **env):
        spaces, origin = describe([EnvConfig(fits)]).spaces, origin or Origin()
        model = Model.of(
            Policy(spaces, AlgorithmConfig(algo)), EnvConfig(**{"id": fits} | env), origin
        )
        model.weights["actor.out.weight"][:] = 0
        model.weights["actor.out.bias"][:] = math.atanh(pay)
        path.parent.mkdir(parents=True, exist_ok=True)
        model.write(path)
        return path

    return write


@pytest.fixture(scope="session")
def run_at(model_at):
    """Writes a run with a checkpoint for each of `pays`. The zoo has copies of those `kept`."""

    def write(folder, pays, kept=(), **settings):
        config = Sources(None, ({"env": "Scalar-v0", "algo": "td3"}, settings)).config()
        folder.mkdir(parents=True)
        id = RunDirectory(folder).store(config, describe(config.stage_envs)).id
        for number, pay in enumerate(pays):
            origin = Origin(id, name := f"{number:06d}", steps=100 * number)
            about = pay, origin, config.algorithm.name
            model_at(folder / "checkpoints" / f"{name}.safetensors", *about)
            if number in kept:
                env = vars(config.evaluation_envs[0])
                model_at(folder / "zoo" / f"{name}.safetensors", *about, **env)
        return folder

    return write
