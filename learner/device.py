"""Chooses the learner's device."""

import gc

import torch

from footfall.core.config import LearnerConfig
from footfall.core.errors import InputError
from footfall.core.spaces import Spaces
from footfall.learner.defaults import check_replay_fits
from footfall.learner.memory import check_room

UPDATE_BYTES = 2**30  # kept on a GPU for networks, batches and graphs


def named_device(config: LearnerConfig) -> torch.device:
    if config.device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    return torch.device(config.device)


def choose_device(config: LearnerConfig, spaces: Spaces) -> torch.device:
    """The named device, if it exists and has room for the replay."""
    device = named_device(config)
    if device.type == "cpu":
        check_room(config.replay_capacity, spaces)
        return device
    if (device.index or 0) >= (found := torch.cuda.device_count()):
        raise InputError(f"learner.device is {device}, but torch finds {found} CUDA devices")
    gc.collect()  # an earlier run in this process may still hold its replay and graphs
    torch.cuda.empty_cache()
    spare = max(0, torch.cuda.mem_get_info(device)[0] - UPDATE_BYTES)
    check_replay_fits(config.replay_capacity, spaces, spare, f"the spare memory of {device}")
    return device
