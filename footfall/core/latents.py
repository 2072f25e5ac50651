"""A task-embedding model's latents, as plain numbers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from random import Random
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from footfall.core.errors import InputError, nearest
from footfall.core.recipe import AlgorithmConfig
from footfall.core.spaces import Floats

if TYPE_CHECKING:
    from footfall.core.model_file import Model

HALFWAY = 0.5
MOST_LATENT = 1e6  # far beyond any task's, and still no overflow in a network
_NORMAL = NormalDist()
_NO_LATENT = "only a te-ppo model has a latent"


@dataclass(frozen=True)
class Latent:
    """The Gaussian from which a task's episodes draw."""

    mean: tuple[float, ...]
    std: tuple[float, ...]


def latents_of(model: Model) -> dict[str, Latent]:
    """By task name, in the one-hot's order. Other models have none, and load no torch."""
    return model.exact_policy().latents if model.header.algorithm.embeds_tasks else {}


def checked_latent(latent: ArrayLike, config: AlgorithmConfig) -> tuple[float, ...]:
    if not config.embeds_tasks:
        raise InputError(_NO_LATENT)
    size = config.embedding.latents
    try:
        values = np.asarray(latent, float)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape != (size,) or not (np.abs(values) <= MOST_LATENT).all():
        raise InputError(
            f"the model's latent is {size} numbers within ±{MOST_LATENT:g}, not {latent!r:.80}"
        )
    return tuple(values.tolist())


def between(latents: Mapping[str, Latent], first: str, second: str, share: float) -> list[float]:
    """The point that is `share` of the way from the first task's mean to the second's."""
    if not latents:
        raise InputError(_NO_LATENT)
    for name in first, second:
        if name not in latents:
            raise InputError(f"the model has no task {name!r}{nearest(name, latents)}")
    pairs = zip(latents[first].mean, latents[second].mean, strict=True)
    return [start + share * (end - start) for start, end in pairs]


def latent_noise(config: AlgorithmConfig, life: str, episodes: ArrayLike) -> Floats | None:
    """Each episode's one draw from N(0, 1), [episodes, latents]; none without a task embedding.

    It follows from the actor's life and the episode's number, so the learner finds the actor's
    draw without being sent it. Only `Random.random` promises the same stream in every release.
    """
    if not config.embeds_tasks:
        return None
    size = config.embedding.latents
    numbers, rows = np.unique(episodes, return_inverse=True)
    streams = [Random(f"{life}/{number}") for number in numbers.tolist()]
    draws = [[_NORMAL.inv_cdf(stream.random()) for _ in range(size)] for stream in streams]
    return np.array(draws, np.float32)[rows]
