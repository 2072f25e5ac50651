import numpy as np
import pytest
from family_marks import marks

import footfall
from footfall.core.errors import InputError
from footfall.sims.teachers import teacher_for

pytestmark = marks("MiniGrid-")
LEFT, RIGHT, FORWARD, PICK_UP, DROP, TOGGLE, DONE = range(7)


def test_the_view_names_what_is_in_each_cell():
    from minigrid.core.world_object import Door, Key

    from footfall.sims.families.minigrid import CHANNELS

    env = footfall.make("MiniGrid-Empty-5x5-v0")  # at (1, 1), facing along x
    env.reset(seed=0)
    env.unwrapped.grid.set(2, 1, Key("purple"))
    env.unwrapped.grid.set(3, 1, Door("red", is_locked=True))
    observation, *_ = env.step(DONE)
    ahead = [{CHANNELS[i] for i in cell.nonzero()[0]} for cell in observation["image"][3, :2:-1]]
    assert ahead == [set(), {"key", "purple"}, {"door", "red", "locked"}, {"wall"}]
    assert env.observation_space.contains(observation)


def test_missions_that_differ_have_codes_that_differ():
    from footfall.sims.families.minigrid import encode_mission

    env = footfall.make("BabyAI-MiniBossLevel-v0")
    missions = {env.reset(seed=seed) and env.unwrapped.mission for seed in range(200)}
    missions |= {
        "put the red ball next to the blue key",
        "put the blue ball next to the red key",
        "go to a box, then open a door",
        "go to a box after you open a door",
    }
    assert len({encode_mission(text).tobytes() for text in missions}) == len(missions) > 150


def test_the_goal_is_a_success_and_lava_is_none():
    def ending(env_id, actions):
        env = footfall.make(env_id)
        env.reset(seed=2)
        for action in actions:
            _, _, terminated, _, info = env.step(np.array(action))
            if terminated:
                return info
            assert info == {"success": False}
        return None

    to_the_corner = [FORWARD, FORWARD, RIGHT, FORWARD, FORWARD]
    assert ending("MiniGrid-Empty-5x5-v0", to_the_corner) == {"success": True}
    assert ending("MiniGrid-DistShift1-v0", [FORWARD] * 5) == {"success": False}


def test_a_level_keeps_its_own_time_limit():
    env = footfall.make("MiniGrid-Empty-16x16-v0")  # 4 × 16², past the default limit
    env.reset(seed=0)
    assert [env.step(DONE)[3] for _ in range(1024)] == [False] * 1023 + [True]


@pytest.mark.parametrize("level", ["GoToLocal", "PutNextLocal", "UnlockPickup"])
def test_a_bot_that_is_followed_advises_as_minigrids_own(level):
    from minigrid.utils.baby_ai_bot import BabyAIBot

    env = footfall.make(f"BabyAI-{level}-v0")
    teacher = teacher_for("expert", env)
    for seed in range(5):
        (observation, _), info = env.reset(seed=seed), {"success": False}
        teacher.begin()
        own = BabyAIBot(env)
        while not info["success"]:
            action = teacher.advise(observation)
            assert action == teacher.advise(observation) == own.replan()
            observation, *_, info = env.step(action)


@pytest.mark.parametrize(
    "level", ["PickupLoc", "PutNextLocal", "UnlockPickup", "KeyCorridorS3R3", "MiniBossLevel"]
)
def test_the_bot_finishes_a_mission_that_a_learner_has_muddled(level):
    env = footfall.make(f"BabyAI-{level}-v0", max_steps=400)
    teacher = teacher_for("expert", env)
    for seed in range(10, 20):
        rng = np.random.default_rng(seed)
        observation, _ = env.reset(seed=seed)
        teacher.begin()
        for step in range(400):
            action = teacher.advise(observation)
            ahead = env.unwrapped.grid.get(*env.unwrapped.front_pos)
            if step < 80 and rng.random() < 0.5:  # an opened box is gone, and may be the goal
                action = rng.integers(TOGGLE if ahead and ahead.type == "box" else DONE)
            observation, _, terminated, _, info = env.step(action)
            if terminated:
                break
        assert info["success"], (seed, env.unwrapped.mission)


def test_the_bot_gives_up_when_the_box_to_fetch_is_destroyed():
    env = footfall.make("BabyAI-UnlockPickup-v0")
    teacher = teacher_for("expert", env)
    observation, _ = env.reset(seed=0)
    teacher.begin()
    while (action := teacher.advise(observation)) != PICK_UP or not _faces(env, "box"):
        observation, *_ = env.step(action)
    assert teacher.advise(env.step(TOGGLE)[0]) == DONE


def _faces(env, kind):
    return env.unwrapped.grid.get(*env.unwrapped.front_pos).type == kind


def test_other_levels_have_no_bot():
    with pytest.raises(InputError, match="only BabyAI"):
        teacher_for("expert", footfall.make("MiniGrid-Empty-5x5-v0"))
