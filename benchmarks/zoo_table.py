"""Plays many episodes of a run's checkpoints, as the known qualities for zoo_selection.py.

footfall train --env Hopper-v5 --steps 410000 --run-dir RUN --set learner.keep_checkpoints=1000
python benchmarks/zoo_table.py RUN --checkpoints 80 --episodes 64
"""

import argparse
from contextlib import closing
from pathlib import Path

import numpy as np
import torch

from footfall.actors.stepping import Stepper
from footfall.core.model_file import Model
from footfall.core.scores import Episode

TABLES = Path(__file__).parent / "results" / "zoo"
WIDTH = 32


def play(model: Model, stepper: Stepper, count: int) -> list[Episode]:
    decide, seeds, episodes = model.exact_policy().decide, iter(range(count)), []
    while len(episodes) < count:
        episodes += stepper.step(decide, seeds)[1]
    return sorted(episodes, key=lambda episode: episode.seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--checkpoints", type=int, default=60, help="at most, evenly spaced")
    parser.add_argument("--episodes", type=int, default=128)
    options = parser.parse_args()
    torch.set_num_threads(1)
    models = map(Model.read, sorted(options.run.glob("checkpoints/*.safetensors")))
    trained = [model for model in models if model.header.origin.updates]
    chosen = np.unique(np.linspace(0, len(trained) - 1, options.checkpoints).round().astype(int))
    header = trained[0].header
    with closing(Stepper(header.env, header.spaces, WIDTH)) as stepper:
        rows = [play(trained[index], stepper, options.episodes) for index in chosen]
    columns = {  # [checkpoints, seeds]
        name: np.array([[getattr(episode, name) or 0 for episode in row] for row in rows], kind)
        for name, kind in {"env_reward": np.float32, "fell": bool, "success": bool}.items()
        if any(getattr(episode, name) is not None for row in rows for episode in row)
    }
    TABLES.mkdir(exist_ok=True)
    np.savez_compressed(TABLES / f"{header.env.id.replace('/', '-')}.npz", **columns)


if __name__ == "__main__":
    main()
