"""Chooses the learner's device."""

import gc

import torch

from footfall.core.config import LearnerConfig
from footfall.core.errors import InputError
from footfall.learner.memory import Footprint, check_room

UPDATE_BYTES = 2**30  # kept on a GPU for networks, batches and graphs


def named_device(config: LearnerConfig) -> torch.device:
    if config.device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    return torch.device(config.device)


def choose_device(config: LearnerConfig, needed: Footprint) -> torch.device:
    """The named device, if it exists and has room for what is `needed`."""
    device = named_device(config)
    if device.type == "cpu":
        check_room(needed)
        return device
    if (device.index or 0) >= (found := torch.cuda.device_count()):
        raise InputError(f"learner.device is {device}, but torch finds {found} CUDA devices")
    gc.collect()  # an earlier run in this process may still hold its replay and graphs
    torch.cuda.empty_cache()
    spare = max(0, torch.cuda.mem_get_info(device)[0] - UPDATE_BYTES)
    needed.check(spare, f"the spare memory of {device}")
    return device
