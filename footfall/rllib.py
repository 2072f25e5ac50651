"""A zoo model as an RLlib `RLModule`. Nothing else in footfall imports this, or RLlib."""

import os
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import torch

from footfall import load
from footfall.core.errors import InputError
from footfall.core.model_file import Model
from footfall.sims.task import spaces_of

try:
    import tree  # type: ignore[import-untyped]
    from ray.rllib.core.columns import Columns
    from ray.rllib.core.rl_module.rl_module import RLModuleSpec
    from ray.rllib.core.rl_module.torch.torch_rl_module import TorchRLModule
except ImportError as error:
    raise ImportError(f"footfall.rllib needs: pip install 'footfall[rllib]' ({error})") from error


def module_spec(path: str | os.PathLike[str]) -> RLModuleSpec:
    """For `AlgorithmConfig.rl_module(rl_module_spec=...)`. Each env runner reads the file."""
    file = Path(path).absolute()
    Model.read(file)  # a bad file is refused here, and not later in a worker
    return RLModuleSpec(ZooModule, model_config={"model": str(file)})


class ZooModule(TorchRLModule):
    """Takes the env's own observations and gives the model's best actions, in exploration too."""

    def setup(self) -> None:
        assert isinstance(self.model_config, dict)
        path = self.model_config["model"]
        self.policy = load(path)
        # A module has an env's two spaces, which is all that `spaces_of` reads.
        if difference := self.policy.spaces.difference(spaces_of(self)):
            raise InputError(f"{path} does not fit the env: {difference}")

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        spaces = self.policy.spaces
        arrays = tree.map_structure(lambda values: values.numpy(force=True), batch[Columns.OBS])
        rows = (tree.unflatten_as(arrays, row) for row in zip(*tree.flatten(arrays), strict=True))
        actions = self.policy.decide(np.stack([spaces.flatten(row) for row in rows]))
        for_env = torch.from_numpy(spaces.to_env(actions))
        scaled = torch.from_numpy(actions).reshape(-1, *spaces.action_shape)
        # By default RLlib scales the first from [-1, 1] itself. Otherwise it passes the second on.
        return {
            Columns.ACTIONS: for_env if spaces.discrete else scaled,
            Columns.ACTIONS_FOR_ENV: for_env,
        }

    def _forward_train(self, batch: dict[str, Any], **kwargs: Any) -> NoReturn:
        raise InputError("RLlib cannot train a zoo model: footfall does, from `start.model`")
