"""Rollouts of an env that tracks a reference, on the worker's own loop."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from footfall.actors.player import Jobs
from footfall.actors.rollout import RolloutPlayer, rehearse
from footfall.actors.shift import Shift
from footfall.core.env_config import EnvConfig, TrackingConfig
from footfall.core.errors import InputError
from footfall.core.model_file import Model
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig
from footfall.core.rollout_file import encode_rollout
from footfall.core.rollouts import Rollout
from footfall.services.model_jobs import Planner
from footfall.services.model_search import Found
from footfall.services.settings.sources import Sources
from footfall.sims.task import describe

SIDE, BAR, STEPS = 320, 28, 20
WALKER = EnvConfig(
    "Walker2d-v5", {"width": SIDE, "height": SIDE, "terminate_when_unhealthy": False}
)
EVERY_STEP = 0.2  # as a speed


def play(env, action, **options):
    spaces, rollout = describe([env]).spaces, Rollout(**options)
    constant = SimpleNamespace(
        decide=lambda rows: np.full((len(rows), spaces.action_size), action, np.float32)
    )
    player, shift = RolloutPlayer(env, spaces, rollout, {}), Shift()
    player.accept(Jobs(b"", env, (0,), rollout), constant)
    while player.unfinished:
        player.step(shift)
    player.stepper.close()
    (episode,) = shift.episodes
    assert episode.fault is None
    return episode, [frame.pixels for frame in shift.frames]


def model_for(env):
    return Model.of(Policy(describe([env]).spaces, AlgorithmConfig()), env)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """An env that tracks a crouch from its step 8, and the film of that crouch as it was made."""
    path = tmp_path_factory.mktemp("reference") / "crouch.safetensors"
    episode, film = play(replace(WALKER, time_limit=STEPS), -0.3, keep=True, speed=EVERY_STEP)
    path.write_bytes(encode_rollout(model_for(WALKER), {0: episode.trajectory}))
    tracking = TrackingConfig(str(path), reset_step=8, action_noise=0.05, max_error=0.05)
    return replace(WALKER, tracking=tracking), film


def nearest(pixels, film):
    return int(np.argmin([np.abs(pixels.astype(int) - each).sum() for each in film]))


def test_the_reference_plays_in_step_beside_the_policy_which_it_leaves_alone(recorded):
    env, film = recorded
    episode, frames = play(env, 1.0, past_termination=True, speed=EVERY_STEP)
    assert episode == play(env, 1.0, past_termination=True)[0]
    policy, reference = (
        [each[BAR:, left : left + SIDE] for each in frames] for left in (2, SIDE + 6)
    )
    assert [nearest(each, film) for each in reference] == list(range(8, STEPS + 1))
    assert (policy[0] == reference[0]).all()
    assert (policy[-1] != reference[-1]).any()


@pytest.mark.usefixtures("opensim")
def test_filming_an_opensim_body_beside_its_reference_leaves_its_episode_alone(tmp_path):
    np.save(path := tmp_path / "rest.npy", np.full((2, 19), 0.05))
    env = EnvConfig("footfall/Prosthetics-v0", tracking=TrackingConfig(str(path)))
    episode, frames = play(env, 0.9, speed=1)
    assert episode == play(env, 0.9)[0]
    first, last = (np.hsplit(frames[index][BAR:], 2) for index in (0, -1))
    assert np.array_equal(*first)
    assert not np.array_equal(*last)


def test_past_a_fall_an_episode_still_ends_with_the_reference(recorded):
    episode, _ = play(recorded[0], 1.0, past_termination=True, replay=recorded[0])
    assert episode.terminated_at < episode.length == episode.replay.episode.length == STEPS - 8
    assert episode.replay.largest_gap == 0


def test_a_shorter_limit_counts_from_the_reset_step(recorded):
    episode, _ = play(replace(recorded[0], time_limit=3), 0.0, past_termination=True)
    assert episode.length == 3


def test_a_replay_under_other_physics_starts_on_the_same_reference_and_leaves_it(recorded):
    env = recorded[0]
    slow = replace(env, kwargs=env.kwargs | {"frame_skip": 1})
    replay = play(env, 1.0, replay=slow, part_at=0.01)[0].replay
    assert (replay.start_gap, replay.parted_at, replay.episode.fault) == (0, 1, None)
    with pytest.raises(InputError, match="Hopper-v5 cannot follow the reference"):
        rehearse(env, describe([env]).spaces, Rollout(replay=replace(env, id="Hopper-v5")))


def test_a_command_may_move_a_models_start_but_not_off_its_reference(recorded, tmp_path):
    model_for(recorded[0]).write(path := tmp_path / "model.safetensors")

    def plan(**tracking):
        return Planner(Sources(None, ({"env": {"tracking": tracking}},))).plan(Found(path))

    assert plan(reset_step=0).env == recorded[0].starting_at(0)
    with pytest.raises(InputError, match=f"reset_step is {STEPS}"):
        plan(reset_step=STEPS)
    with pytest.raises(InputError, match=r"gone\.safetensors"):
        plan(reference="gone.safetensors")
