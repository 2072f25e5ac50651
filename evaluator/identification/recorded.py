"""Fits a recording, for which there is no policy and no truth."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from footfall.core.identification_config import IdentificationConfig
from footfall.evaluator.identification.cem import Array
from footfall.evaluator.identification.findings import findings, ranges
from footfall.evaluator.identification.fit import fit
from footfall.evaluator.identification.plant import Plant
from footfall.evaluator.identification.polish import Problem
from footfall.evaluator.identification.recordings import Body, read_recording
from footfall.evaluator.identification.windows import Track, Windows

log = logging.getLogger(__name__)

HELD_OUT_EVERY = 4  # windows
SHIFT_GAIN = 2.0  # in squared error, by which actions must fit better in another row


def fit_recording(
    path: Path, plant: Plant, config: IdentificationConfig, seed: int | None
) -> dict[str, Any]:
    """`docs/identification.md` lists the keys."""
    guess, track = plant.guess(config.guess), read_recording(path, body_of(plant), seed)
    fitted, held_out = _split(track, config)
    log.info("fitting %d windows, with %d held out", len(fitted), len(held_out))
    problem = Problem(Windows(fitted, plant.predict), guess, config.resolution)
    found = fit(problem, guess, config.offline, np.random.default_rng(seed or 0))
    doubt = _misalignment(track, np.stack([guess, found.estimate]), plant, config)
    errors: list[Any] = [None, None]
    if held_out:
        errors = Windows(held_out, plant.predict).error(np.stack([guess, found.estimate])).tolist()
    return {
        "recording": str(path),
        "steps": len(track),
        "windows": {"fitted": len(fitted), "held_out": len(held_out)},
        "ranges": ranges(plant.parameters),
        "parameters": findings(found, plant.parameters, config.most_spread, doubt),
        "prediction_error": dict(zip(("nominal", "offline"), errors, strict=True)),
        "returns": None,
    }


def body_of(plant: Plant) -> Body:
    env, space = plant.env, plant.env.action_space
    assert isinstance(space, gym.spaces.Box)
    low, high = (np.ravel(each).astype(np.float64) for each in (space.low, space.high))
    env.reset(seed=0)
    state = plant.state()
    env.step(np.zeros_like(space.low).clip(space.low, space.high))
    return Body(plant.model, state, plant.state()[0] - state[0], low, high)


def _misalignment(
    track: Track, candidates: Array, plant: Plant, config: IdentificationConfig
) -> str:
    """Many logs put an action in the row that it led to. The errors then pass for noise."""

    def cost(shift: int) -> float:
        rows = (np.arange(len(track)) + shift).clip(0, len(track) - 1)
        fitted, _ = _split(replace(track, actions=track.actions[rows]), config)
        return float(Windows(fitted, plant.predict).cost(candidates).min())

    costs = {"": cost(0) - np.log(SHIFT_GAIN), "earlier": cost(1), "later": cost(-1)}
    best = min(costs, key=costs.__getitem__)
    return best and f"the actions fit better one row {best}"


def _split(track: Track, config: IdentificationConfig) -> tuple[list[Track], list[Track]]:
    """No two windows share a row, whose noise would count twice, unless they are single steps."""
    steps = config.probes.steps
    windows = [track.cut(start, steps) for start in range(0, len(track), steps + (steps > 1))]
    held_out = windows[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY]
    del windows[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY]

    def spaced(tracks: list[Track]) -> list[Track]:
        count = min(len(tracks), config.recording_windows)
        return [tracks[index * len(tracks) // count] for index in range(count)]

    return spaced(windows), spaced(held_out)
