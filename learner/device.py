"""Chooses the learner's device."""

import torch

from footfall.core.config import LearnerConfig
from footfall.core.errors import InputError
from footfall.core.spaces import Spaces
from footfall.learner.defaults import check_replay_fits
from footfall.learner.memory import check_room


def choose_device(config: LearnerConfig, spaces: Spaces) -> torch.device:
    name = config.device
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cpu":
        check_room(config.replay_capacity, spaces)
        return device
    if (device.index or 0) >= (found := torch.cuda.device_count()):
        raise InputError(f"learner.device is {name}, but torch finds {found} CUDA devices")
    check_replay_fits(config.replay_capacity, spaces, torch.cuda.mem_get_info(device)[0], name)
    return device
