"""Wrap outside weights as a footfall model: python examples/wrap_walker.py WALKER.npz OUT_FILE

The weights here are the 1.25 m/s walker of the NeurIPS 2018 winner (team Firework, published in
PaddlePaddle/PARL under Apache-2.0), as NumPy arrays: `feature_mean`, `feature_std`, and a
`NAME_weight` [inputs, outputs] and a `NAME_bias` for each layer in LAYERS.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from footfall.core.env_config import EnvConfig
from footfall.core.model_file import Model, Origin
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig, CriticConfig, NetworkConfig, TowerConfig
from footfall.core.spaces import Spaces

# 1. Describe the env and the network that the weights were trained for.
ENV = EnvConfig("footfall/Prosthetics-v0", {"speed": 1.25, "excitation_noise": 1e-6})
SPACES = Spaces.flat(observations=187, actions=19, low=0, high=1)
TOWERS = (TowerConfig(stop=-4, hidden=(800, 400)), TowerConfig(start=-4, hidden=(200, 400)))
ALGORITHM = AlgorithmConfig(
    name="ddpg",
    observation_clip=None,
    actor=NetworkConfig((200,), TOWERS, "tanh", rms_norm=False),
    critic=CriticConfig((400,), TOWERS, "selu", rms_norm=False, action_tower=(400,)),
)
# 2. Say which of footfall's layers each outside layer is.
LAYERS = {
    "body0": "towers.0.0",
    "body1": "towers.0.1",
    "target0": "towers.1.0",
    "target1": "towers.1.1",
    "joint": "hidden.0",
    "out": "out",
}


def wrap(path: Path) -> Model:
    with np.load(path) as file:
        outside = {name: torch.tensor(file[name]) for name in file if name != "feature_names"}
    policy = Policy(SPACES, ALGORITHM)
    # 3. Copy the tensors. footfall's have a leading dimension for heads.
    state = {}
    for theirs, ours in LAYERS.items():
        state[f"{ours}.weight"] = outside[f"{theirs}_weight"][None]
        state[f"{ours}.bias"] = outside[f"{theirs}_bias"][None, None]
    policy.actor.load_state_dict(state)
    # 4. Fix the observation statistics, so that further training does not move them.
    policy.statistics.fix(outside["feature_mean"], outside["feature_std"] ** 2)
    return Model.of(policy, ENV, Origin(note="team Firework's 2018 walker (PARL, Apache-2.0)"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Wrap the 2018 winner's walker as a model file.")
    parser.add_argument("weights", type=Path, help="the walker's .npz file")
    parser.add_argument("out", type=Path, help="the model file to make")
    arguments = parser.parse_args()
    if not arguments.weights.is_file():
        parser.error(f"there is no file {arguments.weights}")
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists")
    wrap(arguments.weights).write(arguments.out)
