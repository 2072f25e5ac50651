"""The rewards that the winner of both challenges trained on, each for one frame."""

import math
from dataclasses import dataclass

from footfall.sims.prosthetics.frame import Detail, Frame
from footfall.sims.prosthetics.settings import LearnToMoveSettings, ProstheticsSettings
from footfall.sims.prosthetics.tasks import tracking_reward

FREE_FRAMES = 60  # in which `round_2` does not charge for excitation, under each new target


@dataclass(frozen=True, slots=True)
class Move:
    before: Frame
    after: Frame
    target: complex
    frames_on_target: int  # this one included
    action_norm: float


def sprint(move: Move, settings: ProstheticsSettings) -> float:
    """The faster shank's advance, less a little for leaning and for overextended knees."""
    frame = move.after
    advance = max(new - old for new, old in zip(frame.shanks, move.before.shanks, strict=True))
    offset = frame.position - frame.head
    lean = sum(min(max(along - 0.15, 0), 0.3) for along in (offset.real, -offset.imag))
    overextension = sum(max(0, angle - 0.1) for angle in frame.knees)
    return advance - 0.15 * (0.05 * lean + 0.03 * overextension)


def fixed_speed(move: Move, settings: ProstheticsSettings) -> float:
    """36 − ‖v − target‖² − 5 max(floor, ‖a‖)"""
    error = abs(move.after.velocity - move.target)
    return 36 - error**2 - 5 * max(settings.action_floor, move.action_norm)


def round_2(move: Move, settings: ProstheticsSettings) -> float:
    """10 − 20 ‖v − target‖² − 0.001 A − 7 max(floor, ‖a‖)"""
    reward = tracking_reward(move.after, move.target, velocity_weight=20)
    if move.frames_on_target <= FREE_FRAMES:
        return reward
    return reward - 7 * max(settings.action_floor, move.action_norm)


def follow(move: Move, settings: ProstheticsSettings) -> float:
    """upright × (0.1 + max(0, 1 − 0.75 ‖v − target‖)) − 0.02 A

    Standing earns too little to be settled for. A lunge or a dive earns nothing, for the body is
    upright only while its pelvis is high, above the middle of its feet, and below its head.
    """
    frame = move.after
    high = (frame.height - 0.65) / 0.2
    above = (0.5 - abs(frame.position - sum(frame.feet) / 2)) / 0.25
    below = (0.6 - abs(frame.position - frame.head)) / 0.4
    upright = math.prod(min(max(share, 0), 1) for share in (high, above, below))
    closeness = max(0, 1 - 0.75 * abs(frame.velocity - move.target))
    return upright * (0.1 + closeness) - 0.02 * frame.effort


def tracking(move: Move, settings: LearnToMoveSettings) -> float:
    """10 − c (cv ‖v − target‖ + cm A)"""
    error = abs(move.after.velocity - move.target)
    penalty = settings.velocity_weight * error + settings.effort_weight * move.after.effort
    return 10 - settings.penalty_weight * penalty


SHAPINGS_2018 = {"sprint": sprint, "fixed_speed": fixed_speed, "round_2": round_2, "follow": follow}
DETAILS_2018: dict[str | None, Detail] = {"sprint": "posture", "follow": "balance"}
